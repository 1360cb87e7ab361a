package archive

import (
	"io/fs"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
)

// KeepPrivate mends the changes of a task whose copy of m had no modes, as with the reference. A private file or folder that
// has gone, or whose content is in a new file, may now be under any new name. So those who could not read it can read nothing new.
func (m Manifest) KeepPrivate(changes []changeset.Change) {
	var closed fs.FileMode
	var made []*changeset.File
	sums := map[changeset.Sum]bool{}
	for _, c := range changes {
		switch {
		case c.After == nil:
			closed |= closedTo(c.Before.Mode)
		case !c.After.IsLink() && (c.Before == nil || c.Before.Mode.Type() != c.After.Mode.Type()):
			made, sums[c.After.Sum] = append(made, c.After), true
		}
	}
	for _, lent := range m {
		if lent.Size > 0 && sums[lent.Sum] {
			closed |= closedTo(lent.Mode)
		}
	}
	for _, file := range made {
		file.Mode &^= closed
	}
}

// closedTo returns all permissions of the group and of others, where a mode does not let them read.
func closedTo(mode fs.FileMode) fs.FileMode {
	unread := ^mode & 0o044
	return unread | unread>>1 | unread>>2
}
