//go:build linux

package kernel

import (
	"errors"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// An emptyRoot calls mkdir while the kernel has it locked.
type emptyRoot struct {
	fuse.RawFileSystem
	mkdir func() fuse.Status
}

func (emptyRoot) GetAttr(_ <-chan struct{}, _ *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	out.Mode, out.Nlink = syscall.S_IFDIR|0o777, 1
	return fuse.OK
}

func (emptyRoot) Lookup(<-chan struct{}, *fuse.InHeader, string, *fuse.EntryOut) fuse.Status {
	return fuse.ENOENT
}

func (r emptyRoot) Mkdir(<-chan struct{}, *fuse.MkdirIn, string, *fuse.EntryOut) fuse.Status {
	return r.mkdir()
}

func TestFreshenDoesNotWaitForANameAddedLater(t *testing.T) {
	n := &Notifier{workers: maxNotifiers} // so that no job begins by itself
	worked := make(chan struct{})
	mkdir := func() fuse.Status {
		n.InvalidateNode(fuse.FUSE_ROOT_ID)
		fresh := n.Freshen()
		n.InvalidateEntry(fuse.FUSE_ROOT_ID, "name")
		go func() {
			defer close(worked)
			n.work()
		}()
		select {
		case <-fresh:
			return fuse.Status(syscall.EEXIST)
		case <-time.After(30 * time.Second):
			return fuse.Status(syscall.EDEADLK)
		}
	}
	d := mount(t, emptyRoot{fuse.NewDefaultRawFileSystem(), mkdir})
	n.Start(d, func(uint64) bool { return true })
	if err := syscall.Mkdir(filepath.Join(d.mountpoint, "new"), 0o755); errors.Is(err, syscall.EEXIST) {
		<-worked
	} else {
		t.Errorf("mkdir gives %v", err)
	}
}
