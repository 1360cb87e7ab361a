package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// A corpus is a tree of files, with the rows and links that are measured on it.
type corpus struct {
	name string
	// fill makes the folder tree, and says what it put there.
	fill  func(ctx context.Context, tree string) (string, error)
	rows  []row
	links []link
}

var usualLinks = []link{loopback, farLink}

var cryptoCorpus = corpus{"crypto", fillCrypto, slices.Concat(treeRows, fileRows), usualLinks}

var allCorpora = []corpus{
	cryptoCorpus,
	{"npm", fillNodeModules, treeRows, usualLinks},
	{"module", fillModule, buildRows, usualLinks},
	{"neighbours", fillNeighbours, singleRows, []link{thinLink}},
}

func (c corpus) String() string { return c.name }

func folderCorpus(folder string) corpus {
	fill := func(ctx context.Context, tree string) (string, error) { return folder, copyPlain(ctx, tree, folder) }
	return corpus{"folder", fill, treeRows, usualLinks}
}

func fillCrypto(ctx context.Context, tree string) (string, error) {
	root, version, err := locateGo(ctx)
	if err != nil {
		return "", err
	}
	return "src/crypto of " + version, copyPlain(ctx, tree, filepath.Join(root, "src", "crypto"))
}

func locateGo(ctx context.Context) (root, version string, err error) {
	said, err := command{"go", "env", "GOROOT", "GOVERSION"}.run(ctx)
	root, version, _ = strings.Cut(strings.TrimSpace(said), "\n")
	return root, version, err
}

// fillNodeModules takes the packages that npm itself comes with.
func fillNodeModules(ctx context.Context, tree string) (string, error) {
	root, rootErr := command{"npm", "root", "--global"}.run(ctx)
	version, err := command{"npm", "--version"}.run(ctx)
	if err = errors.Join(rootErr, err); err == nil {
		err = copyPlain(ctx, filepath.Join(tree, "node_modules"), filepath.Join(strings.TrimSpace(root), "npm", "node_modules"))
	}
	if err != nil {
		return "", fmt.Errorf("%w\ninstall Node.js with the npm that it comes with, or name a node_modules with -folder", err)
	}
	return "node_modules of npm " + strings.TrimSpace(version), nil
}
