package grant

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const gitLimit = 20 * time.Second

// git runs a command that only reads.
func git(dir string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitLimit)
	defer cancel()
	// An earlier task may have written this repository's config, and these commands run nothing else that it names.
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"-C", dir, "-c", "safe.directory=*", "-c", "core.fsmonitor=false"}, args)...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_") && !strings.HasPrefix(entry, "GIT_CONFIG_")
	}), "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=")
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = fmt.Errorf("%w: %.200q", err, bytes.TrimSpace(exit.Stderr))
	}
	if err != nil {
		return "", err
	}
	return string(output), nil
}

// An index is what git tracks under a directory, as ls-files prints it.
type index string

// An indexEntry is a file, a submodule, or a directory that a sparse checkout leaves out.
type indexEntry struct {
	name, blob string
	isDir      bool
}

func readIndex(dir string) (index, error) {
	const badUsage = 129
	text, err := git(dir, "ls-files", "--stage", "-z", "--sparse")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == badUsage { // --sparse came with git 2.35
		text, err = git(dir, "ls-files", "--stage", "-z")
	}
	return index(text), err
}

func (x index) all(yield func(indexEntry) bool) {
	const submodule, sparseDir = "160000", "040000"
	for line := range strings.SplitSeq(string(x), "\x00") {
		details, name, _ := strings.Cut(line, "\t")
		mode, details, _ := strings.Cut(details, " ")
		blob, _, _ := strings.Cut(details, " ")
		if name != "" && !yield(indexEntry{name, blob, mode == submodule || mode == sparseDir}) {
			return
		}
	}
}
