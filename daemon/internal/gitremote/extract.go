package gitremote

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// ExtractBase writes a commit's files as an archive at path. expected is as for archive.Open.
func (r *Repository) ExtractBase(ctx context.Context, commit, path string, expected int64) error {
	files, err := r.list(commit)
	if err != nil {
		return err
	}
	for name, f := range files {
		if f.mode != submoduleMode {
			continue
		}
		if delete(files, name); !strings.Contains(name, "/") {
			return protocol.Errorf(protocol.WorkspaceInvalid, "the commit has a submodule in place of the resource %.100q, and none of its files", name).
				WithHint("lend a folder without a .git, or use the transport archive")
		}
	}
	return r.extract(ctx, path, files, nil, nil, expected)
}

// ExtractResult writes how a commit differs from base, as a result's archive at path. sent describes what base was made of.
// It returns the submodules that the commit has, whose files are not in it.
func (r *Repository) ExtractResult(ctx context.Context, base, commit, path string, sent archive.Manifest) (submodules []string, err error) {
	if _, err := r.scratch.Run("merge-base", "--is-ancestor", base, commit); err != nil {
		return nil, protocol.Errorf(protocol.TransportError, "the result %.12s is on another base: it does not descend from %.12s, which was lent", commit, base)
	}
	before, err := r.list(base)
	if err != nil {
		return nil, err
	}
	after, err := r.list(commit)
	if err != nil {
		return nil, err
	}
	deleted := deletions(sent, before, after)
	maps.DeleteFunc(after, func(name string, f file) bool {
		resource, _, _ := strings.Cut(name, "/")
		if f.mode == submoduleMode {
			submodules = append(submodules, name)
		}
		return f == before[name] || f.mode == submoduleMode || sent[resource] == nil
	})
	err = r.extract(ctx, path, after, sent, deleted, sent.Size())
	return slices.Sorted(slices.Values(submodules)), err
}

// above yields the directories that a name is in, from the innermost.
func above(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := path.Dir(name); dir != "." && yield(dir); {
			dir = path.Dir(dir)
		}
	}
}

func dirsOf(files map[string]file) map[string]bool {
	dirs := map[string]bool{}
	for name := range files {
		for dir := range above(name) {
			dirs[dir] = true
		}
	}
	return dirs
}

// deletions returns the names in sent that a commit has removed. A directory goes with its last file, as in git.
// What the commit cannot speak of stays: an empty directory, unless a file is now in its way, and all in a submodule.
func deletions(sent archive.Manifest, before, after map[string]file) (deleted []string) {
	filled, stays := dirsOf(before), dirsOf(after)
	for name := range sent {
		cover, covered := after[name]
		for dir := range above(name) {
			if !covered {
				cover, covered = after[dir]
			}
		}
		_, carried := before[name]
		if cover.mode == submoduleMode || (!covered && !carried && !filled[name]) {
			stays[name] = true
			for dir := range above(name) {
				stays[dir] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		if _, present := after[name]; !present && !stays[name] {
			deleted = append(deleted, name)
		}
	}
	return deleted
}

// extract writes files, and those of their directories that sent lacks. sent is nil for a whole tree.
func (r *Repository) extract(ctx context.Context, path string, files map[string]file, sent archive.Manifest, deleted []string, expected int64) error {
	blobs, err := r.blobs()
	if err != nil {
		return err
	}
	defer blobs.close()
	members := map[string]archive.Member{}
	for dir := range dirsOf(files) {
		if _, clash := files[dir]; clash {
			return fmt.Errorf("the commit is refused: %.300q is in it twice, as a file and as a folder", dir)
		}
		if was := sent[dir]; was == nil || !was.Mode.IsDir() {
			members[dir] = folder(dir)
		}
	}
	limit, size := archive.Limit(expected, r.size()), int64(0)
	for name, f := range files {
		if size += f.size; size > limit {
			return fmt.Errorf("the commit is refused: it would unpack to more than %s", humanize.IBytes(uint64(limit)))
		}
		m := blobs.member(name, f)
		if was := sent[name]; was != nil && was.Mode.IsRegular() && m.Mode.IsRegular() {
			m.Mode = withExecutable(was.Mode, f.mode)
		}
		members[name] = m
	}
	now := time.Now().UnixNano()
	for name, m := range members {
		m.Mtime = now
		members[name] = m
	}
	if err := applyDetails(members); err != nil {
		return err
	}
	byName := func(a, b archive.Member) int { return strings.Compare(a.Name, b.Name) }
	return archive.Write(ctx, path, sent, slices.SortedFunc(maps.Values(members), byName), deleted)
}

func folder(name string) archive.Member {
	nothing := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("")), nil }
	return archive.Member{Name: name, Mode: fs.ModeDir | 0o755, Open: nothing}
}

func (b *blobs) member(name string, f file) archive.Member {
	return archive.Member{Name: name, Mode: checkedOut(f.mode), Size: f.size, Open: b.opener(f)}
}
