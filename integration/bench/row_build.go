package main

import (
	"context"
	"os"
	"path/filepath"
)

// fillModule makes one module of some golang.org/x packages that come with Go.
func fillModule(ctx context.Context, tree string) (string, error) {
	root, version, err := locateGo(ctx)
	if err != nil {
		return "", err
	}
	for _, name := range []string{"mod", "sync", "text"} {
		if err := copyPlain(ctx, filepath.Join(tree, name), filepath.Join(root, "src/cmd/vendor/golang.org/x", name)); err != nil {
			return "", err
		}
	}
	return "golang.org/x/mod, sync and text, as vendored in " + version,
		os.WriteFile(filepath.Join(tree, "go.mod"), []byte("module golang.org/x\n\ngo 1.26\n"), 0o644)
}

// prepareBuild puts the standard library in the run's build cache. The module's
// own packages are cached by their folder, which is new in each trial.
func prepareBuild(ctx context.Context, t *trial) error {
	return runAll(ctx, t.goBuildIn(t.corpusDir))
}

// goBuild names the packages that it compiles, so the check notices a cold build
// that found some cached, and a warm one that did not.
func goBuild(t *trial) command { return t.goBuildIn(t.view) }

func (b *benchmark) goBuildIn(repository string) command {
	return command{
		"env", "GOCACHE=" + filepath.Join(b.dir, "gocache"), "GOFLAGS=-buildvcs=false", "GOWORK=off", "GOPROXY=off", "CGO_ENABLED=0",
		"go", "-C", filepath.Join(repository, treeDir), "build", "-v", "./...",
	}
}
