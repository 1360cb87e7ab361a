// Package recipe reads the URLs of peers whose executors are started for each lease, and the recipes that say which
// of the user's commands do that. docs/peers.md describes both.
package recipe

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/awcp-mount/awcp-mount/protocol"
)

//go:embed recipes
var builtIn embed.FS

// A Recipe is the commands for one kind of peer. Each is a program and its arguments, in which {NAME} stands for a value.
type Recipe struct {
	// Values are those that a URL's query may give, each with its default, which may mention the URL's parts.
	// Needs names those that must not be empty.
	Values map[string]string `json:"values"`
	Needs  []string          `json:"needs"`
	// Env names the variables of the user's shell that the commands need, beside PATH. A name may hold *.
	Env []string `json:"env"`
	// Files names those among them that list paths, which may start in the caller's directory.
	Files []string `json:"files"`
	// Unset names the variables that would upset the commands, wherever those run. One that Env names stays.
	Unset []string `json:"unset"`
	// Via names the recipe that leads to the machine where the commands run, if the URL has a host.
	Via string `json:"via"`

	// Connect opens a POSIX shell where the executor runs.
	Connect []string `json:"connect"`
	// Start submits a job that runs the executor. Without it, the executor is started through Connect.
	Start []string `json:"start"`
	// Template names the file that Start gets on standard input.
	Template string `json:"template"`
	// State prints how the job is. If Running matches that, its named groups become values. If Waiting does, its
	// group "reason" is shown. Otherwise the job has ended. With {jobs}, it prints a line with the name of each.
	State   []string       `json:"state"`
	Running *regexp.Regexp `json:"running"`
	Waiting *regexp.Regexp `json:"waiting"`
	// StateTemplate names the file that State gets on standard input.
	StateTemplate string `json:"stateTemplate"`
	// Why runs when Waiting has found no reason, with its groups as values. Waiting reads what it prints.
	Why []string `json:"why"`
	// TooLong matches a reason to wait, or a complaint of Start's, that means a job of this length will never run.
	// The job then does without its time beyond the lease.
	TooLong *regexp.Regexp `json:"tooLong"`
	// Log prints the output of a job that has ended.
	Log []string `json:"log"`
	// Extend sets the job's time limit.
	Extend []string `json:"extend"`
	// Stop removes the job, and succeeds if there is none.
	Stop []string `json:"stop"`
	// Release removes the job's volume, which holds its home and outlasts it. Start must then make that unless it is there.
	Release []string `json:"release"`
	// Kept prints something unless that volume has been deleted.
	Kept []string `json:"kept"`
	// Ephemeral says that a job's files go once it is removed, so what it could not deliver must be fetched first.
	Ephemeral bool `json:"ephemeral"`
}

func dir(home string) string { return filepath.Join(home, "recipes") }

// sources are the built-in recipes, and then the user's.
func sources(home string) []fs.FS {
	ours, _ := fs.Sub(builtIn, "recipes")
	return []fs.FS{ours, os.DirFS(dir(home))}
}

func refuse(hint, format string, args ...any) error {
	return protocol.Errorf(protocol.InvalidRequest, format, args...).WithHint(hint)
}

// load lays the user's file of that name over the built-in one.
func load(home, name string) (r Recipe, err error) {
	var known []string
	for _, files := range sources(home) {
		entries, _ := fs.ReadDir(files, ".")
		for _, entry := range entries {
			kind, isRecipe := strings.CutSuffix(strings.ToLower(entry.Name()), ".json")
			if !isRecipe {
				continue
			}
			if known = append(known, kind); kind == name && err == nil {
				err = r.decode(files, entry.Name())
			}
		}
	}
	if slices.Sort(known); !slices.Contains(known, name) {
		return r, refuse("use http, https, "+strings.Join(slices.Compact(known), ", ")+", or describe it in "+filepath.Join(dir(home), name+".json"),
			"there is no kind of peer %.40q", name)
	}
	if err == nil {
		err = r.check()
	}
	if err != nil {
		return r, refuse("correct its file, or remove it", "cannot use the recipe %s in %s: %s", name, dir(home), strings.TrimPrefix(err.Error(), "json: "))
	}
	return r, nil
}

func (r *Recipe) decode(files fs.FS, name string) error {
	text, err := readText(files, name)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(r)
}

func readText(files fs.FS, name string) ([]byte, error) {
	text, err := fs.ReadFile(files, name)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	return text, err
}

func (r *Recipe) check() error {
	switch submits := len(r.Start) > 0; {
	case len(r.Connect) == 0:
		return errors.New("connect is missing")
	case submits && (len(r.State) == 0 || r.Running == nil || len(r.Stop) == 0):
		return errors.New("start needs state, running and stop")
	case !submits && (len(r.State)+len(r.Why)+len(r.Log)+len(r.Extend)+len(r.Stop)+len(r.Release)+len(r.Kept) > 0 || r.Template+r.StateTemplate != ""):
		return errors.New("template, state, stateTemplate, why, log, extend, stop, release and kept need start")
	}
	for _, name := range r.mentioned() {
		_, declared := r.Values[name]
		found := (r.Running != nil && r.Running.SubexpIndex(name) > 0) || (r.Waiting != nil && r.Waiting.SubexpIndex(name) > 0)
		if !declared && !found && !slices.Contains(urlParts, name) && !slices.Contains(supplied, name) {
			return errors.New("{" + name + "} is not among its values")
		}
	}
	return nil
}

// mentioned returns the names of the values in the commands.
func (r *Recipe) mentioned() []string {
	return Mentioned(slices.Concat(r.Connect, r.Start, r.State, r.Why, r.Log, r.Extend, r.Stop, r.Release, r.Kept)...)
}
