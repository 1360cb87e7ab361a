//go:build linux

package mount

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

func TestSourceChangesShowInAWarmMount(t *testing.T) {
	harness.DetectRaces(t)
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
			w := harness.NewWorld(t)
			harness.Put(t, w.At("dir/one"), "one")
			harness.Put(t, w.At("dir/sub/two"), "two")
			harness.Put(t, w.At("large"), strings.Repeat("large", 200_000))
			harness.Must(t, os.Symlink("dir/one", w.At("link")))
			s := w.ShareAndMount(harness.Sharing{})
			harness.Must(t, harness.SameTrees(s.Src, s.Mnt))
			harness.Must(t, harness.Absent(s.In("dir/missing"))())
			before, err := harness.DescribeTree(s.Src)
			harness.Must(t, err)

			w.Sh(w.Src, script)
			harness.Within(t, harness.Promptly, func() error { return harness.SameTrees(s.Src, s.Mnt) })
			// A listing can be right while the kernel still answers for a name that has gone.
			for name := range before {
				if harness.Exists(w.At(name))() != nil {
					harness.Within(t, harness.Promptly, harness.Absent(s.In(name)))
				}
			}
		})
	}
}

// A strict mount's lookup brings the news itself, so the invalidation always comes after it.
func TestNewsOfANameSparesThoseWhoFoundItFirst(t *testing.T) {
	harness.DetectRaces(t)
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	harness.Must(t, err)
	var major, minor int
	if _, err := fmt.Sscanf(string(release), "%d.%d", &major, &minor); err != nil || major*1000+minor < 6002 {
		testenv.Skip(t, "it takes Linux 6.2")
	}
	s := harness.NewWorld(t).ShareAndMount(harness.Strictly)
	s.Converges()
	for i := range 50 {
		name := fmt.Sprint("new", i)
		harness.Must(t, os.Mkdir(s.At(name), 0o755))
		dir, err := os.Open(s.In(name))
		harness.Must(t, err)
		// Where this says "(deleted)", getcwd fails.
		for range 300 {
			if path, err := os.Readlink(fmt.Sprint("/proc/self/fd/", dir.Fd())); path != s.In(name) {
				t.Errorf("the open directory is at %q: %v", path, err)
				break
			}
		}
		harness.Must(t, dir.Close())
	}
	s.Mount.Stop()
}
