package taskdir_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/taskdir"
)

func TestManifestFollowsNoLink(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, outside := t.TempDir(), t.TempDir()
	must(os.Symlink(outside, taskdir.Own(root))) // as an archive could
	manifest, err := taskdir.Open(root, taskdir.Terms{}, taskdir.Host{})
	must(err)
	defer manifest.Close()

	must(os.Remove(taskdir.ManifestPath(root)))
	must(os.Symlink(filepath.Join(outside, "file"), taskdir.ManifestPath(root)))
	manifest.Renew(time.Now())
	_, err = os.Stat(taskdir.ManifestPath(root))
	must(err)

	must(os.Rename(taskdir.Own(root), filepath.Join(root, "moved")))
	must(os.Symlink(outside, taskdir.Own(root)))
	manifest.Renew(time.Now())
	if entries, err := os.ReadDir(outside); err != nil || len(entries) > 0 {
		t.Errorf("outside the task's folder: %v, %v", entries, err)
	}
}
