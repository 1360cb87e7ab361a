package fusefs

import (
	"maps"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

func TestEachRequestIsTimedOnceWithoutAllocating(t *testing.T) {
	counts := map[string]int{}
	fs := timed(fuse.NewDefaultRawFileSystem(), func(operation string) func(time.Duration) {
		return func(time.Duration) { counts[operation]++ }
	})
	for _, request := range []struct {
		operation string
		make      func()
	}{
		{"lookup", func() { fs.Lookup(nil, nil, "", nil) }},
		{"getattr", func() { fs.GetAttr(nil, nil, nil) }},
		{"setattr", func() { fs.SetAttr(nil, nil, nil) }},
		{"readlink", func() { fs.Readlink(nil, nil) }},
		{"statfs", func() { fs.StatFs(nil, nil, nil) }},
		{"readdir", func() { fs.ReadDir(nil, nil, nil) }},
		{"readdir", func() { fs.ReadDirPlus(nil, nil, nil) }},
		{"create", func() { fs.Create(nil, nil, "", nil) }},
		{"mkdir", func() { fs.Mkdir(nil, nil, "", nil) }},
		{"mknod", func() { fs.Mknod(nil, nil, "", nil) }},
		{"symlink", func() { fs.Symlink(nil, nil, "", "", nil) }},
		{"link", func() { fs.Link(nil, nil, "", nil) }},
		{"unlink", func() { fs.Unlink(nil, nil, "") }},
		{"rmdir", func() { fs.Rmdir(nil, nil, "") }},
		{"rename", func() { fs.Rename(nil, nil, "", "") }},
		{"read", func() { fs.Read(nil, nil, nil) }},
		{"write", func() { fs.Write(nil, nil, nil) }},
		{"fallocate", func() { fs.Fallocate(nil, nil) }},
		{"fsync", func() { fs.Fsync(nil, nil) }},
		{"fsync", func() { fs.FsyncDir(nil, nil) }},
		{"lock", func() { fs.GetLk(nil, nil, nil) }},
		{"lock", func() { fs.SetLk(nil, nil) }},
		{"lock", func() { fs.SetLkw(nil, nil) }},
	} {
		clear(counts)
		if request.make(); !maps.Equal(counts, map[string]int{request.operation: 1}) {
			t.Errorf("a request for %s was timed as %v", request.operation, counts)
		}
		if n := testing.AllocsPerRun(100, request.make); n != 0 {
			t.Errorf("timing %s takes %v allocations", request.operation, n)
		}
	}
}
