package sandbox

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/daemon/taskdir"
)

// A cache is a folder that tools write to, and the variable that moves it.
type cache struct {
	variable string
	// usual is where it is when the variable is unset.
	usual string
	// private is its place in the task's cache folder.
	private string
	// modules is set for Go's downloads. With no network they stay where they
	// are, read-only, since a private folder could never be filled.
	modules bool
}

func caches() []cache {
	home, _ := os.UserHomeDir()
	general, _ := os.UserCacheDir()
	goPath := append(filepath.SplitList(os.Getenv("GOPATH")), filepath.Join(home, "go"))[0]
	return []cache{
		{"XDG_CACHE_HOME", general, "", false},
		{"GOCACHE", filepath.Join(general, "go-build"), "go-build", false},
		{"GOPATH", goPath, "go", true},
		{"GOMODCACHE", filepath.Join(goPath, "pkg", "mod"), "go/pkg/mod", true},
		{"npm_config_cache", filepath.Join(home, ".npm"), "npm", false},
	}
}

// privateFolders leaves a cache where it is if the user has made it writable.
func (s *Sandbox) privateFolders(task Task) ([]string, error) {
	temp, private := filepath.Join(taskdir.Own(task.Root), "tmp"), filepath.Join(taskdir.Own(task.Root), "cache")
	env := []string{"TMPDIR=" + temp, "GOTMPDIR=" + temp}
	for _, c := range caches() {
		path := cmp.Or(os.Getenv(c.variable), c.usual)
		if c.modules && s.options.NoNetwork {
			continue
		}
		if resolved := resolve(path); !filepath.IsAbs(path) || !withinAny(resolved, s.options.Writable) || withinAny(resolved, task.Denied) {
			path = filepath.Join(private, c.private)
		}
		env = append(env, c.variable+"="+path)
	}
	err := errors.Join(os.Mkdir(temp, 0o700), os.Mkdir(private, 0o700))
	if state, dir := s.options.State, stateDir(task.Root); state.Variable != "" {
		env, err = append(env, state.Variable+"="+dir), errors.Join(err, state.furnish(dir, task.Denied))
	}
	return env, err
}
