package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/zipfile"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
)

const maxMismatches = 5

// A survey is a comparison of the directory with one side of the plan.
type survey struct {
	seen       map[*item]witness.File
	mismatches []string
}

func (s *survey) note(path, problem string) {
	s.mismatches = append(s.mismatches, fmt.Sprintf("%q %s", path, problem))
}

func (s *survey) String() string {
	if more := len(s.mismatches) - maxMismatches; more > 0 {
		return fmt.Sprintf("%s, and %d more", strings.Join(s.mismatches[:maxMismatches], ", "), more)
	}
	return strings.Join(s.mismatches, ", ")
}

func before(it *item) *file { return it.before }

func after(it *item) *file { return it.after }

func (r *replay) survey(ctx context.Context, side func(*item) *file) (*survey, error) {
	s := &survey{seen: map[*item]witness.File{}}
	for _, it := range r.items {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		if it.path == "." || s.seen[it.parent].Mode.IsDir() {
			found, err := r.enter(it)
			if err != nil {
				return nil, err
			}
			s.seen[it] = found
		}
		problem, err := r.compare(ctx, it.path, s.seen[it], side(it))
		if err != nil {
			return nil, err
		}
		if problem != "" {
			s.note(it.path, problem)
		}
	}
	return s, nil
}

// compare says how what was found differs from what is wanted, if it does.
func (r *replay) compare(ctx context.Context, path string, found witness.File, want *file) (string, error) {
	const differs = "has other content"
	switch {
	case want == nil && found.Exists():
		return "is in the way", nil
	case want == nil:
		return "", nil
	case !found.Exists():
		return "is missing", nil
	case found.Mode.Type() != want.Mode.Type():
		return "is another type of file", nil
	case found.Mode.Type() == fs.ModeSymlink:
		if target, err := r.dir.Readlink(path); err != nil || target != want.Target {
			return "points elsewhere", err
		}
	case want.regular() && found.Size != want.Size:
		return differs, nil
	case want.regular():
		if got, err := r.hash(ctx, path); err != nil || got != want.Sum {
			return differs, err
		}
	}
	return "", nil
}

func (r *replay) hash(ctx context.Context, path string) (sum, error) {
	var content interface {
		io.ReaderAt
		io.Closer
	}
	content, err := r.dir.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		content, err = r.dir.Edit(path) // which opens it whatever its mode
	}
	if err != nil {
		return sum{}, err
	}
	defer content.Close()
	s, _, err := digest(zipfile.Interruptible(ctx, io.NewSectionReader(content, 0, math.MaxInt64)))
	return s, err
}

// checkStart refuses a directory that is not as the steps found it.
func (r *replay) checkStart(ctx context.Context) (*survey, error) {
	s, err := r.survey(ctx, before)
	if err != nil {
		return nil, err
	}
	for _, it := range r.items {
		if it.before.isDir() && !it.stays() && s.seen[it].Mode.IsDir() {
			if err := r.noteStrangers(s, it.path); err != nil {
				return nil, err
			}
		}
	}
	if len(s.mismatches) == 0 {
		return s, nil
	}
	if end, err := r.survey(ctx, after); err == nil && len(end.mismatches) == 0 {
		return nil, errors.New("the directory already matches the result of the replay")
	}
	return nil, fmt.Errorf("the directory is not the tree that the lease began with: %v; replay on a copy of that tree", s)
}

func (r *replay) noteStrangers(s *survey, doomed string) error {
	dir, err := r.dir.Open(doomed)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if stranger := path.Join(doomed, name); r.byPath[stranger] == nil {
			s.note(stranger, "is in a directory that would be removed")
		}
	}
	return err
}

// checkStill refuses to destroy a file that has been changed since it was read.
func (r *replay) checkStill(s *survey) error {
	for _, it := range r.items {
		if it.before == nil || it.before.isDir() {
			continue
		}
		now, err := r.dir.Look(it.path)
		if err != nil {
			return err
		}
		if was := s.seen[it]; now.Key != was.Key || now.Size != was.Size || now.Mtime != was.Mtime {
			return fmt.Errorf("%q was changed during the replay; stop what is writing there", it.path)
		}
	}
	return nil
}

func (r *replay) checkEnd(ctx context.Context) error {
	s, err := r.survey(ctx, after)
	if err == nil && len(s.mismatches) > 0 {
		return fmt.Errorf("the result is not as the bundle says: %v", s)
	}
	return err
}
