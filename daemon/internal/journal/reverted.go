package journal

import (
	"crypto/sha256"
	"io"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Reverted sums up how far undos have taken the sources from the end of the task's work.
func (j *Journal) Reverted() protocol.Changes {
	j.mu.Lock()
	defer j.mu.Unlock()
	return changeset.Summarize(slices.DeleteFunc(j.compare(false, span{j.history.end, j.history.segment() + 1}, false), broughtBack))
}

// broughtBack reads what it can, since a task may have kept a file's size and time.
func broughtBack(c changeset.Change) bool {
	if same := restored(c); !same || !c.Before.Regular() || changeset.SameContent(c.Before, c.After) {
		return same
	}
	was, wasErr := digest(c.Before)
	is, isErr := digest(c.After)
	return was == is || wasErr != nil || isErr != nil
}

func digest(file *changeset.File) (string, error) {
	content, err := file.Open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, content)
	return string(hash.Sum(nil)), err
}
