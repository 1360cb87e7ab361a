package kernel

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

// mount serves fs on a new directory until the test ends.
func mount(t *testing.T, fs fuse.RawFileSystem) *Device {
	t.Helper()
	if err := Check(); err != nil {
		testenv.Skip(t, err.Error())
	}
	d, err := Mount(fs, t.TempDir(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer d.Close()
		if err := d.Detach(func() []uint64 { return nil }); err != nil {
			t.Error(err)
		}
	})
	return d
}

type brokenFileSystem struct{ fuse.RawFileSystem }

func (brokenFileSystem) StatFs(<-chan struct{}, *fuse.InHeader, *fuse.StatfsOut) fuse.Status {
	panic("broken on purpose")
}

func TestAPanicInARequestIsLogged(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))

	d := mount(t, brokenFileSystem{fuse.NewDefaultRawFileSystem()})
	if err := syscall.Statfs(d.mountpoint, new(syscall.Statfs_t)); !errors.Is(err, syscall.EIO) {
		t.Errorf("statfs gives %v", err)
	}
	if text, _ := os.ReadFile(log.Name()); !strings.Contains(string(text), "broken on purpose") {
		t.Errorf("the log has %q", text)
	}
}
