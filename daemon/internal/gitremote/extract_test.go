package gitremote

import (
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/git"
)

type rig struct {
	*testing.T
	*Repository
	zip string
}

func newRig(t *testing.T) rig {
	if err := Check(); err != nil {
		t.Skip(err)
	}
	r := rig{T: t, zip: filepath.Join(t.TempDir(), "zip")}
	bare := t.TempDir()
	_, err := git.Run(git.Command(bare, "init", "--bare"))
	r.must(err)
	remote, err := ParseRemote(bare)
	r.must(err)
	r.Repository, err = Open(t.TempDir(), remote)
	r.must(err)
	return r
}

func (r rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r rig) git(input string, args ...string) string {
	r.Helper()
	output, err := r.scratch.Feed(strings.NewReader(input), args...)
	r.must(err)
	return output
}

// commitOf makes a commit whose resource w has the entries, as git mktree takes them.
func (r rig) commitOf(entries string, parents ...string) string {
	top := r.git("40000 tree "+r.git(entries, "mktree")+"\tw\n", "mktree")
	return r.git("", append([]string{"commit-tree", top}, parents...)...)
}

func TestCommitsThatNoCheckoutWouldTake(t *testing.T) {
	r := newRig(t)
	file := "100644 blob " + r.git(strings.Repeat("0", 1<<20), "hash-object", "-w", "--stdin") + "\t"
	folder := "40000 tree " + r.git(file+"config\n", "mktree") + "\t"
	var bomb strings.Builder
	for i := range 300 {
		fmt.Fprintln(&bomb, file+fmt.Sprint(i))
	}
	for entries, want := range map[string]string{
		folder + "..\n": "not a plain path", file + "a\n" + file + "a\n": "twice", file + "a\n" + folder + "a\n": "twice", bomb.String(): "would unpack to more",
	} {
		if err := r.ExtractBase(t.Context(), r.commitOf(entries), r.zip, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	// A submodule says nothing of the files that were there.
	base, dir := r.commitOf(folder+"sub\n"+file+"gone\n"), &archive.Entry{Mode: fs.ModeDir}
	result := r.commitOf("160000 commit "+base+"\tsub\n"+folder+".GIT\n", "-p", base)
	submodules, err := r.ExtractResult(t.Context(), base, result, r.zip, archive.Manifest{"w": dir, "w/sub": dir, "w/sub/config": {}, "w/gone": {}})
	r.must(err)
	written, err := archive.Open(r.zip, 0)
	r.must(err)
	defer written.Close()
	if members, deleted := written.Members(); len(members) > 0 || !slices.Equal(deleted, []string{"w/gone"}) || !slices.Equal(submodules, []string{"w/sub"}) {
		t.Errorf("the result has %v, deletes %q and names %q", members, deleted, submodules)
	}
}

func TestEachResultMovesTheBranchForward(t *testing.T) {
	r := newRig(t)
	base := r.git("", "commit-tree", r.scratch.EmptyTree)
	for _, name := range []string{"w/first", "w/second"} {
		open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(name)), nil }
		r.must(archive.Write(t.Context(), r.zip, archive.Manifest{}, []archive.Member{{Name: name, Mode: 0o644, Open: open}}, nil))
		result, err := archive.Open(r.zip, 0)
		r.must(err)
		commit, _, err := r.CommitResult(t.Context(), result, "id", base)
		result.Close()
		r.must(err)
		r.must(r.Push(t.Context(), commit, ResultBranch("id")))
		if changed, err := r.Changed(base, commit); err != nil || !slices.Equal(changed, []string{name}) {
			t.Errorf("%s changes %q (%v)", name, changed, err)
		}
	}
}
