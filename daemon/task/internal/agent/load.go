package agent

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

//go:embed presets
var builtIn embed.FS

// Load returns the preset of that name, with the user's file in home laid over the built-in one.
func Load(home, name string) (*Preset, error) {
	p := &Preset{name: presetName(name)}
	ours, _ := fs.Sub(builtIn, "presets")
	dir := filepath.Join(home, "agents")
	fields, known := map[string]json.RawMessage{}, []string{}
	bad := func(err error) error {
		return fmt.Errorf("cannot use the preset %s in %s: %w; correct its file, or remove it", p.name, dir, err)
	}
	for _, files := range []fs.FS{ours, os.DirFS(dir)} {
		names, err := p.overlay(fields, files)
		if err != nil {
			return nil, bad(err)
		}
		known = append(known, names...)
	}
	if slices.Sort(known); !slices.Contains(known, p.name) {
		return nil, fmt.Errorf("there is no agent %q; choose one of %s, or describe it in a file in %s", name, strings.Join(slices.Compact(known), ", "), dir)
	}
	if err := p.decode(fields); err != nil {
		return nil, bad(err)
	}
	p.Card.Name = cmp.Or(p.Card.Name, p.name)
	return p, nil
}

func presetName(file string) string {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(file)), ".json")
}

// overlay replaces whole fields with those of the preset's file, if there is one. It returns the names of all presets among files.
func (p *Preset) overlay(fields map[string]json.RawMessage, files fs.FS) (names []string, err error) {
	entries, err := fs.ReadDir(files, ".")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		name := presetName(entry.Name())
		if name == p.name && slices.Contains(names, name) {
			return nil, fmt.Errorf("%s is its second file", entry.Name())
		}
		if name == p.name {
			if err := readFields(fields, files, entry.Name()); err != nil {
				return nil, err
			}
		}
		if !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	return names, nil
}

func readFields(fields map[string]json.RawMessage, files fs.FS, name string) error {
	text, err := fs.ReadFile(files, name)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return err
	}
	var own map[string]json.RawMessage
	err = json.Unmarshal(text, &own)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d of %s is not JSON (%w)", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), name, err)
	}
	if err != nil {
		return fmt.Errorf("%s is not a JSON object", name)
	}
	// The decoder ignores case, so it would take "Task" and then overwrite it with the built-in "task".
	for field, value := range own {
		fields[strings.ToLower(field)] = value
	}
	return nil
}

func (p *Preset) decode(fields map[string]json.RawMessage) error {
	text, _ := json.Marshal(fields)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(p)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	switch {
	case err != nil:
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	case len(p.Task.Command) == 0:
		return errors.New("task.command is missing")
	case !slices.ContainsFunc(p.Output, func(r rule) bool { return r.Done }):
		return errors.New(`no rule in output has "done", so no task could succeed`)
	case len(p.API.Keys) > 0 && (p.API.Variable == "" || p.API.URL == ""):
		return errors.New("api needs a variable and a url")
	case slices.ContainsFunc(p.Writable, func(path string) bool { return !filepath.IsAbs(strings.TrimPrefix(path, "~")) }):
		return errors.New("a path in writable starts with neither / nor ~/")
	}
	return p.State.validate()
}
