//go:build linux

package surface

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// Each line of promised.txt is one thing that the docs show and a program may rely
// on: a Go name with its type, or a command with one of its flags.
func TestPromisesAreKept(t *testing.T) {
	promised, err := os.ReadFile("testdata/promised.txt")
	harness.Must(t, err)
	flags, packages := offeredFlags(harness.NewBareWorld(t)), importer.ForCompiler(token.NewFileSet(), "gc", compiled)
	for line := range strings.SplitSeq(strings.TrimSpace(string(promised)), "\n") {
		name, want, _ := strings.Cut(line, " ")
		if name == "awcp-mount" {
			if !flags[want] {
				t.Errorf("%s has gone", line)
			}
			continue
		}
		folder, member, _ := strings.Cut(name, ".")
		pkg, err := packages.Import("github.com/awcp-mount/awcp-mount/" + folder)
		harness.Must(t, err)
		if got := describe(pkg, member); got != want {
			t.Errorf("promised: %s\nit is now: %s %s", line, name, got)
		}
	}
}

// offeredFlags has each command by itself, and with each of its flags.
func offeredFlags(w *harness.World) map[string]bool {
	offered := map[string]bool{}
	for _, words := range allCommands(w) {
		command := strings.Join(words, " ")
		offered[command] = true
		_, options, _ := strings.Cut(w.Start(append(words, "--help")...).Succeeds(), "OPTIONS:")
		for _, option := range regexp.MustCompile(`(?m)^   (--[a-z-]+)( \w)?`).FindAllStringSubmatch(options, -1) {
			if option[2] != "" {
				option[1] += " VALUE"
			}
			offered[command+" "+option[1]] = true
		}
	}
	return offered
}

// compiled uses the Makefile's settings, so most of the work has been done.
func compiled(pkg string) (io.ReadCloser, error) {
	file, err := exec.Command("env", "CGO_ENABLED=0", "go", "list", "-trimpath", "-export", "-f", "{{.Export}}", pkg).Output()
	if err != nil {
		return nil, err
	}
	return os.Open(strings.TrimSpace(string(file)))
}

// describe returns the type of NAME or TYPE.MEMBER, with a constant's value or a field's tag.
func describe(pkg *types.Package, name string) string {
	top, member, _ := strings.Cut(name, ".")
	object := pkg.Scope().Lookup(top)
	var tag string
	if object != nil && member != "" {
		owner := object.Type()
		var index []int
		object, index, _ = types.LookupFieldOrMethod(owner, true, pkg, member)
		if _, isField := object.(*types.Var); isField {
			tag = owner.Underlying().(*types.Struct).Tag(index[0])
		}
	}
	switch object := object.(type) {
	case nil:
		return "gone"
	case *types.Const:
		return spell(object.Type()) + " = " + object.Val().ExactString()
	case *types.TypeName:
		return spell(object.Type().Underlying())
	default:
		return strings.TrimSpace(spell(object.Type()) + " " + tag)
	}
}

// spell leaves out the names of parameters, which no caller depends on.
func spell(of types.Type) string {
	signature, ok := of.(*types.Signature)
	if !ok {
		return types.TypeString(of, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var spelled []string
		for v := range tuple.Variables() {
			spelled = append(spelled, spell(v.Type()))
		}
		return strings.Join(spelled, ", ")
	}
	parameters := list(signature.Params())
	if signature.Variadic() {
		parameters += "..."
	}
	return fmt.Sprintf("func(%s) (%s)", parameters, list(signature.Results()))
}
