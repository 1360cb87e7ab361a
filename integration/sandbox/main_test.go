//go:build linux

// Package sandbox tests how a task is started and confined.
package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

// isolated is set in the environment once the tests have a network of their own.
const isolated = "SANDBOX_TESTS_ISOLATED"

// In that network, every address of these ranges leads to the tests' own listeners, and none is the machine's.
// Names resolve by /etc/hosts alone.
const network = `ip link set lo up
for range in 203.0.113.0/24 10.9.0.0/24 169.254.9.0/24; do ip route add local $range dev lo; done
ip address add 198.51.100.1/32 dev lo
mount --make-rprivate /
dir=$(mktemp -d); mount -t tmpfs none $dir; hosts=$dir/hosts
printf '%s\n' '127.0.0.1 localhost loop.test' '203.0.113.7 public.test other.test deep.below.test registry.test' \
	'10.9.0.7 private.test' '169.254.9.7 linklocal.test' '198.51.100.1 self.test' > $hosts
chmod 644 $hosts; mount --bind $hosts /etc/hosts; umount $dir; rmdir $dir`

func TestMain(m *testing.M) {
	if os.Getenv(isolated) == "" && os.Geteuid() == 0 {
		// The product is built later, with no way to download.
		_ = exec.Command("go", "list", "-deps", harness.Root+"/cmd/awcp-mount").Run()
		failed := make(chan error)
		go func() {
			runtime.LockOSThread() // only this thread leaves, and it becomes the process or ends
			failed <- restartIsolated()
		}()
		fmt.Fprintln(os.Stderr, "the tests have no network of their own:", <-failed)
	}
	harness.Main(m)
}

func restartIsolated() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWNS); err != nil {
		return err
	}
	if output, err := exec.Command("sh", "-ec", network).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	harness.DropCopiedMounts()
	return unix.Exec(self, os.Args, append(os.Environ(), isolated+"=1"))
}

func needOwnNetwork(t *testing.T) {
	t.Helper()
	harness.NeedPrograms(t, "curl")
	if os.Getenv(isolated) == "" {
		testenv.Skip(t, "it takes root, and ip, to make a network of the test's own")
	}
}
