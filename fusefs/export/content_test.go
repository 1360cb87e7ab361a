//go:build linux

package export_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func allocated(path string) int64 { return must(os.Stat(path)).Sys().(*syscall.Stat_t).Blocks * 512 }

// sparse returns 3 MiB of zeros, with the texts at the given offsets.
func sparse(texts map[int]string) []byte {
	content := make([]byte, 3<<20)
	for offset, text := range texts {
		copy(content[offset:], text)
	}
	return content
}

func TestCreateLeavesHoles(t *testing.T) {
	r := newRig(t)
	for name, content := range map[string][]byte{
		"empty": nil, "zeros": sparse(nil), "across": sparse(map[int]string{1<<20 - 2: "across"}), "ends": sparse(map[int]string{0: "a", 3<<20 - 1: "z"}),
	} {
		check(r.export.Dir("rw").Create(name, bytes.NewReader(content)))
		if path := r.path("lent/" + name); !bytes.Equal(must(os.ReadFile(path)), content) || allocated(path) > 64<<10 {
			t.Errorf("%s is not as given, or takes %d bytes", name, allocated(path))
		}
	}
}

func TestCreateLeavesNoHalfFile(t *testing.T) {
	r := newRig(t)
	err := r.export.Dir("rw").Create("half", io.MultiReader(strings.NewReader(strings.Repeat("x", 2<<20)), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if _, statErr := os.Lstat(r.path("lent/half")); !errors.Is(err, io.ErrUnexpectedEOF) || statErr == nil {
		t.Errorf("it gives %v, and then the file gives %v", err, statErr)
	}
}

func TestRewriteKeepsLinksAttributesAndHoles(t *testing.T) {
	r := newRig(t)
	dir, path := r.export.Dir("rw"), r.path("lent/f")
	check(dir.Create("f", strings.NewReader("first")))
	check(os.Link(path, r.path("lent/other")))
	marked := unix.Setxattr(path, "user.mark", []byte("x"), 0) == nil
	for i, content := range [][]byte{
		sparse(map[int]string{0: "first", 2 << 20: "more"}), sparse(map[int]string{1 << 20: "other"}), []byte("short"), []byte("short, and on"), nil,
	} {
		check(dir.Rewrite("f", bytes.NewReader(content), int64(len(content))))
		if !bytes.Equal(must(os.ReadFile(r.path("lent/other"))), content) || allocated(path) > 64<<10 {
			t.Errorf("content %d is not as given, or takes %d bytes", i, allocated(path))
		}
	}
	if _, err := unix.Getxattr(path, "user.mark", nil); marked && err != nil {
		t.Errorf("the attribute is lost: %v", err)
	}
}

func TestRewriteOnAFullDiskChangesNothing(t *testing.T) {
	r := newSource(t)
	if err := unix.Mount("none", r.path("lent"), "tmpfs", 0, "size=1m"); err != nil {
		testenv.Skip(t, "mounting a tmpfs needs root")
	}
	t.Cleanup(func() { check(unix.Unmount(r.path("lent"), unix.MNT_DETACH)) })
	r.lend(protocol.Grants{})
	dir := r.export.Dir("rw")
	for name, old := range map[string][]byte{"short": []byte("old"), "holes": sparse(map[int]string{0: "old"})} {
		check(dir.Create(name, bytes.NewReader(old)))
		before := must(dir.Look(name))
		err := dir.Rewrite(name, strings.NewReader(strings.Repeat("n", 2<<20)), 2<<20)
		if path := r.path("lent/" + name); !errors.Is(err, syscall.ENOSPC) || !bytes.Equal(must(os.ReadFile(path)), old) || must(dir.Look(name)).Mtime != before.Mtime {
			t.Errorf("rewriting %s gives %v, or has changed it", name, err)
		}
	}
}
