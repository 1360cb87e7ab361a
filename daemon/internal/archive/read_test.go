package archive

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/zipfile"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

const lent = "write file base; chmod file 0o755; link link file; mkdir dir; chmod dir 0o700; write dir/f inner; mkdir empty"

func sized(size uint64) func(*zip.FileHeader) {
	return func(h *zip.FileHeader) { h.UncompressedSize64 = size }
}

var refusals = map[string]struct {
	says    string
	members []member
}{
	"parent":               {"not a plain path", []member{{name: "../x"}}},
	"parent inside":        {"not a plain path", []member{{name: "r/../../x"}}},
	"absolute":             {"not a plain path", []member{{name: "/r/x"}}},
	"dot":                  {"not a plain path", []member{{name: "r/./file"}}},
	"two slashes":          {"not a plain path", []member{{name: "r//file"}}},
	"NUL":                  {"not a plain path", []member{{name: "r/a\x00b"}}},
	"long name":            {"not a plain path", []member{{name: "r/" + strings.Repeat("x", 256)}}},
	"escaping deletion":    {"not a plain path", []member{{name: deletedName, text: "r/../x\x00"}}},
	"duplicate":            {"twice", []member{{name: "r/x"}, {name: "r/x"}}},
	"file and directory":   {"twice", []member{{name: "r/x"}, {name: "r/x/"}}},
	"through a new link":   {"written through", []member{{name: "r/x/y/z"}, {name: "r/x", mode: fs.ModeSymlink, text: ".."}}},
	"through a lent link":  {"written through", []member{{name: "r/link/x"}, {name: deletedName}}},
	"through a file":       {"written through", []member{{name: "r/x"}, {name: "r/x/y"}}},
	"link as resource":     {"in place of", []member{{name: "r", mode: fs.ModeSymlink, text: ".."}}},
	"file as resource":     {"in place of", []member{{name: "r"}}},
	"FIFO":                 {"special", []member{{name: "r/x", mode: fs.ModeNamedPipe}}},
	"device":               {"special", []member{{name: "r/x", mode: fs.ModeDevice}}},
	"socket":               {"special", []member{{name: "r/x", mode: fs.ModeSocket}}},
	"link and directory":   {"special", []member{{name: "r/x/", mode: fs.ModeSymlink}}},
	"directory with bytes": {"has content", []member{{name: "r/x", mode: fs.ModeDir, text: "x"}}},
	"empty link":           {"empty", []member{{name: "r/x", mode: fs.ModeSymlink}}},
	"long link":            {"too long", []member{{name: "r/x", mode: fs.ModeSymlink, text: strings.Repeat("x", 4096)}}},
	"bomb":                 {"would unpack", []member{{name: "r/x", lie: sized(1 << 30)}}},
	"bomb in parts":        {"would unpack", []member{{name: "r/x", lie: sized(200 << 20)}, {name: "r/y", lie: sized(200 << 20)}}},
	"sizes that wrap":      {"would unpack", []member{{name: "r/x", lie: sized(1)}, {name: "r/y", lie: sized(1<<64 - 1)}}},
	"more than declared":   {"not a valid zip", []member{{name: "r/x", text: "long", lie: sized(1)}}},
	"less than declared":   {"unexpected EOF", []member{{name: "r/x", text: "short", lie: sized(9)}}},
	"wrong CRC":            {"checksum", []member{{name: "r/x", text: "text", lie: func(h *zip.FileHeader) { h.CRC32++ }}}},
}

func TestRefusals(t *testing.T) {
	for name, c := range refusals {
		t.Run(name, func(t *testing.T) {
			r := newTrip(t, lent).send()
			changes, err := r.receive(forge(t, c.members...))
			if changes != nil || err == nil || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %d changes and %v, want %q", len(changes), err, c.says)
			}
		})
	}
}

func TestLinkThatTheOwnerMadeIsNotFollowed(t *testing.T) {
	r := newTrip(t, lent).send()
	r.act(r.dir, "mv src/dir outside; link src/dir ../outside")
	r.act(r.copy, "rm dir/f; write dir/new task; chmod dir 0o777")
	before := r.list(r.dir)
	r.merge(r.result())
	after := r.list(r.dir)
	for _, name := range []string{"outside", "outside/f", "outside/new"} {
		equal(t, name, after[name], before[name])
	}
	equal(t, "the task's file", after["src/dir"+conflict+"/new"].Text, "task")
}

