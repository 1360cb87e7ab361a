package fork

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestLaterForkHasWritesThroughAMapping(t *testing.T) {
	p := newProject(t, map[string]string{"mapped": "0"})
	var disk unix.Statfs_t
	if check(unix.Statfs(p.dir, &disk)); disk.Type == unix.TMPFS_MAGIC || disk.Type == unix.OVERLAYFS_SUPER_MAGIC {
		t.Skip("the temporary folder's filesystem writes no pages out")
	}
	file := must(os.OpenFile(filepath.Join(p.dir, "mapped"), os.O_RDWR, 0))
	defer file.Close()
	mapped := must(unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED))
	defer func() { check(unix.Munmap(mapped)) }()
	for _, digit := range []string{"1", "2"} {
		copy(mapped, digit)
		time.Sleep(50 * time.Millisecond) // so that the change is not recent
		same(t, "the fork", describe(p.freeze(digit)), describe(p.disk()))
	}
}
