package mcpserver

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const askForDir = "the user can add --allow-dir DIR to this MCP server's arguments"

// allowedDirs expands ~, since a client's configuration passes through no shell.
func allowedDirs(dirs []string) (allowed []string, err error) {
	for _, dir := range dirs {
		if dir == "" {
			return nil, errors.New("an --allow-dir is empty; write . for the current directory")
		}
		if dir, err = filepath.Abs(paths.Expand(dir)); err != nil {
			return nil, err
		}
		if _, err := os.Stat(dir); err != nil {
			slog.Warn("an --allow-dir cannot be lent yet", "error", err)
		}
		allowed = append(allowed, dir)
	}
	return allowed, nil
}

// A folder is a real path that lies within the bounds.
type folder struct {
	// top is the nearest root or allowed directory, and below leads down from it.
	top   string
	below []string
}

func (f folder) path() string { return filepath.Join(f.top, filepath.Join(f.below...)) }

func (c *call) locate(realPath string) (nearest folder, found bool) {
	for _, top := range slices.Concat(c.roots, c.dirs) {
		top, err := filepath.EvalSymlinks(top)
		if err != nil {
			continue
		}
		if rel, err := filepath.Rel(top, realPath); err == nil && filepath.IsLocal(rel) && len(top) > len(nearest.top) {
			nearest, found = folder{top: top}, true
			if rel != "." {
				nearest.below = strings.Split(rel, "/")
			}
		}
	}
	return nearest, found
}

// folder resolves a path of the model's. Its refusal does not tell whether something outside the bounds exists.
func (c *call) folder(path, cwd string) (folder, error) {
	tops := slices.Concat(c.roots, c.dirs)
	if len(tops) == 0 {
		return folder{}, refuse(askForDir, "no folder may be lent, since the client has named no roots")
	}
	if path = paths.Expand(path); !filepath.IsAbs(path) {
		path = filepath.Join(paths.Expand(cwd), path)
	}
	if !filepath.IsAbs(path) {
		if len(c.roots) != 1 && len(tops) != 1 {
			return folder{}, refuse("give an absolute path, or cwd", "%q could be in any of %q", path, tops)
		}
		path = filepath.Join(tops[0], path)
	}
	if realPath, err := filepath.EvalSymlinks(path); err == nil {
		if f, found := c.locate(realPath); found {
			return f, nil
		}
	}
	return folder{}, refuse("check the path; "+askForDir, "%q is not a folder within %q", path, tops)
}

func (c *call) reaches(lease protocol.Delegation) bool {
	return !slices.ContainsFunc(lease.Environment.Resources, func(resource protocol.Resource) bool {
		_, found := c.locate(resource.Source)
		return !found
	})
}

// lease is the only way from a model's id to a lease.
func (c *call) lease(ctx context.Context, id string) (protocol.Delegation, error) {
	if id = strings.TrimSpace(id); protocol.CheckID(id) == nil {
		lease, err := c.daemon.In(slices.Concat(c.roots, c.dirs)...).Get(ctx, id)
		if (err == nil && c.reaches(lease)) || (err != nil && protocol.CodeOf(err) != protocol.NotFound) {
			return lease, err
		}
	}
	return protocol.Delegation{}, protocol.Errorf(protocol.NotFound, "there is no delegation %.140q in the allowed folders", id).
		WithHint("give the delegation_id that delegate returned")
}
