package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// The neighbours are incompressible, and one folder of them takes the thin link a
// second. So prefetch that gets in a read's way shows.
const (
	neighbourFolders = 8
	neighbours       = 300
	smallBytes       = 8 << 10
	mediumBytes      = 4 << 20

	// The files that are timed lie in the last folder, which a prefetch reaches last.
	timedFolder = neighbourFolders - 1
	mediumFile  = "medium"
)

func neighbourFolder(n int) string { return fmt.Sprint("folder-", n) }

func neighbour(folder, n int) string {
	return filepath.Join(neighbourFolder(folder), fmt.Sprintf("file-%03d", n))
}

func fillNeighbours(_ context.Context, tree string) (string, error) {
	content := noise(neighbourFolders*neighbours*smallBytes + mediumBytes)
	for folder := range neighbourFolders {
		if err := os.MkdirAll(filepath.Join(tree, neighbourFolder(folder)), 0o755); err != nil {
			return "", err
		}
		for n := range neighbours {
			if err := createFile(filepath.Join(tree, neighbour(folder, n)), io.LimitReader(content, smallBytes)); err != nil {
				return "", err
			}
		}
	}
	return fmt.Sprintf("Generated, incompressible files, each among %d neighbours", neighbours),
		createFile(filepath.Join(tree, neighbourFolder(timedFolder), mediumFile), content)
}

func readSmall(t *trial) command {
	return command{"cksum", filepath.Join(t.view, treeDir, neighbour(timedFolder, neighbours/2))}
}

func readMedium(t *trial) command {
	return command{"cksum", filepath.Join(t.view, treeDir, neighbourFolder(timedFolder), mediumFile)}
}

// readAfter times s at once after reading some small files, ten to a folder.
func readAfter(files int, s scan) func(context.Context, *trial) (outcome, error) {
	return func(ctx context.Context, t *trial) (outcome, error) {
		if err := t.mountAndWait(ctx); err != nil {
			return outcome{}, err
		}
		earlier := command{"cksum"}
		for i := range files {
			earlier = append(earlier, filepath.Join(t.view, treeDir, neighbour(i/10, i%10)))
		}
		if files > 0 {
			if err := t.offTheClock(func() error { return runAll(ctx, earlier) }); err != nil {
				return outcome{}, err
			}
		}
		return t.timeOutput(ctx, s(t))
	}
}
