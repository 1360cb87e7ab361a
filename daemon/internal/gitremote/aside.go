package gitremote

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/git"
	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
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

// Fit takes out of the result at path what the task has made in the place of something that stayed behind. sources has each resource's directory.
//
// That moves to an archive at aside, and the first of it is named: it must neither replace an ignored file nor mix with the owner's history,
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
	if len(spare) == 0 {
		return "", nil
	}
	if err := Keep(ctx, aside, spare); err != nil {
		return "", err
	}
	// The open archive is still read after its name has gone.
	return spare[0].Name, cmp.Or(os.Remove(path), archive.Write(ctx, path, sent, members, deleted))
}

func takenNames(members []archive.Member, deleted []string, scratch string, sent archive.Manifest, sources map[string]string) (map[string]bool, error) {
	own, err := git.New(scratch, os.DevNull)
	if err != nil {
		return nil, err
	}
	owners, gone, taken := map[string]*pushable{}, map[string]bool{}, map[string]bool{}
	for resource, source := range sources {
		owners[resource] = newPushable(source, own)
	}
	for _, name := range deleted {
		if sent[name] != nil {
			gone[fold(name)] = true
		}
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
	// A submodule or a worktree whose repository does not arrive would lead git nowhere, or into the owner's.
	for _, m := range members {
		if path.Base(m.Name) == ".git" && m.Mode.IsRegular() {
			aside, made := taken[gitDirOf(m, sources)]
			taken[m.Name] = taken[m.Name] || !made || aside
		}
	}
	return taken, nil
}

// gitDirOf returns the name in a result to which a .git file leads. A task sees each resource at its source's path.
func gitDirOf(m archive.Member, sources map[string]string) string {
	const longest = 4096
	var link strings.Builder
	if m.Size > longest || copyContent(context.Background(), &link, m) != nil {
		return ""
	}
	target := strings.TrimSpace(strings.TrimPrefix(link.String(), "gitdir:"))
	if !path.IsAbs(target) {
		return path.Join(path.Dir(m.Name), target)
	}
	resource, _, _ := strings.Cut(m.Name, "/")
	if rel, inside := paths.Beneath(path.Clean(target), sources[resource]); inside {
		return path.Join(resource, rel)
	}
	return ""
}

// fold is the same for names that a disk may take for one, so that a file which was renamed from one to the other is no new one.
func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }
