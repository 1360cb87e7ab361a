//go:build linux

package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// binDir holds this process's copies of the product, where any user can run them.
var binDir string

// A variant is one way to build the product.
type variant struct {
	race bool
	// likeMacOS takes the paths that macFUSE needs: opens are seen, and the kernel is never notified.
	likeMacOS bool
}

// builds has a func() (string, error) for each variant, which builds it once.
var builds sync.Map

// product returns the binary that a test is to run.
func product(t *testing.T, likeMacOS bool) string {
	t.Helper()
	v := variant{race: detectsRaces(t), likeMacOS: likeMacOS}
	once, _ := builds.LoadOrStore(v, sync.OnceValues(v.build))
	binary, err := once.(func() (string, error))()
	Must(t, err)
	return binary
}

// recipe shares what is compiled: with the unit tests if it has the race detector, and else with the Makefile's build.
func (v variant) recipe() (name string, command []string) {
	name, command = "plain", []string{"CGO_ENABLED=0", "go", "build", "-trimpath"}
	if v.race {
		name, command = "race", []string{"CGO_ENABLED=1", "go", "build", "-race"}
	}
	if v.likeMacOS {
		name, command = name+"-likemacos", append(command, "-tags", "likemacos")
	}
	return name, command
}

// build links into bin/test, where the next package finds the binary up to date, and takes a copy.
func (v variant) build() (string, error) {
	name, command := v.recipe()
	linked, copied := filepath.Join(Root, "bin", "test", name), filepath.Join(binDir, name, "awcp-mount")
	if err := errors.Join(dependOnSources(), os.MkdirAll(filepath.Dir(linked), 0o755)); err != nil {
		return "", err
	}
	unlock, err := lock(linked + ".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	for _, cmd := range []*exec.Cmd{
		exec.Command("env", append(command, "-buildvcs=false", "-o", linked, Root+"/cmd/awcp-mount")...),
		// A descriptor of this process could reach another test's child, and make the copy busy.
		exec.Command("install", "-D", linked, copied),
	} {
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%v: %w\n%s", cmd, err, output)
		}
	}
	return copied, nil
}

func lock(path string) (unlock func(), err error) {
	fd, err := syscall.Open(path, syscall.O_CREAT|syscall.O_RDONLY|syscall.O_CLOEXEC, 0o644)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	unlock = func() { _ = syscall.Close(fd) }
	if err := syscall.Flock(fd, syscall.LOCK_EX); err != nil {
		unlock()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return unlock, nil
}

// dependOnSources looks at the product's files, since "go test" keeps a result until a file that the test looked at changes.
func dependOnSources() (err error) {
	for _, source := range []string{"go.mod", "go.sum", "cmd", "daemon", "fusefs", "mux", "protocol", "sshca"} {
		err = errors.Join(err, filepath.Walk(filepath.Join(Root, source), func(_ string, _ fs.FileInfo, err error) error { return err }))
	}
	return err
}
