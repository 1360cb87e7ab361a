package workspace

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"unicode/utf8"
)

// A sample is of up to sampleFiles, found in up to sampleDirs, by their first sampleBytes.
const (
	sampleFiles = 16
	sampleDirs  = 8
	sampleNames = 256 // of one directory
	sampleBytes = 16 << 10
)

// marks are what a source is known by, beside its inode.
type marks struct {
	Birth int64 `json:"birth,omitempty"`
	// Project names the base that its forks share.
	Project string `json:"project"`
	// Sample has the fingerprints of a few of its files at the start, by path. They tell a copy of it from another project.
	Sample map[string]string `json:"sample,omitempty"`
}

func marksOf(found source) marks {
	m := marks{Birth: found.birth, Project: fmt.Sprintf("%.16x", sha256.Sum256([]byte(found.path))), Sample: map[string]string{}}
	for i, dirs := 0, []string{"."}; i < min(len(dirs), sampleDirs); i++ {
		dir, err := os.OpenFile(filepath.Join(found.path, dirs[i]), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		entries, _ := dir.ReadDir(sampleNames)
		_ = dir.Close()
		for _, entry := range entries {
			switch rel := path.Join(dirs[i], entry.Name()); {
			case len(m.Sample) == sampleFiles:
				return m
			case !utf8.ValidString(rel) || commonplace(entry.Name()):
			case entry.IsDir():
				dirs = append(dirs, rel)
			case entry.Type().IsRegular():
				if mark := fingerprint(filepath.Join(found.path, rel)); mark != "" {
					m.Sample[rel] = mark
				}
			}
		}
	}
	return m
}

// commonplace reports whether a name holds much the same in any project.
func commonplace(name string) bool { return name == ".git" || name == "node_modules" }

// fingerprint is empty for a file that is, or that cannot be read.
func fingerprint(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, sampleBytes))
	return fmt.Sprintf("%.8x", sha256.Sum256(start))
}
