package gitremote

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/git"
)

// Keep writes some of a result's files as a durable archive at path, for a person to open.
func Keep(ctx context.Context, path string, files []archive.Member) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := archive.Write(ctx, path, nil, files, nil); err != nil {
		return err
	}
	return archive.Sync(path)
}

// Fit rewrites the result at path for the sources, of which the task saw only what a commit can say. sources has each resource's directory.
//
// What was lent gets its own mode back. What the task has made in the place of something that stayed behind moves to an
// archive at aside, and the first of that is named: it must neither replace an ignored file nor mix with the owner's history,
// and a conflict for each file of a build would bury the real ones. Fit works in the folder scratch, which the caller removes.
func Fit(ctx context.Context, path, aside, scratch string, sent archive.Manifest, sources map[string]string) (first string, err error) {
	result, err := archive.Open(path, sent.Size())
	if err != nil {
		return "", err
	}
	defer result.Close()
	members, deleted := result.Members()
	taken, err := takenNames(members, deleted, scratch, sent, sources)
	if err != nil {
		return "", err
	}
	members, spare := split(members, func(name string) bool { return taken[name] })
	if len(spare) > 0 {
		if first, err = spare[0].Name, Keep(ctx, aside, spare); err != nil {
			return "", err
		}
	}
	for i, m := range members {
		if was := sent[m.Name]; was != nil && was.Mode.Type() == m.Mode.Type() {
			members[i].Mode = restored(was.Mode, m.Mode)
		}
	}
	// The open archive is still read after its name has gone.
	return first, cmp.Or(os.Remove(path), archive.Write(ctx, path, sent, members, deleted))
}

func takenNames(members []archive.Member, deleted []string, scratch string, sent archive.Manifest, sources map[string]string) (map[string]bool, error) {
	own, err := git.New(scratch, os.DevNull)
	if err != nil {
		return nil, err
	}
	owners, gone, taken := map[string]*pushable{}, map[string]bool{}, map[string]bool{}
	for resource, source := range sources {
		owners[resource] = &pushable{source: source, scratch: own, shown: map[string]bool{}, asked: map[string]bool{}}
	}
	for _, name := range deleted {
		gone[fold(name)] = true
	}
	for _, m := range members {
		resource, rel, inside := strings.Cut(m.Name, "/")
		if !inside || sent[m.Name] != nil || gone[fold(m.Name)] || owners[resource] == nil {
			continue
		}
		if taken[m.Name], err = owners[resource].takes(rel, m.Mode.IsDir()); err != nil {
			return nil, err
		}
	}
	return taken, nil
}

// fold is the same for names that a disk may take for one, so that a file which was renamed from one to the other is no new one.
func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }
