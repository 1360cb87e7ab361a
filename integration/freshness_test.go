//go:build linux

package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/internal/testenv"
)

// promptly is far above the promised delay, and below the sweep that would hide a missed event.
const promptly = 5 * time.Second

func TestSourceChangesShowInAWarmMount(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"edit of the same size":    "printf ONE > dir/one",
		"edit that keeps mtime":    "touch -r dir/one ../stamp; printf ONE > dir/one; touch -r ../stamp dir/one",
		"edit of a large file":     "printf X | dd of=large bs=1 seek=700000 conv=notrunc status=none",
		"append":                   "printf more >> dir/one",
		"truncation":               "truncate -s 1000 large",
		"save by rename":           "printf saved > dir/.new; mv dir/.new dir/one",
		"create":                   "printf new > dir/missing",
		"create of a tree":         "mkdir -p new/a/b; printf deep > new/a/b/file",
		"delete":                   "rm dir/one",
		"delete of a tree":         "rm -r dir",
		"directory rename":         "mv dir moved",
		"rename, then edit inside": "mv dir moved; sleep 0.3; printf TWO > moved/sub/two",
		"directories swapped":      "mv dir/sub tmp; mv dir tmp/dir; mv tmp dir",
		"file becomes directory":   "rm dir/one; mkdir dir/one; printf x > dir/one/x",
		"chmod":                    "chmod 700 dir/one dir/sub",
		"symlink retargeted":       "ln -sfn large link",
		"hard link":                "ln dir/one also; printf ONE > also",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			put(t, w.at("dir/one"), "one")
			put(t, w.at("dir/sub/two"), "two")
			put(t, w.at("large"), strings.Repeat("large", 200_000))
			must(t, os.Symlink("dir/one", w.at("link")))
			s := w.shareAndMount(sharing{})
			must(t, sameTrees(s.src, s.mnt))
			must(t, absent(s.in("dir/missing"))())
			before, err := describeTree(s.src)
			must(t, err)

			w.sh(w.src, script)
			within(t, promptly, func() error { return sameTrees(s.src, s.mnt) })
			// A listing can be right while the kernel still answers for a name that has gone.
			for name := range before {
				if exists(w.at(name))() != nil {
					within(t, promptly, absent(s.in(name)))
				}
			}
		})
	}
}

// A strict mount's lookup brings the news itself, so the invalidation always comes after it.
func TestNewsOfANameSparesThoseWhoFoundItFirst(t *testing.T) {
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	must(t, err)
	var major, minor int
	if _, err := fmt.Sscanf(string(release), "%d.%d", &major, &minor); err != nil || major*1000+minor < 6002 {
		testenv.Skip(t, "it takes Linux 6.2")
	}
	s := newWorld(t).shareAndMount(strictly)
	s.converges()
	for i := range 50 {
		name := fmt.Sprint("new", i)
		must(t, os.Mkdir(s.at(name), 0o755))
		dir, err := os.Open(s.in(name))
		must(t, err)
		// Where this says "(deleted)", getcwd fails.
		for range 300 {
			if path, err := os.Readlink(fmt.Sprint("/proc/self/fd/", dir.Fd())); path != s.in(name) {
				t.Errorf("the open directory is at %q: %v", path, err)
				break
			}
		}
		must(t, dir.Close())
	}
	s.mount.stop()
}
