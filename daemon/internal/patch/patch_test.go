package patch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset/changesettest"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

type (
	tree = changesettest.Tree
	node = changesettest.Node
)

var text, link, dir = changesettest.Text, changesettest.Link, changesettest.Dir

func written(t *testing.T, changes []changeset.Change, options Options) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, changes, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func git(t *testing.T, root, input string, args ...string) {
	t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin = root, strings.NewReader(input)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(root)}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %s: %v\n%.2000s\n%.5000s", args, err, out, input)
	}
}

func gitView(tr tree) map[string]string {
	view := map[string]string{}
	for path, n := range tr {
		if !changeset.InGit(path) && (n.Mode.IsRegular() || n.Mode.Type() == fs.ModeSymlink) {
			view[path] = fmt.Sprint(n.Mode&(fs.ModeType|0o100), " ", n.Content)
		}
	}
	return view
}

// applies checks the patch in both directions.
func applies(t *testing.T, patch string, before, after tree, inRepository bool) {
	t.Helper()
	for _, way := range []struct {
		from, to tree
		flag     string
	}{{before, after, "--no-reverse"}, {after, before, "--reverse"}} {
		// A checkout has no special files, and no directories but for its files.
		checkout, view := tree{}, gitView(way.from)
		for path := range view {
			for checkout[path] = way.from[path]; strings.Contains(path, "/"); checkout[path] = dir() {
				path = filepath.Dir(path)
			}
		}
		root := checkout.Plant(t)
		if inRepository {
			git(t, root, "", "init", "--template=")
		}
		if patch != "" {
			git(t, root, patch, "apply", way.flag)
		}
		if got, want := gitView(changesettest.Read(t, root)), gitView(way.to); !maps.Equal(got, want) {
			t.Fatalf("%s: %.3000s\n%.5000s", way.flag, cmp.Diff(want, got), patch)
		}
	}
}

func numbered(lines int, format func(int) string) node {
	var content strings.Builder
	for i := range lines {
		content.WriteString(format(i))
	}
	return text(content.String())
}

func TestGitApplies(t *testing.T) {
	one := func(content string, edition int) node {
		return node{Mode: 0o644, Content: content, Identity: 1, Edition: edition}
	}
	large := strings.Repeat("a line of text\n", maxText/14)
	for name, c := range map[string]struct {
		before, after tree
		holds         string
	}{
		"no final newline": {tree{"f": text("a\nb")}, tree{"f": text("a\nb\n")}, "@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+b\n"},
		"CRLF":             {tree{"f": text("a\r\nb\r\n")}, tree{"f": text("a\r\n\xff\r\n")}, "+\xff\r\n"},
		"empty":            {tree{"a": text(""), "b": text("b\n")}, tree{"b": text(""), "c": text("")}, "..e69de29bb2d1d6434b8b29ae775ad8c2e48c5391\n"},
		"mode":             {tree{"a b": text("x")}, tree{"a b": {Mode: 0o700, Content: "x"}}, "old mode 100644\nnew mode 100755\n"},
		"symlink":          {tree{"l": link("a")}, tree{"l": link("b")}, " 120000\n"},
		"type":             {tree{"f": text("a")}, tree{"f": link("a")}, "deleted file mode 100644"},
		"to a directory":   {tree{"f": link("a"), "g": text("g")}, tree{"f": dir(), "f/x": text("x"), "g": dir(), "g/y": text("")}, "+++ b/f/x"},
		"binary":           {tree{"f": text("\x00a")}, tree{"f": text("b"), "g": text("\x00")}, "GIT binary patch\nliteral 1\n"},
		"large":            {tree{"f": text(large)}, tree{"f": text("x" + large[1:])}, "GIT binary patch"},
		"name":             {tree{}, tree{"a\t\"b\"\né": text("x\n")}, `+++ "b/a\t\"b\"\n\303\251"`},
		"rename":           {tree{"a": one("x", 0)}, tree{"b c": one("x", 0)}, "100%\nrename from a\nrename to \"b c\"\n"},
		"rename and edit":  {tree{"a": one("x\n", 0)}, tree{"b": one("y\n", 1)}, "rename to b\nindex"},
		"rewritten": {
			tree{"f": numbered(100_000, func(i int) string { return fmt.Sprintln("old", i) })},
			tree{"f": numbered(100_000, func(i int) string { return fmt.Sprintln("new", i) })}, "@@ -1,100000 +1,100000 @@",
		},
		"many edits": {
			tree{"f": numbered(5000, func(i int) string { return fmt.Sprintln(i, false) })},
			tree{"f": numbered(5000, func(i int) string { return fmt.Sprintln(i, i%10 == 0) })}, "@@ -2498,7 +2498,7 @@",
		},
	} {
		t.Run(name, func(t *testing.T) {
			patch := written(t, changesettest.Changes(c.before, c.after), Options{})
			if !strings.Contains(patch, c.holds) {
				t.Errorf("no %q in\n%.2000s", c.holds, patch)
			}
			applies(t, patch, c.before, c.after, false)
			applies(t, patch, c.before, c.after, true)
		})
	}
}