func TestWholeTreeAsTheReferenceSendsIt(t *testing.T) {
	r := newTrip(t, lent).send()
	before := r.list(r.src)
	whole := []member{{name: "r/"}, {name: "r/link", text: "file"}, {name: "r/dir/"}, {name: "scratch"}, {name: "other/x"}}
	changes, err := r.receive(forge(t, append(whole, member{name: "r/file", text: "base"}, member{name: "r/dir/f", text: "inner"}, member{name: "r/empty/"})...))
	must(t, err)
	equal(t, "changes in an untouched tree", len(changes), 0)
	changes, err = r.receive(forge(t, member{name: "other/x"}))
	must(t, err)
	equal(t, "changes without the resource", len(changes), 0)

	r.act(r.src, "write dir/f owner; write own owner")
	changes, err = r.receive(forge(t, append(whole,
		member{name: "r/file", text: "task"}, member{name: "r/dir/f", text: "inner"}, member{name: "r/dir/implied/new", text: "task"})...))
	must(t, err)
	equal(t, "conflicts", len(r.merge(changes)), 0)
	end := r.list(r.src)
	equal(t, "the source", texts(end), map[string]string{
		"file": "task", "link": "->file", "dir": "/", "dir/f": "owner", "own": "owner", "dir/implied": "/", "dir/implied/new": "task",
	})
	equal(t, "modes", []fs.FileMode{end["file"].Mode, end["dir"].Mode}, []fs.FileMode{0o755, fs.ModeDir | 0o700})
	equal(t, "the link", end["link"], before["link"])
	if end["dir"].Mtime == before["dir"].Mtime {
		t.Error("a directory that gained a name has its old time")
	}
}

func TestOwnResultIsNoBomb(t *testing.T) {
	testenv.Soak(t)
	t.Parallel()
	r := newTrip(t, "").send()
	r.act(r.copy, "write zeros x")
	must(t, os.Truncate(filepath.Join(r.copy, "zeros"), zipfile.FreeGrowth+1))
	equal(t, "the size", r.result()[0].After.Size, int64(zipfile.FreeGrowth+1))
}

// A base of negative size uses up the free growth, so that a small file stands for the large one above.
func TestResultKeepsToTheRatioPastItsFreeGrowth(t *testing.T) {
	const size = 1 << 20
	r := newTrip(t, "").send()
	must(t, os.WriteFile(filepath.Join(r.copy, "zeros"), make([]byte, size), 0o644))
	r.unpacked["other/spent"] = &Entry{Size: -zipfile.FreeGrowth}
	equal(t, "the size", r.result()[0].After.Size, int64(size))
	packed, err := os.Stat(r.zip())
	must(t, err)
	if packed.Size()*zipfile.MaxRatio < size {
		t.Errorf("%d zeros were packed into %d bytes", size, packed.Size())
	}
}

func FuzzResult(f *testing.F) {
	for _, c := range refusals {
		f.Add(forge(f, c.members...))
	}
	f.Add(forge(f, member{name: "r/dir/new", text: "new"}, member{name: "r/up", mode: fs.ModeSymlink, text: ".."}, member{name: deletedName, text: "r/file\x00"}))
	r := newTrip(f, lent).send()
	f.Fuzz(func(t *testing.T, archive []byte) {
		r.t = t
		changes, _ := r.receive(archive)
		seen := map[string]bool{}
		for _, c := range changes {
			if c.Resource != "r" || !filepath.IsLocal(c.Path) || filepath.Clean(c.Path) != c.Path || c.Path == "." || seen[c.Path] {
				t.Errorf("a change to %q in %q", c.Path, c.Resource)
			}
			if seen[c.Path] = true; c.After == nil && c.Before == nil || c.After != nil && (!(&Entry{Mode: c.After.Mode}).carried() || !readable(c.After)) {
				t.Errorf("%q goes from %v to %v", c.Path, c.Before, c.After)
			}
		}
	})
}

func readable(f *changeset.File) bool {
	f.Sum = changeset.Sum{}
	_, err := f.Digest()
	return err == nil
}
