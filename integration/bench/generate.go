package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const filesPerFolder = 20

// A layout gives the path of the ith generated file.
type layout func(i int) string

// pathInTree has ten folders to a folder. Its depth is the same at every size,
// so that reaching a file takes the same number of lookups.
func pathInTree(i int) string {
	n := i / filesPerFolder
	return fmt.Sprintf("d%d/d%d/d%d/d%d/file-%06d.txt", n/1000, n/100%10, n/10%10, n%10, i)
}

func pathInFolder(i int) string {
	return fmt.Sprintf("folder/file-%06d.txt", i)
}

// smallContent differs from file to file and from version to version. So does
// its length, between versions whose names differ in length.
func smallContent(i int, version string) string {
	return strings.Repeat(fmt.Sprintf("%s %d\n", version, i), 10+i%20)
}

// generate writes n small files, and returns how many entries that makes with their folders.
func generate(ctx context.Context, root string, n int, path layout, version string) (int, error) {
	folders := map[string]bool{".": true}
	for i := range n {
		if dir := filepath.Dir(path(i)); !folders[dir] {
			if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
				return 0, err
			}
			for ; !folders[dir]; dir = filepath.Dir(dir) {
				folders[dir] = true
			}
		}
		if err := os.WriteFile(filepath.Join(root, path(i)), []byte(smallContent(i, version)), 0o644); err != nil {
			return 0, err
		}
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
	}
	return n + len(folders) - 1, nil
}
