package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	// treeDir holds the corpus within the repository. That leaves room beside it
	// for the rows' own files, and lets rm -rf spare .git, which a lease protects.
	treeDir = "tree"
	// notesFile is untracked and matches grepPattern, so that neither git status
	// nor grep can pass its check by printing nothing.
	notesFile = "notes.txt"
)

// corpusTime is the age of every file. Git rereads a file that is as new as the
// index, however fresh the index is.
var corpusTime = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

// commitCorpus makes a repository of c in dir, and describes it.
func commitCorpus(ctx context.Context, c corpus, dir string) (string, error) {
	origin, err := c.fill(ctx, filepath.Join(dir, treeDir))
	if err != nil {
		return "", err
	}
	size, err := describeSize(filepath.Join(dir, treeDir))
	if err != nil {
		return "", err
	}
	if err := initRepository(ctx, dir); err != nil {
		return "", err
	}
	err = runAll(ctx,
		git(dir, "add", "--force", treeDir),
		git(dir, "commit", "--quiet", "--message=Corpus"),
		git(dir, "repack", "-a", "-d"), // as in a clone
	)
	if err != nil {
		return "", err
	}
	return origin + ": " + size, os.WriteFile(filepath.Join(dir, notesFile), []byte(grepPattern+"\n"), 0o644)
}

// initRepository makes a repository that does no work in the background.
func initRepository(ctx context.Context, dir string) error {
	return runAll(ctx,
		command{"git", "init", "--initial-branch=main", dir},
		git(dir, "config", "user.name", "Bench"),
		git(dir, "config", "user.email", "bench@example.com"),
		git(dir, "config", "gc.auto", "0"),
		git(dir, "config", "maintenance.auto", "false"),
	)
}

// copyRepository makes a copy whose index matches its own inodes and times.
func copyRepository(ctx context.Context, dst, src string) error {
	if err := copyTree(ctx, dst, src, func(string) bool { return false }); err != nil {
		return err
	}
	return runAll(ctx, git(dst, "update-index", "--refresh"))
}

func describeSize(tree string) (string, error) {
	var files, folders, bytes int
	err := filepath.Walk(tree, func(_ string, info fs.FileInfo, err error) error {
		switch {
		case err != nil:
		case info.IsDir():
			folders++
		default:
			files++
			bytes += int(info.Size())
		}
		return err
	})
	return fmt.Sprintf("%d files in %d folders, %s", files, folders, formatBytes(bytes)), err
}