func TestRandomTrees(t *testing.T) {
	for seed := range testenv.Size[uint64](6, 60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			// The links dangle: git looks through one that a directory replaces, and may then refuse even its own patch.
			task := changesettest.Task{Perms: []fs.FileMode{0o644, 0o755}, Targets: []string{"x", "../y", "x\ny"}, Rand: rand.New(rand.NewPCG(seed, 0))}
			before := task.Work(tree{}, 40)
			after := task.Work(before, 25)
			applies(t, written(t, changesettest.Changes(before, after), Options{}), before, after, seed%2 == 0)
		})
	}
}

func TestWhatGitCannotSayIsSilent(t *testing.T) {
	changes := changesettest.Changes(
		tree{"time": text("x"), "mode": text("x"), "link": link("x")},
		tree{
			"time": {Mode: 0o644, Content: "x", Mtime: 1}, "mode": {Mode: 0o600, Content: "x"}, "link": {Mode: fs.ModeSymlink, Content: "x"},
			"dir": dir(), "fifo": {Mode: fs.ModeNamedPipe},
		})
	if got := written(t, changes, Options{}) + written(t, changes, Options{Stat: true}); got != "" {
		t.Error(got)
	}
}

func TestRenameReadsNothing(t *testing.T) {
	huge := &changeset.File{Mode: 0o644, Size: 10 << 30, Identity: 1}
	got := written(t, []changeset.Change{{Resource: "r", Path: "a", Before: huge}, {Resource: "r", Path: "b", After: huge}}, Options{Prefixed: true})
	if got != "diff --git a/r/a b/r/b\nsimilarity index 100%\nrename from r/a\nrename to r/b\n" {
		t.Error(got)
	}
}

func failing(size int64, cause error) *changeset.File {
	return &changeset.File{Mode: 0o644, Size: size, Open: func() (io.ReadCloser, error) {
		return io.NopCloser(io.MultiReader(io.LimitReader(rand.NewChaCha8([32]byte{}), size-1), iotest.ErrReader(cause))), nil
	}}
}

func TestUnavailableIsLeftOutWhole(t *testing.T) {
	const forged = "b\ndiff --git a/x b/x\nnew file mode 100644\n"
	for _, size := range []int64{10, maxText + 10} {
		before, after := tree{forged: link("x")}, tree{"a": text(""), forged: link("y"), "c": text("c\n")}
		changes := changesettest.Changes(before, after)
		changes[1].After, after[forged] = failing(size, changeset.ErrUnavailable), link("x")
		patch := written(t, changes, Options{})
		if !strings.Contains(patch, "\n# \"b\\ndiff") {
			t.Error(patch)
		}
		applies(t, patch, before, after, false)
	}
	if err := Write(io.Discard, []changeset.Change{{Path: "f", After: failing(10, fs.ErrClosed)}}, Options{}); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("another failure gave %v", err)
	}
}

func TestLargeFileIsStreamed(t *testing.T) {
	size := testenv.Size[int64](3*maxText, 64<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	large := failing(size+1, io.EOF)
	large.Size = size
	var out counter
	err := Write(&out, []changeset.Change{{Path: "f", After: large}}, Options{})
	if runtime.ReadMemStats(&after); err != nil || int64(out) < size || after.TotalAlloc-before.TotalAlloc > uint64(size/2) {
		t.Errorf("wrote %d bytes and allocated %d: %v", out, after.TotalAlloc-before.TotalAlloc, err)
	}
}

type counter int

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

func TestGitDirectoriesAreSummedUp(t *testing.T) {
	before := tree{".git/objects/aa/1": text("1"), ".git/HEAD": text("a")}
	after := tree{
		".git/objects/bb": dir(), ".git/objects/bb/2": text("2"), ".git/HEAD": text("b"), ".git/logs/HEAD": text("b"),
		".git/refs/heads/x\n+y": text("c"), "sub/.git": text("gitdir"), "z": text("z\n"),
	}
	patch := written(t, changesettest.Changes(before, after), Options{})
	want := `# .git is left out: 1 object added, 1 removed; HEAD changed; "refs/heads/x\n+y" changed; 1 other file changed
# sub/.git is left out: 1 other file changed
diff --git a/z b/z
`
	if !strings.HasPrefix(patch, want) {
		t.Error(patch)
	}
	applies(t, patch, before, after, true)
	for i := range 10_000 {
		after[fmt.Sprintf("%d/.git/refs/%d", i%100, i)] = text("")
	}
	if patch := written(t, changesettest.Changes(before, after), Options{}); len(patch) > 2000 || !strings.Contains(patch, "94 more git directories") {
		t.Errorf("%.3000s", patch)
	}
}

func TestStat(t *testing.T) {
	got := written(t, changesettest.Changes(
		tree{"a é": text("1\n2\n"), "bin": text("\x00"), "z": text("z\n")},
		tree{"a é": text("1\n3\n4\n"), "bin": text("\x00\x01"), "\x1b": text(""), ".git/index": text("")},
	), Options{Stat: true})
	want := `# .git is left out: index changed
 z (gone)     | 1 -
 "\033" (new) | 0
 a é          | 3 ++-
 bin          | Bin 1 -> 2 bytes
 4 files changed, 2 insertions(+), 2 deletions(-)
`
	if got != want {
		t.Error(got)
	}
}
