package rules_test

import (
	"testing"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/rules"
)

func TestFoldersCoverOnlyDirectoriesOutsideGit(t *testing.T) {
	folders, err := rules.CompileFolders([]string{"build", "!/src/build"})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		path        string
		isDir, want bool
	}{
		{".", true, false}, {"build", true, true}, {"build", false, false}, {"a/BUILD", true, true}, {"a/build/out", false, true},
		{"src/build", true, false}, {"src/build/gen.go", false, false},
		{".git/refs/heads/build", true, false}, {"a/.git/refs/heads/build/fix", false, false}, {"build/clone/.git/HEAD", false, true},
	} {
		if got := folders.Match(c.path, c.isDir); got != c.want {
			t.Errorf("%+v gives %v", c, got)
		}
	}
}
