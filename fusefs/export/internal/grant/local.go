package grant

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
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
	const submodule, sparseDir = "160000", "040000"
	for entry := range strings.SplitSeq(git(filepath.Join(top, dir), "ls-files", "--stage", "--sparse", "-z"), "\x00") {
		details, name, _ := strings.Cut(entry, "\t")
		mode, _, _ := strings.Cut(details, " ")
		rel := path.Join(dir, name)
		if pattern := local.Which(rel, mode == submodule || mode == sparseDir); pattern != "" {
			return fmt.Errorf("the local pattern %q covers %q, which git tracks, and a local folder is discarded when the lease ends; "+
				"narrow the pattern, or make an exception with --local '!FOLDER'", pattern, rel)
		}
	}
	return nil
}
