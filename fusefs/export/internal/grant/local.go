package grant

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/rules"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// CheckLocal refuses patterns for local folders that cover what git keeps in
// top. The task would see those files as deleted, and its work on them would be discarded.
func CheckLocal(top string, patterns []string) error {
	local, err := rules.CompileFolders(patterns)
	if err != nil || len(local) == 0 {
		return err
	}
	if pattern := local.NamingGit(); pattern != "" {
		return fmt.Errorf("the local pattern %q matches .git, and a local folder is discarded when the lease ends; name the folders more narrowly", pattern)
	}
	return fs.WalkDir(os.DirFS(top), ".", func(rel string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return nil //nolint:nilerr // What cannot be listed is closed to the task too.
		case entry.Name() == ".git" || local.Match(rel, true) || (rel != "." && isOurMount(entry)):
			return fs.SkipDir
		}
		// The top may lie inside a repository.
		if _, err := os.Lstat(filepath.Join(top, rel, ".git")); err == nil || rel == "." {
			return checkUntracked(top, rel, local)
		}
		return nil
	})
}

func isOurMount(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Sys().(*syscall.Stat_t).Ino == wire.RootID.Ino
}

func checkUntracked(top, dir string, local rules.Folders) error {
	at := filepath.Join(top, dir)
	tracked, err := readIndex(at)
	if err != nil && inWorkTree(at) {
		return fmt.Errorf("git cannot list what it tracks in %q (%w), so a local folder might cover some of it; "+
			"mend the repository, or lend it without local folders", at, err)
	}
	for entry := range tracked.all {
		rel := path.Join(dir, entry.name)
		if pattern := local.Which(rel, entry.isDir); pattern != "" {
			return fmt.Errorf("the local pattern %q covers %q, which git tracks, and a local folder is discarded when the lease ends; "+
				"narrow the pattern, or make an exception with --local '!FOLDER'", pattern, rel)
		}
	}
	return nil
}

// inWorkTree is false without git, and beside a .git that git does not take for one.
func inWorkTree(dir string) bool {
	_, err := git(dir, "rev-parse", "--show-toplevel")
	return err == nil
}
