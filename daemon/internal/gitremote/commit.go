package gitremote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/git"
	"github.com/awcp-mount/awcp-mount/daemon/internal/zipfile"
)

const (
	baseRef   = "refs/awcp/base"
	resultRef = "refs/awcp/result"
)

// A draft is a commit that is yet to be made.
type draft struct {
	ref, message string
	when         time.Time
	parents      []string // it starts from the first one's files
	deleted      []string
	members      []archive.Member
}

// CommitBase makes a commit without parents of a whole tree. The same arguments give the same commit.
// detailed adds the permissions and times, for ExtractBase.
func (r *Repository) CommitBase(ctx context.Context, sent *archive.Archive, lease string, when time.Time, detailed bool) (string, error) {
	members, _ := sent.Members()
	if detailed {
		members = append(members, detailsOf(members))
	}
	return r.commit(ctx, draft{ref: baseRef, message: "Lend the workspace of " + lease, when: when, members: members})
}

// CommitResult makes a commit of what a task has changed since base, to be pushed. It also descends from the last such commit, so that a
// branch can move from one to the next. History, and new files that the task's .gitignore files exclude, are left out and returned.
func (r *Repository) CommitResult(ctx context.Context, result *archive.Archive, lease, base string) (commit string, withheld []archive.Member, err error) {
	before, err := r.list(base)
	if err != nil {
		return "", nil, err
	}
	d := draft{ref: resultRef, message: "Return the work of " + lease, when: time.Now(), parents: []string{base}}
	if last, err := r.scratch.Run("rev-parse", "--verify", resultRef); err == nil {
		d.parents = append(d.parents, last)
	}
	d.members, d.deleted = result.Members()
	for _, m := range d.members {
		if was, known := before[m.Name]; known && m.Mode.IsDir() && was.mode != submoduleMode {
			d.deleted = append(d.deleted, m.Name)
		}
	}
	ignored, err := r.ignoredIn(&d, before)
	if err != nil {
		return "", nil, err
	}
	d.members, withheld = split(d.members, func(name string) bool { return ignored[name] || inHistory(name) })
	commit, err = r.commit(ctx, d)
	return commit, withheld, err
}

func split(members []archive.Member, matches func(name string) bool) (others, matched []archive.Member) {
	for _, m := range members {
		if matches(m.Name) {
			matched = append(matched, m)
		} else {
			others = append(others, m)
		}
	}
	return others, matched
}

// Changed returns the names in which two commits differ.
func (r *Repository) Changed(base, commit string) ([]string, error) {
	listed, err := r.scratch.Run("diff-tree", "-r", "-z", "--name-only", base, commit)
	return git.Fields(listed), err
}

func (r *Repository) commit(ctx context.Context, d draft) (string, error) {
	stream, w := io.Pipe()
	written := make(chan error)
	go func() {
		err := d.write(ctx, bufio.NewWriterSize(w, 64<<10))
		_ = w.Close()
		written <- err
	}()
	commit, err := r.scratch.Feed(stream, "fast-import", "--quiet", "--done", "--force", "--depth=0")
	_ = stream.Close()
	if cause := <-written; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		err = cause
	}
	return commit, err
}

// write speaks the language of git fast-import, and has that print the commit.
func (d *draft) write(ctx context.Context, w *bufio.Writer) error {
	fmt.Fprintf(w, "reset %s\ncommit %[1]s\nmark :1\ncommitter awcp-mount <awcp-mount@localhost> %d +0000\ndata %d\n%s\n",
		d.ref, d.when.Unix(), len(d.message)+1, d.message)
	verb := "from"
	for _, parent := range d.parents {
		fmt.Fprintln(w, verb, parent)
		verb = "merge"
	}
	for _, name := range d.deleted {
		fmt.Fprintf(w, "D \"%s\"\n", escape(name))
	}
	for _, m := range d.members {
		if m.Mode.IsDir() {
			continue
		}
		fmt.Fprintf(w, "M %s inline \"%s\"\ndata %d\n", modeOf(m.Mode), escape(m.Name), m.Size)
		if err := copyContent(ctx, w, m); err != nil {
			return err
		}
	}
	fmt.Fprint(w, "\nget-mark :1\ndone\n")
	return w.Flush()
}

var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace

// copyContent fails unless an archive's member has just the size that it declares.
func copyContent(ctx context.Context, w io.Writer, m archive.Member) error {
	content, err := m.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(w, zipfile.Interruptible(ctx, content))
	return err
}
