package sshca_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/sshca"
)

func TestANewKeyStaysOutOfTheTemporaryFolder(t *testing.T) {
	home, shared, then := t.TempDir(), t.TempDir(), time.Unix(1e9, 0)
	t.Setenv("TMPDIR", shared)
	if err := os.Chtimes(shared, then, then); err != nil {
		t.Fatal(err)
	}
	if _, err := sshca.Open(filepath.Join(home, "ca")); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(shared); err != nil || !info.ModTime().Equal(then) {
		t.Errorf("something was made in it (%v)", err)
	}
}
