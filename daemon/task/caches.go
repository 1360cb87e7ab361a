package task

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
	"github.com/awcp-mount/awcp-mount/daemon/task/internal/cache"
	"github.com/awcp-mount/awcp-mount/daemon/task/internal/sandbox"
	"github.com/awcp-mount/awcp-mount/daemon/task/internal/toolchain"
)

// A Cache is what tasks have kept for one project. Tasks that ran at the same time have one each.
type Cache = cache.Usage

// Caches lists those in a home, the latest first.
func Caches(home string) []Cache { return cache.List(cacheDir(home)) }

// ClearCaches removes those of a source, or all if that is empty. It returns the ones that stay, since tasks are using them.
func ClearCaches(home, source string) (busy []Cache, err error) {
	if source != "" {
		source = paths.Resolve(source)
	}
	return cache.Clear(cacheDir(home), source)
}

// addCaches puts each cache at its usual place in the task's home.
func (l *launch) addCaches(homeDir string) error {
	if len(l.at) == 0 {
		return nil
	}
	// A delegator that gives no key cannot be told from another, so its task's caches end with it.
	dir, key := filepath.Join(l.policy.Staging, "caches"), l.task.CacheKey
	if key != "" {
		dir = cacheDir(l.config.Home)
	}
	set, err := cache.Claim(paths.Resolve(dir), key, l.first().Source)
	if err != nil {
		return err
	}
	l.endings = append(l.endings, func() { warn(set.Release(l.terms.maxCache)) })
	for _, c := range l.machine.Caches {
		err = cmp.Or(err, l.addCache(set, c, homeDir))
	}
	return err
}

func (l *launch) addCache(set *cache.Set, c toolchain.Cache, homeDir string) error {
	place := sandbox.Place{Use: sandbox.Kept, Path: filepath.Join(l.home, c.At)}
	place.Dir, place.Work = set.Folder(c.Name)
	link := func(to string) error {
		return cmp.Or(os.MkdirAll(filepath.Dir(filepath.Join(homeDir, c.At)), 0o700), os.Symlink(to, filepath.Join(homeDir, c.At)))
	}
	// The user may have made their own writable, to have it used.
	if paths.Within(place.Path, l.resolvedWritable()...) {
		return nil
	} else if paths.Within(c.Own, l.resolvedWritable()...) {
		return link(c.Own)
	}
	if err := os.MkdirAll(place.Dir, 0o700); err != nil {
		return err
	}
	var err error
	if l.terms.kind != sandbox.Namespaces {
		err = link(place.Dir)
	} else if place.Seed = c.Own; c.Own != "" {
		err = os.MkdirAll(place.Work, 0o700)
	}
	l.policy.Places = append(l.policy.Places, place)
	if place.Seed != "" && c.Without != "" {
		cover := sandbox.Place{Use: sandbox.Kept, Path: filepath.Join(place.Path, c.Without)}
		cover.Dir, _ = set.Folder(c.Name + "-" + filepath.Base(c.Without))
		l.policy.Places, err = append(l.policy.Places, cover), cmp.Or(err, os.MkdirAll(cover.Dir, 0o700))
	}
	return err
}
