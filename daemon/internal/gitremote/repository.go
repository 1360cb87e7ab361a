// Package gitremote carries a packed workspace as a commit on a git remote, and its result as another.
//
// Archives become commits, and commits archives, in a scratch repository. Nothing is ever checked out
// or added, so no attribute, filter, hook or submodule has a say, and every byte stays as it is.
package gitremote

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/git"
	"github.com/awcp-mount/awcp-mount/daemon/internal/zipfile"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// settings outrank the user's own, which git reads only to reach the remote.
const settings = `[core]
excludesFile = /dev/null
fsmonitor = false
protectNTFS = false
protectHFS = false
bigFileThreshold = 16m
[gc]
auto = 0
[maintenance]
auto = false
[transfer]
bundleURI = false
[push]
gpgSign = false
recurseSubmodules = no
[http]
lowSpeedLimit = 1
lowSpeedTime = 300
`

// A Repository is a scratch one, with a remote.
type Repository struct {
	scratch *git.Scratch
	remote  Remote
}

// Check says whether this machine has git.
func Check() error {
	if !git.AtLeast(2, 31) {
		return protocol.Errorf(protocol.DepMissing, "the transport git needs git 2.31 or later on the PATH").WithHint("install it, or use --transport archive")
	}
	return nil
}

// Open makes a repository in dir, or takes up the one that is there.
func Open(dir string, remote Remote) (*Repository, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	scratch, err := git.New(dir, os.DevNull)
	if err != nil {
		return nil, err
	}
	config := filepath.Join(scratch.GitDir, "config")
	usual, err := os.ReadFile(config)
	if err != nil {
		return nil, err
	}
	return &Repository{scratch, remote}, os.WriteFile(config, append(usual, settings...), 0o600)
}

// A file is an entry of a commit, other than a directory.
type file struct {
	mode, id string
	size     int64
}

// list returns a commit's files by name, without those that are a repository's history.
func (r *Repository) list(commit string) (map[string]file, error) {
	listed, err := r.scratch.Run("ls-tree", "-r", "-z", "-l", commit)
	files := map[string]file{}
	for _, line := range git.Fields(listed) {
		var f file
		about, name, _ := strings.Cut(line, "\t")
		_, _ = fmt.Sscan(about, &f.mode, new(string), &f.id, &f.size) // a submodule has no size
		if _, twice := files[name]; twice || !zipfile.Plain(name) {
			return nil, fmt.Errorf("the commit is refused: the name %.300q is in it twice, or is not a plain path", name)
		}
		if !inHistory(name) {
			files[name] = f
		}
	}
	return files, err
}

// size returns the bytes that the repository's objects take.
func (r *Repository) size() (size int64) {
	_ = filepath.Walk(filepath.Join(r.scratch.GitDir, "objects"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size
}

// blobs reads the content of files, one at a time.
type blobs struct {
	cmd     *exec.Cmd
	asks    io.WriteCloser
	answers io.ReadCloser
}

func (r *Repository) blobs() (b *blobs, err error) {
	b = &blobs{cmd: r.scratch.Command("cat-file", "--batch=%(objectname)")}
	if b.asks, err = b.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if b.answers, err = b.cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	return b, b.cmd.Start()
}

func (b *blobs) close() {
	_, _ = b.asks.Close(), b.answers.Close()
	_ = b.cmd.Wait()
}

// opener returns what opens a file. That must be read to its end before the next.
func (b *blobs) opener(f file) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) {
		_, _ = io.WriteString(b.asks, f.id+"\n") // the answer tells of a failure
		if err := b.expect(f.id + "\n"); err != nil {
			return nil, err
		}
		return io.NopCloser(&blob{b, io.LimitedReader{R: b.answers, N: f.size}}), nil
	}
}

func (b *blobs) expect(want string) error {
	got := make([]byte, len(want))
	if _, err := io.ReadFull(b.answers, got); err != nil || string(got) != want {
		return fmt.Errorf("git cat-file gave %q in place of %q", got, want)
	}
	return nil
}

// A blob fails, and does not just end, if git does.
type blob struct {
	from    *blobs
	content io.LimitedReader
}

func (b *blob) Read(into []byte) (int, error) {
	n, err := b.content.Read(into)
	if errors.Is(err, io.EOF) {
		if err := b.from.expect("\n"); err != nil {
			return n, err
		}
	}
	return n, err
}
