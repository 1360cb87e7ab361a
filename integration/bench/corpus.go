package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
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

// A corpus is the git repository that every source starts as a copy of.
type corpus struct {
	name string
	dir  string
	size treeSize
}

// buildCorpus commits a copy of folder, or of Go's src/crypto if that is empty,
// to a new repository in scratch.
func buildCorpus(ctx context.Context, folder, scratch string) (*corpus, error) {
	name, folder, err := locateCorpus(ctx, folder)
	if err != nil {
		return nil, err
	}
	if rel, err := filepath.Rel(folder, scratch); err == nil && filepath.IsLocal(rel) {
		return nil, fmt.Errorf("%s holds the scratch space; set TMPDIR to a folder outside it", folder)
	}
	c := &corpus{name: name, dir: filepath.Join(scratch, "corpus")}
	// A copied .git could be a pointer back into the original repository.
	isGit := func(name string) bool { return name == ".git" }
	if c.size, err = copyTree(ctx, filepath.Join(c.dir, treeDir), folder, isGit); err != nil {
		return nil, err
	}
	if c.size.files == 0 {
		return nil, fmt.Errorf("%s holds no files", folder)
	}
	if err := initRepository(ctx, c.dir); err != nil {
		return nil, err
	}
	err = runAll(ctx,
		git(c.dir, "add", "--force", treeDir),
		git(c.dir, "commit", "--quiet", "--message=Corpus"),
		git(c.dir, "repack", "-a", "-d"), // as in a clone
	)
	if err != nil {
		return nil, err
	}
	return c, os.WriteFile(filepath.Join(c.dir, notesFile), []byte(grepPattern+"\n"), 0o644)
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

func locateCorpus(ctx context.Context, folder string) (name, path string, err error) {
	name = folder
	if folder == "" {
		said, err := command{"go", "env", "GOROOT", "GOVERSION"}.run(ctx)
		if err != nil {
			return "", "", err
		}
		root, version, _ := strings.Cut(strings.TrimSpace(said), "\n")
		name, folder = "src/crypto of "+version, filepath.Join(root, "src", "crypto")
	}
	if path, err = filepath.Abs(folder); err != nil {
		return "", "", err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", "", err
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", "", fmt.Errorf("%s is not a folder", folder)
	}
	return name, path, nil
}

// copyTo makes a source whose index matches its own inodes and times.
func (c *corpus) copyTo(ctx context.Context, source string) error {
	if _, err := copyTree(ctx, source, c.dir, func(string) bool { return false }); err != nil {
		return err
	}
	return runAll(ctx, git(source, "update-index", "--refresh"))
}

func (c *corpus) String() string {
	return fmt.Sprintf("%s: %d files in %d folders, %.1f MiB",
		c.name, c.size.files, c.size.dirs, float64(c.size.bytes)/(1<<20))
}
