// Package toolchain works out what a task needs of its machine in order to build: which
// folders, variables, settings, caches and registries. toolchains.json has what is known of each tool.
package toolchain

import (
	_ "embed"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
)

// A toolchain's paths may start with ~ or hold $VARIABLE. One whose variable is unset does not count.
type toolchain struct {
	Name string `json:"name"`
	// Always are readable, and so are the patterns of Etc in /etc. Closed are left out of them.
	Always []string `json:"always"`
	Etc    []string `json:"etc"`
	Closed []string `json:"closed"`
	// A folder above a program on PATH is an installation if it has one of Marks, and none of Unless. Show has the patterns in it that are readable.
	Marks  []string `json:"marks"`
	Unless []string `json:"unless"`
	Show   []string `json:"show"`
	// Programs has what is readable if a program of that name is on PATH.
	Programs map[string][]string `json:"programs"`
	// Env has patterns for the variables that are passed on. The paths in their values are readable.
	Env []string `json:"env"`
	// Set has variables that lead into the task's home.
	Set      map[string]string `json:"set"`
	Settings []setting         `json:"settings"`
	Caches   []cache           `json:"caches"`
	Ask      []question        `json:"ask"`
}

type cache struct {
	Name string `json:"name"`
	At   string `json:"at"`
	// Own has the places of the user's, of which the first that exists counts.
	Own []string `json:"own"`
	// Without is a folder in that one which may hold credentials.
	Without string `json:"without"`
}

//go:embed toolchains.json
var data string

var toolchains = sync.OnceValue(func() (all []toolchain) {
	decoder := json.NewDecoder(strings.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&all); err != nil {
		panic(err)
	}
	return all
})

// credentials are the files that may lie beside an installation's programs.
var credentials = []string{
	".env", ".netrc", ".npmrc", "etc/npmrc", "lib/node_modules/npm/npmrc", ".condarc", "condarc", "pip.conf", "conf/settings.xml", "credentials", "credentials.toml",
}

// A Cache is a folder that is worth keeping from one task to the next.
type Cache struct {
	Name string
	// At is its place in the task's home.
	At string
	// Own is the user's, if there is one. Without is a folder in it that must not show.
	Own, Without string
}

// A Machine is what a task is given of this one.
type Machine struct {
	// Read may be missing, or lead through symlinks. Closed are resolved.
	Read, Closed []string
	// Env is from this process's environment, and HomeEnv has paths that are relative to the task's home.
	Env     []string
	HomeEnv map[string]string
	// Files are settings without credentials, by their paths in the task's home.
	Files  map[string][]byte
	Caches []Cache
	// URLs are the registries that those variables and settings name.
	URLs []string

	home             string
	denied, writable []string
	// path has the folders of PATH that no task can write to.
	path     []string
	tracer   paths.Tracer
	examined map[string]bool
}

// Survey looks at the machine. It shows nothing of denied, and follows no symlink in those or in writable, where a task may have left one.
func Survey(home string, denied, writable []string) *Machine {
	m := &Machine{HomeEnv: map[string]string{}, Files: map[string][]byte{}, home: home, denied: denied, writable: writable, examined: map[string]bool{}, tracer: paths.Tracer{}}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		m.addPathFolder(dir)
	}
	etc, _ := os.ReadDir("/etc")
	for _, t := range toolchains() {
		m.Read, m.Closed = append(m.Read, t.Always...), append(m.Closed, t.Closed...)
		for _, pattern := range t.Etc {
			m.Read = append(m.Read, inEtc(pattern, etc)...)
		}
		for program, needs := range t.Programs {
			if m.find(program) != "" {
				m.show(m.first(needs))
			}
		}
		m.addVariables(t)
		for _, s := range t.Settings {
			m.addSetting(s)
		}
		for _, c := range t.Caches {
			own, _ := m.trace(m.first(c.Own))
			if m.tooWide(own) || paths.Holds(own, denied...) {
				own = ""
			}
			m.Caches = append(m.Caches, Cache{c.Name, inHome(c.At), own, c.Without})
		}
	}
	return m
}

// inEtc returns the paths that a pattern stands for. Only one without a slash may hold a *.
func inEtc(pattern string, etc []os.DirEntry) (found []string) {
	if strings.Contains(pattern, "/") {
		return []string{"/etc/" + pattern}
	}
	for _, entry := range etc {
		if Matches(entry.Name(), []string{pattern}) {
			found = append(found, "/etc/"+entry.Name())
		}
	}
	return found
}

func inHome(path string) string { return strings.TrimPrefix(path, "~/") }

// first returns the first of some paths that exists and can be trusted.
func (m *Machine) first(candidates []string) string {
	for _, candidate := range candidates {
		set := true
		path := os.Expand(paths.Expand(candidate), func(name string) string {
			value := filepath.SplitList(os.Getenv(name))
			if set = set && len(value) > 0; !set {
				return ""
			}
			return value[0]
		})
		if _, trusted := m.trace(path); set && trusted {
			return path
		}
	}
	return ""
}

// trace resolves an absolute path that exists, unless it leads to a denied folder or through a symlink that a task could have made.
func (m *Machine) trace(path string) (resolved string, trusted bool) {
	if trusted = filepath.IsAbs(path); !trusted {
		return "", false
	}
	resolved, exists := m.tracer.Trace(path, func(at, _ string) {
		trusted = trusted && !paths.Within(at, m.denied...) && !paths.Within(at, m.writable...)
	})
	if !exists || !trusted || paths.Within(resolved, m.denied...) {
		return "", false
	}
	return resolved, true
}

// tooWide reports whether a folder holds far more than a tool, whatever names it.
func (m *Machine) tooWide(dir string) bool {
	return dir == "" || paths.Holds(dir, m.home, m.home+"/.config", m.home+"/.cache", m.home+"/.local/share", "/private/etc", "/private/tmp") ||
		slices.Contains([]string{"/etc", "/home", "/media", "/mnt", "/opt", "/root", "/run", "/srv", "/tmp", "/var", "/var/tmp", "/Users"}, dir)
}

// show makes a path readable, without the credentials in it.
func (m *Machine) show(path string) {
	resolved, _ := m.trace(path)
	if m.tooWide(resolved) {
		return
	}
	m.Read = append(m.Read, path)
	if info, err := os.Stat(resolved); err == nil && info.IsDir() {
		m.closeCredentials(resolved)
	}
}

func (m *Machine) closeCredentials(dir string) {
	for _, name := range credentials {
		if file := filepath.Join(dir, name); m.tracer.Exists(file) && !slices.Contains(m.Closed, file) {
			m.Closed = append(m.Closed, file)
		}
	}
}

func (m *Machine) addVariables(t toolchain) {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); Matches(name, t.Env) {
			m.Env = append(m.Env, name+"="+m.adopt(value))
		}
	}
	for name, path := range t.Set {
		m.HomeEnv[name] = inHome(path)
	}
}

// Matches reports whether a variable's name is among patterns, in which * stands for any text.
func Matches(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}
