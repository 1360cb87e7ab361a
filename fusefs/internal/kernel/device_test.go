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
)

type brokenFileSystem struct{ fuse.RawFileSystem }

func (brokenFileSystem) StatFs(<-chan struct{}, *fuse.InHeader, *fuse.StatfsOut) fuse.Status {
	panic("broken on purpose")
}

func TestAPanicInARequestIsLogged(t *testing.T) {
	if err := Check(); err != nil {
		t.Skip(err)
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))

	mountpoint := t.TempDir()
	d, err := Mount(brokenFileSystem{fuse.NewDefaultRawFileSystem()}, mountpoint, Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	if err := syscall.Statfs(mountpoint, new(syscall.Statfs_t)); !errors.Is(err, syscall.EIO) {
		t.Errorf("statfs gives %v", err)
	}
	if err := d.Detach(func() []uint64 { return nil }); err != nil {
		t.Error(err)
	}
	if text, _ := os.ReadFile(log.Name()); !strings.Contains(string(text), "broken on purpose") {
		t.Errorf("the log has %q", text)
	}
}
