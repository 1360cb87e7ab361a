package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
)

const ignoredFolder = "build"

// trackedFiles is how many of a project's n files are committed. Git ignores the rest.
func trackedFiles(n int) int { return n - n/20 }

// generateProject makes a repository of n files that is like a clone after a build.
func generateProject(ctx context.Context, root string, n int) error {
	if err := errors.Join(initRepository(ctx, root), os.WriteFile(filepath.Join(root, ".gitignore"), []byte("/"+ignoredFolder+"/\n"), 0o644)); err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range n {
		path := filepath.Join(root, pathInTree(i))
		if i >= trackedFiles(n) {
			path = filepath.Join(root, ignoredFolder, pathInTree(i))
		}
		err := errors.Join(context.Cause(ctx), os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, sourceText(random, i), 0o644), os.Chtimes(path, corpusTime, corpusTime))
		if err != nil {
			return err
		}
	}
	// Git writes what it takes for big files straight into a pack, as a clone has them.
	return runAll(ctx, git(root, "-c", "core.bigFileThreshold=1", "-c", "pack.compression=1", "add", "."), git(root, "commit", "--quiet", "--message=Project"))
}

// sourceText has a size as source files do: most have a few KiB, and one in a hundred has dozens.
func sourceText(random *rand.Rand, i int) (text []byte) {
	size := 200 + int(3000*random.ExpFloat64())
	if i%100 == 99 {
		size *= 20
	}
	for len(text) < size {
		text = fmt.Appendf(text, "\tvalue%d := compute(file%d, %d)\n", random.IntN(50), i, random.IntN(1000))
	}
	return text
}
