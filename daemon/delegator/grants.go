package delegator

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// maxNotices bounds the notices of each kind. Past it, a task could bury one that matters, so the last says that there are more.
const maxNotices = 200

// notice adds to what the owner is told at the end.
func (l *lease) notice(notice protocol.Notice) {
	atLimit := notice.Kind == protocol.NoticeMaxWrite || notice.Kind == protocol.NoticeMaxDeletes || notice.Kind == protocol.NoticeMaxJournal
	add := func(r *record) bool {
		alike := 0
		for _, earlier := range r.Notices {
			if earlier == notice {
				return false
			} else if earlier.Kind == notice.Kind {
				alike++
			}
		}
		if alike > maxNotices || (atLimit && alike > 0) {
			return false
		}
		added := notice
		if alike == maxNotices {
			added.Path = ""
		}
		r.Notices = append(slices.Clip(r.Notices), added)
		return true
	}
	if r := l.snapshot(); !add(&r) {
		return
	}
	// What is hidden is found again after a restart, and the log has the hosts. What the task has planted is nowhere else.
	if notice.Kind == protocol.NoticeHidden || notice.Kind == protocol.NoticeHost {
		l.change(func(r *record) { add(r) })
	} else {
		l.warn(l.amend(func(r *record) { add(r) }))
	}
}

// dropVanished drops the notices of files that the task made and removed again.
func (l *lease) dropVanished(r *record) {
	r.Notices = slices.DeleteFunc(slices.Clone(r.Notices), func(n protocol.Notice) bool {
		if n.Kind != protocol.NoticeCreated {
			return false
		}
		i := slices.IndexFunc(r.Environment.Resources, func(resource protocol.Resource) bool { return resource.Name == n.Resource })
		_, err := os.Lstat(filepath.Join(l.servedDir(r, r.Environment.Resources[i]), n.Path))
		return errors.Is(err, os.ErrNotExist) && !slices.Contains([]rune(n.Path), '\ufffd')
	})
}

// vet notes the changes that the grants forbid. That is decided once, since a
// later merge would take what an earlier one wrote for the owner's files.
func (l *lease) vet(changes []*archive.Change) error {
	if l.snapshot().Vetted {
		return nil
	}
	opened, err := l.openExport(toInspect, nil)
	if err != nil {
		return err
	}
	var refused positions
	for i, c := range changes {
		allowed, notable := opened.Dir(c.Resource).Permits(c.Path, c.IsDir())
		if !allowed {
			refused = append(refused, i)
		}
		if !allowed && c.Substantial() {
			l.notice(protocol.Notice{Kind: protocol.NoticeRefused, Resource: c.Resource, Path: c.Path})
		} else if allowed && notable && c.Creates() {
			l.notice(protocol.Notice{Kind: protocol.NoticeCreated, Resource: c.Resource, Path: c.Path})
		}
	}
	return errors.Join(opened.Close(), l.amend(func(r *record) { r.Vetted, r.Refused = true, refused }))
}

// withinLimits reports whether a snapshot may be applied without the owner's say.
func (l *lease) withinLimits(changes []*archive.Change) bool {
	grants, within := l.snapshot().Grants, true
	written, deleted := map[string]int64{}, map[string]int64{}
	for _, c := range changes {
		if written[c.Resource] += c.Written(); c.Deletes() {
			deleted[c.Resource]++
		}
		if grants.MaxWrite != nil && written[c.Resource] > *grants.MaxWrite {
			l.notice(protocol.Notice{Kind: protocol.NoticeMaxWrite, Resource: c.Resource, Path: c.Path})
			within = false
		}
		if grants.MaxDeletes != nil && deleted[c.Resource] > *grants.MaxDeletes {
			l.notice(protocol.Notice{Kind: protocol.NoticeMaxDeletes, Resource: c.Resource, Path: c.Path})
			within = false
		}
	}
	return within
}

// unasked reports whether a snapshot changes nothing that the owner wants to be asked about.
func (l *lease) unasked(changes []*archive.Change) bool {
	if !slices.ContainsFunc(l.snapshot().Rules, func(g protocol.Grants) bool { return len(g.Ask) > 0 }) {
		return true
	}
	opened, err := l.openExport(toInspect, nil)
	if err != nil {
		return false
	}
	defer opened.Close()
	unasked := true
	for _, c := range changes {
		if c.Substantial() && opened.Dir(c.Resource).Asks(c.Path, c.IsDir()) {
			l.notice(protocol.Notice{Kind: protocol.NoticeHeld, Resource: c.Resource, Path: c.Path})
			unasked = false
		}
	}
	return unasked
}
