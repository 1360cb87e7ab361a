package export_test

import (
	"errors"
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/pkg/sftp"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

var root = wire.Ref{ID: wire.RootID}

func (r *rig) plantLinks() {
	check(os.Symlink(r.path("outside"), r.path("lent/absolute")))
	check(os.Symlink("../outside", r.path("lent/relative")))
	check(os.Symlink("../outside/secret", r.path("lent/filelink")))
	check(os.Symlink("../outside/new", r.path("lent/dangling")))
}

// sftpMutations try every way to change path, or to move it within reach.
func sftpMutations(c *sftp.Client, path string) map[string]error {
	_, write := c.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	return map[string]error{
		"write": write, "truncate": c.Truncate(path, 0), "chmod": c.Chmod(path, 0o777), "times": c.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)),
		"mkdir": c.Mkdir(path + "2"), "symlink": c.Symlink("x", path+"3"), "link from": c.Link(path, "/rw/taken"), "link to": c.Link("/rw/sub/file", path+"4"),
		"rename from": c.PosixRename(path, "/rw/taken"), "rename to": c.PosixRename("/rw/sub/file", path), "remove": c.Remove(path),
	}
}

func TestNoSFTPPathLeavesTheExport(t *testing.T) {
	r := newRig(t)
	r.plantLinks()
	defer r.untouched("outside")()
	c := r.sftp()
	if got := must(io.ReadAll(must(c.Open("/rw/sub/file")))); string(got) != "lent/sub/file" {
		t.Fatalf("read %q", got)
	}
	check(c.Symlink(r.path("outside"), "/rw/own"))
	for _, dir := range []string{
		r.path("outside"), "../outside", "/../outside", "/rw/../outside", "/rw/sub/../../../outside", "/rw/..\x00/outside",
		"/rw/absolute", "/rw/relative", "/rw/own", "/rw/sub/../relative/.",
	} {
		attempts := sftpMutations(c, dir+"/secret")
		_, attempts["read"] = c.Open(dir + "/secret")
		_, attempts["stat"] = c.Stat(dir + "/secret")
		_, attempts["list"] = c.ReadDir(dir)
		for name, err := range attempts {
			if err == nil {
				t.Errorf("%s in %q succeeded", name, dir)
			}
		}
	}
	// What is done to a link is done to the link alone.
	for _, link := range []string{"/rw/filelink", "/rw/dangling"} {
		if _, err := c.Open(link); err == nil {
			t.Errorf("%s was followed", link)
		}
		if info := must(c.Stat(link)); info.Mode().Type() != os.ModeSymlink {
			t.Errorf("stat followed %s", link)
		}
		sftpMutations(c, link)
	}
}

func TestNoOpLeavesTheExport(t *testing.T) {
	r := newRig(t)
	r.plantLinks()
	defer r.untouched("outside")()
	m := r.rawMount("rw")
	top := must(m.list(wire.RootID))
	file := must(m.list(top["sub"].ID))["file"]
	check(m.apply(wire.Op{Kind: wire.OpWrite, File: file, Data: []byte("inside")}))

	refused := func(what string, op wire.Op) {
		t.Helper()
		if m.apply(op) == nil {
			t.Errorf("%v %s succeeded", op.Kind, what)
		}
	}
	at := func(dir wire.Ref, name string) {
		t.Helper()
		refused(name, wire.Op{Kind: wire.OpMake, Dir: dir, Name: name, Mode: wire.Regular | 0o644, Flags: wire.SetSize})
		refused(name, wire.Op{Kind: wire.OpLink, File: file, Dir: dir, Name: name})
		refused(name, wire.Op{Kind: wire.OpUnlink, Dir: dir, Name: name})
		refused(name, wire.Op{Kind: wire.OpRename, Dir: dir, Name: name, NewDir: root, NewName: "taken"})
		refused(name, wire.Op{Kind: wire.OpRename, File: file, Dir: top["sub"], Name: "file", NewDir: dir, NewName: name})
	}
	for _, name := range []string{"..", ".", "", "../outside/secret", "relative/secret", r.path("outside/secret"), "a\x00b"} {
		at(root, name)
	}
	for _, link := range []string{"absolute", "relative"} {
		at(top[link], "secret")
		if _, err := m.list(top[link].ID); err == nil {
			t.Errorf("%s was listed", link)
		}
	}
	for _, link := range []string{"filelink", "dangling"} {
		refused(link, wire.Op{Kind: wire.OpMake, Dir: root, Name: link, Mode: wire.Regular | 0o644, Flags: wire.SetSize})
		refused(link, wire.Op{Kind: wire.OpWrite, File: top[link], Data: []byte("x")})
		refused(link, wire.Op{Kind: wire.OpSetAttr, File: top[link], Flags: wire.SetSize})
		_ = m.apply(wire.Op{Kind: wire.OpSetAttr, File: top[link], Flags: wire.SetMode, Mode: 0o777})
		_ = m.apply(wire.Op{Kind: wire.OpSetAttr, File: top[link], Flags: wire.SetMtime, Mtime: 1})
		if data, err := m.read(top[link].ID); err == nil {
			t.Errorf("read %q through %s", data, link)
		}
	}
	refused("of a device", wire.Op{Kind: wire.OpMake, Dir: root, Name: "device", Mode: syscall.S_IFCHR | 0o666})
}

func TestAnIDDoesNotFollowItsFileOutOfTheExport(t *testing.T) {
	r := newRig(t)
	m := r.rawMount("rw")
	sub := must(m.list(wire.RootID))["sub"]
	file := must(m.list(sub.ID))["file"]
	must(m.read(file.ID))
	check(os.Rename(r.path("lent/sub"), r.path("outside/sub")))
	check(os.Symlink("../outside/sub", r.path("lent/sub")))
	defer r.untouched("outside")()

	_, read := m.read(file.ID)
	_, list := m.list(sub.ID)
	_, other := r.rawMount("ro").read(file.ID)
	for name, err := range map[string]error{
		"read": read, "list": list, "read through another resource": other,
		"write":  m.apply(wire.Op{Kind: wire.OpWrite, File: file, Data: []byte("x")}),
		"create": m.apply(wire.Op{Kind: wire.OpMake, Dir: sub, Name: "new", Mode: wire.Regular | 0o644}),
	} {
		if !errors.Is(err, syscall.ESTALE) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestReadOnlyHoldsAgainstAClientThatIgnoresIt(t *testing.T) {
	r := newRig(t)
	defer r.untouched("docs")()
	for name, err := range sftpMutations(r.sftp(), "/ro/guide") {
		if err == nil {
			t.Errorf("SFTP %s succeeded", name)
		}
	}
	m := r.rawMount("ro")
	guide := must(m.list(wire.RootID))["guide"]
	for kind := wire.OpMake; kind <= wire.OpAllocate; kind++ {
		op := wire.Op{Kind: kind, File: guide, Dir: root, Name: "guide", NewDir: root, NewName: "new", Mode: wire.Regular, Flags: wire.SetSize}
		if err := m.apply(op); !errors.Is(err, syscall.EROFS) {
			t.Errorf("%v: %v", kind, err)
		}
	}
}
