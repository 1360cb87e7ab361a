package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/taskdir"
)

// State is the folder where a program keeps its settings. They can name commands
// that it would later run unconfined, so each task gets a folder of its own, in
// which it may also replace files by rename. The zero value moves nothing.
type State struct {
	// Variable moves the folder, and Usual is where it is when that is unset.
	Variable string `json:"variable"`
	Usual    string `json:"usual"`
	// Settings are copied if they are files, and linked, read-only, if they are folders.
	// A name that starts with ~/ lies outside the folder while Variable is unset.
	Settings []string `json:"settings"`
	// Logins are copied, and their changes carried back: refreshing a token may void the one before.
	Logins []string `json:"logins"`
}

// Validate reports a State whose names could lead out of its folder.
func (s State) Validate() error {
	names := slices.Concat(s.Settings, s.Logins)
	if len(names) > 0 && (s.Variable == "" || !filepath.IsAbs(Expand(s.Usual))) {
		return errors.New("state needs a variable, and a usual folder that starts with / or ~")
	}
	for _, name := range names {
		if !filepath.IsLocal(inside(name)) {
			return fmt.Errorf("%q is not inside the state's folder", name)
		}
	}
	return nil
}

// Expand replaces a leading ~ with the user's home.
func Expand(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

func stateDir(root string) string { return filepath.Join(taskdir.Own(root), "state") }

// inside returns where a name is in a task's folder.
func inside(name string) string { return strings.TrimPrefix(name, "~/") }

// original returns where the user's own file of that name is.
func (s State) original(name string) string {
	moved := os.Getenv(s.Variable)
	rest, outside := strings.CutPrefix(name, "~/")
	if outside && moved == "" {
		return resolve(Expand(name))
	}
	return resolve(filepath.Join(cmp.Or(moved, Expand(s.Usual)), rest))
}

// furnish makes a task's folder. A copy must not show the task what is denied to it.
func (s State) furnish(dir string, denied []string) error {
	err := os.Mkdir(dir, 0o700)
	for _, name := range slices.Concat(s.Settings, s.Logins) {
		if from := s.original(name); err == nil && !withinAny(from, denied) {
			err = bring(from, filepath.Join(dir, inside(name)))
		}
	}
	return err
}

func bring(from, to string) error {
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := cmp.Or(err, os.MkdirAll(filepath.Dir(to), 0o700)); err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return os.Symlink(from, to)
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o600)
}
