//go:build linux

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/internal/testenv"
)

// binDir holds the binaries under test, where any user can run them.
var binDir string

var (
	product = sync.OnceValues(func() (string, error) { return build("awcp-mount") })
	// likeMacOS takes the paths that macFUSE needs: opens are seen, and the kernel is never notified.
	likeMacOS = sync.OnceValues(func() (string, error) { return build("awcp-mount-likemacos", "-tags", "likemacos") })
)

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "awcp-bin"); err == nil {
		err = os.Chmod(binDir, 0o755)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// build builds the product, with the race detector if the tests have it.
func build(name string, flags ...string) (string, error) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = append(flags, "-race")
	}
	path := filepath.Join(binDir, name)
	output, err := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"../cmd/awcp-mount"})...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build: %w\n%s", err, output)
	}
	return path, nil
}

func needPrograms(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			testenv.Skip(t, program+" is not installed")
		}
	}
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Skip(t, "it takes root")
	}
}

// patience bounds any one wait. It is generous, since nothing here measures speed.
const patience = 2 * time.Minute

// eventually fails the test unless check passes in time.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	within(t, patience, check)
}

func within(t *testing.T, limit time.Duration, check func() error) {
	t.Helper()
	for deadline, pause := time.Now().Add(limit), time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", limit, err)
		}
		time.Sleep(pause)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
