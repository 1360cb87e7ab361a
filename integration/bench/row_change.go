package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	archiveFile = "tree.tar"
	unpackDir   = "unpacked"
	editedFiles = 50
)

func prepareUntar(ctx context.Context, t *trial) error {
	if err := os.Mkdir(filepath.Join(t.source, unpackDir), 0o755); err != nil {
		return err
	}
	return runAll(ctx, command{"tar", "-cf", filepath.Join(t.dir, archiveFile), "-C", t.corpusDir, treeDir})
}

func measureUntar(ctx context.Context, t *trial) (outcome, error) {
	untar := command{"tar", "-xf", filepath.Join(t.dir, archiveFile), "-C", filepath.Join(t.view, unpackDir)}
	took, err := t.timeWrite(ctx, untar)
	return outcome{took: took}, err
}

func measureRemove(ctx context.Context, t *trial) (outcome, error) {
	took, err := t.timeWrite(ctx, command{"rm", "-rf", filepath.Join(t.view, treeDir)})
	return outcome{took: took}, err
}

func measureCommit(ctx context.Context, t *trial) (outcome, error) {
	sed, err := sedCommand(ctx, t)
	if err != nil {
		return outcome{}, err
	}
	took, err := t.timeWrite(ctx, sed, git(t.view, "commit", "--quiet", "--all", "--message=Edit"))
	if err != nil {
		return outcome{}, err
	}
	var state strings.Builder
	for _, c := range []command{git(t.source, "rev-parse", "HEAD"), git(t.source, "fsck"), git(t.source, "status", "--porcelain")} {
		output, err := c.run(ctx)
		if err != nil {
			return outcome{}, err
		}
		state.WriteString(output)
	}
	return outcome{took: took, output: t.outputLines(state.String())}, nil
}

// sedCommand edits text files that are spread evenly over the tree.
func sedCommand(ctx context.Context, t *trial) (command, error) {
	list, err := git(t.corpusDir, "grep", "-I", "--files-with-matches", "--null", ".").run(ctx)
	if err != nil {
		return nil, fmt.Errorf("find text files in the corpus: %w", err)
	}
	files := strings.Split(strings.TrimSuffix(list, "\x00"), "\x00")
	if len(files) < editedFiles {
		return nil, fmt.Errorf("the corpus has %d text files, not %d; leave this row out with -rows", len(files), editedFiles)
	}
	sed := command{"sed", "-i"}
	if runtime.GOOS == "darwin" {
		sed = append(sed, "") // BSD sed insists on a backup suffix
	}
	sed = append(sed, "1s/^/edited /")
	for i := range editedFiles {
		sed = append(sed, filepath.Join(t.view, files[i*len(files)/editedFiles]))
	}
	return sed, nil
}
