package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
)

// addPathFolder shows a folder of PATH, and the installations that it and its symlinks lead to.
func (m *Machine) addPathFolder(dir string) {
	resolved, trusted := m.trace(dir)
	if !trusted {
		return
	}
	// A project or a home that is on PATH gives its programs, and nothing else.
	whole := !m.tooWide(resolved) && !isRepository(resolved)
	if whole {
		m.show(dir)
		m.examineAbove(resolved)
	}
	if slices.Contains(m.path, resolved) || paths.Within(resolved, m.writable...) {
		return
	}
	m.path = append(m.path, resolved)
	folder, err := os.Open(resolved)
	if err != nil {
		return
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(-1)
	for _, entry := range entries {
		program := filepath.Join(resolved, entry.Name())
		if !whole || (entry.Type() == fs.ModeSymlink && leavesSystem(program)) {
			m.AddProgram(program)
		}
	}
}

// leavesSystem passes quickly over the hundreds of links in /usr/bin that stay in /usr.
func leavesSystem(link string) bool {
	for range 2 { // the second is that of /etc/alternatives
		target, err := os.Readlink(link)
		if err != nil {
			return true
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(link), target)
		}
		if link = target; !strings.HasPrefix(link, "/etc/alternatives/") {
			break
		}
	}
	return !paths.Within(link, "/usr", "/bin", "/sbin", "/lib")
}

func isRepository(dir string) bool { return paths.Exists(filepath.Join(dir, ".git")) }

// AddProgram shows a program, and its installation. Of a project it shows nothing more.
func (m *Machine) AddProgram(path string) {
	if resolved, trusted := m.trace(path); trusted && isProgram(resolved) {
		m.Read = append(m.Read, path)
		if dir := filepath.Dir(resolved); filepath.Base(dir) == "bin" && !isRepository(filepath.Dir(dir)) {
			m.show(dir)
		}
		m.examineAbove(resolved)
	}
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// examineAbove shows the parts of each installation that holds a path.
func (m *Machine) examineAbove(path string) {
	for below, dir := path, filepath.Dir(path); dir != below; below, dir = dir, filepath.Dir(dir) {
		if m.examined[below] || paths.Holds(dir, m.home) {
			return
		}
		m.examined[below] = true
		// npm may have put a program's dependencies beside it, or any number of levels up.
		if filepath.Base(dir) == "node_modules" {
			m.show(dir)
		}
		has := func(name string) bool { return m.tracer.Exists(filepath.Join(dir, name)) }
		for _, t := range toolchains() {
			if !t.leadsFrom(filepath.Base(below)) || !slices.ContainsFunc(t.Marks, has) || slices.ContainsFunc(t.Unless, has) {
				continue
			}
			m.closeCredentials(dir)
			for _, pattern := range t.Show {
				found, _ := fs.Glob(os.DirFS(dir), pattern)
				for _, name := range found {
					m.show(filepath.Join(dir, name))
				}
			}
		}
	}
}

// leadsFrom reports whether a program in that entry of an installation could be one of it.
func (t toolchain) leadsFrom(entry string) bool {
	return entry == "bin" || slices.Contains(t.Show, ".") || slices.ContainsFunc(t.Show, func(shown string) bool {
		first, _, _ := strings.Cut(shown, "/")
		return first == entry
	})
}

// find returns where a program is on PATH. It passes over those that a task could have written.
func (m *Machine) find(program string) string {
	for _, dir := range m.path {
		path := filepath.Join(dir, program)
		if isProgram(path) {
			if resolved, trusted := m.trace(path); trusted && !paths.Within(resolved, m.writable...) {
				return path
			}
		}
	}
	return ""
}
