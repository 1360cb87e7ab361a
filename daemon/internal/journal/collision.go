package journal

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	collisionsDir = "collisions"
	// maxCollisions bounds the versions that are copied out. The log marks them all.
	maxCollisions = 200
)

// A collision is a version that one of the owner and the task wrote during the lease, and the other overwrote.
type collision struct {
	root    Root
	path    string
	kind    protocol.NoticeKind
	node    *node
	version *version
}

// collide notes that n's last version is being overwritten, if that is a collision of that kind.
func (h *history) collide(r *record, path string, n *node, kind protocol.NoticeKind) {
	v := n.last()
	owners := v.found && (len(n.versions) > 1 || (h.began <= v.file.Mtime && v.file.Mtime <= r.At))
	tasks := !v.found && (v.born || v.edition != n.versions[len(n.versions)-2].edition)
	if turn := h.handedOver; turn != nil {
		owners, tasks = owners && v.file.Mtime >= turn.At, tasks && v.seq > turn.seq
	}
	if path != "" && !r.Root.Copy && !changeset.InGit(path) && (kind == protocol.NoticeOverwritten && owners || kind == protocol.NoticeOvertaken && tasks) {
		h.collisions = append(h.collisions, collision{r.Root, path, kind, n, v})
	}
}

// Collisions reports the latest of each kind at each path, having copied the overwritten version out.
// A version too large for that can still be had through an undo, if it was the owner's.
func (j *Journal) Collisions() (notices []protocol.Notice) {
	j.mu.Lock()
	defer j.mu.Unlock()
	reported := map[protocol.Notice]bool{}
	for _, c := range slices.Backward(j.history.collisions) {
		notice := protocol.Notice{Kind: c.kind, Resource: c.root.Resource, Path: c.path}
		if reported[notice] {
			continue
		}
		reported[notice] = true
		saved := filepath.Join(j.config.Dir, collisionsDir, strconv.Itoa(len(notices)+1), path.Base(c.path))
		if len(notices) < maxCollisions && c.version.file.Size <= smallFile && j.copyOut(c, saved) == nil {
			notice.SavedAs = saved
		}
		notices = append(notices, notice)
	}
	return notices
}

func (j *Journal) copyOut(c collision, to string) error {
	i := slices.Index(c.node.versions, c.version)
	if i < 0 {
		return changeset.ErrUnavailable
	}
	content, err := j.stream(c.root, c.node, i)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
