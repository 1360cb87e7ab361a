//go:build linux

package surface

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

const module = "github.com/awcp-mount/awcp-mount/"

var promise = flag.Bool("promise", false, "add what is newly exported to testdata/promised.txt")

// Each line of promised.txt is one thing that a program may rely on, so a change
// that removes no line is compatible.
func TestPromisesAreKept(t *testing.T) {
	const file = "testdata/promised.txt"
	offered := slices.Concat(exportedAPI(t), offeredFlags(harness.NewBareWorld(t)))
	text, err := os.ReadFile(file)
	harness.Must(t, err)
	promised := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" })
	if broken := lacking(offered, promised); len(broken) > 0 {
		t.Errorf("programs rely on these, which have changed or gone:\n%s", strings.Join(broken, "\n"))
	}
	if added := lacking(promised, offered); *promise {
		harness.Must(t, os.WriteFile(file, []byte(strings.Join(slices.Sorted(slices.Values(append(promised, added...))), "\n")+"\n"), 0o644))
	} else if len(added) > 0 {
		t.Errorf("these are new; unexport them, or keep them for good by running this test with -promise:\n%s", strings.Join(added, "\n"))
	}
}

func lacking(have, want []string) []string {
	return slices.DeleteFunc(slices.Clone(want), func(line string) bool { return slices.Contains(have, line) })
}

func offeredFlags(w *harness.World) (lines []string) {
	for _, command := range allCommands(w) {
		_, options, _ := strings.Cut(w.Start(append(command, "--help")...).Succeeds(), "OPTIONS:")
		for _, option := range regexp.MustCompile(`(?m)^   (--[a-z-]+)( \w)?`).FindAllStringSubmatch(options, -1) {
			line := "awcp-mount " + strings.Join(command, " ") + " " + option[1]
			if option[2] != "" {
				line += " VALUE"
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func exportedAPI(t *testing.T) (lines []string) {
	// These are the Makefile's settings, so most of it is compiled already.
	listed, err := exec.Command("env", "CGO_ENABLED=0", "go", "list", "-trimpath", "-export", "-f", "{{.ImportPath}} {{.Export}}",
		"../../daemon/...", "../../fusefs/...", "../../mux/...", "../../protocol/...", "../../sshca/...").Output()
	harness.Must(t, err)
	for line := range strings.Lines(string(listed)) {
		name, compiled, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.Contains(name, "/internal/") {
			continue
		}
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(compiled) }).Import(name)
		harness.Must(t, err)
		for _, member := range pkg.Scope().Names() {
			if token.IsExported(member) {
				for _, feature := range features(pkg.Scope().Lookup(member)) {
					lines = append(lines, strings.TrimPrefix(name, module)+"."+member+feature)
				}
			}
		}
	}
	return lines
}

// spell leaves out the names of parameters, which no caller depends on.
func spell(of types.Type) string {
	signature, ok := of.(*types.Signature)
	if !ok {
		return types.TypeString(of, func(pkg *types.Package) string { return path.Base(pkg.Path()) })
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

func features(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %s", spell(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{" var " + spell(object.Type())}
	case *types.TypeName:
		return typeFeatures(object.Type())
	default:
		return []string{" " + spell(object.Type())}
	}
}

func typeFeatures(named types.Type) (found []string) {
	if structure, ok := named.Underlying().(*types.Struct); ok {
		found = append(found, " struct")
		for i := range structure.NumFields() {
			if field := structure.Field(i); field.Exported() {
				found = append(found, strings.TrimSpace(fmt.Sprintf(".%s %s %s", field.Name(), spell(field.Type()), structure.Tag(i))))
			}
		}
	} else {
		// An interface is one line, since a new method breaks those who implement it.
		found = append(found, " "+spell(named.Underlying()))
	}
	for receiver, of := range map[string]types.Type{"value": named, "pointer": types.NewPointer(named)} {
		for method := range types.NewMethodSet(of).Methods() {
			// The standard library keeps its own promises, for a type that embeds one of its.
			if pkg := method.Obj().Pkg(); method.Obj().Exported() && pkg != nil && strings.HasPrefix(pkg.Path(), module) {
				found = append(found, fmt.Sprintf(".%s on a %s %s", method.Obj().Name(), receiver, spell(method.Type())))
			}
		}
	}
	return found
}
