package journal

import (
	"path"

	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func namesIn(view *export.View, rel string) []string {
	names, _ := view.Names(rel)
	return names
}

// scan visits all below a directory that can be reached, until visit returns false.
func scan(view *export.View, rel string, visit func(witness.Entry) bool) bool {
	for _, name := range namesIn(view, rel) {
		below := path.Join(rel, name)
		file, err := view.Look(below)
		if err == nil && (!visit(witness.Entry{Path: below, File: file}) || (file.Mode.IsDir() && !scan(view, below, visit))) {
			return false
		}
	}
	return true
}

// strays searches a tree for the names of known files that no record mentions, if there can be any.
func (r *Reader) strays(root Root) (found []witness.Entry) {
	missing := 0
	for key, n := range r.history.keys {
		if key.Root == root && !n.isDir() && n.links > uint32(len(n.names)) && n.mutated {
			missing += int(n.links) - len(n.names)
		}
	}
	view, err := r.view(root)
	if missing == 0 || err != nil {
		return nil
	}
	scan(view, ".", func(seen witness.Entry) bool {
		if n := r.history.keys[rootedKey{root, seen.File.Key}]; n != nil && n.mutated && !n.isDir() && r.history.lookup(root, seen.Path).holder() != n {
			found = append(found, seen)
		}
		return len(found) < missing
	})
	return found
}

// Survey records the files that the owner has changed in a tree that nothing was watching.
// view must hide what the task may not see.
func (j *Journal) Survey(root Root, view *export.View) (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	scan(view, ".", func(seen witness.Entry) bool {
		if !seen.File.Mode.IsDir() && j.history.isNews(root, seen) && j.used() < j.config.Limit {
			err = j.found(root, seen, protocol.ActorOwner)
		}
		return err == nil
	})
	return err
}
