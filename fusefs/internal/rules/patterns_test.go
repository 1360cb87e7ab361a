package rules_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/rules"
)

func TestPatternsAgreeWithGit(t *testing.T) {
	dir := t.TempDir()
	files := []string{"a.log", "keep.log", "src/a.log", "src/build", "build/out", "docs/a.md", "docs/x/y/b.md", "x/docs/c.md", "{a}", "#b", "a b", "ab"}
	paths := slices.Concat(files, []string{"src", "build", "docs", "docs/x", "x/docs"})
	for _, file := range files {
		if path := filepath.Join(dir, file); os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o644) != nil {
			t.Fatal("cannot make", file)
		}
	}
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", dir, "-c", "core.excludesFile=/dev/null"}, args...)...)
		output, _ := cmd.Output()
		return string(output)
	}
	if git("init") == "" {
		t.Fatal("this test needs git")
	}
	for _, texts := range [][]string{
		{"*.log"}, {"*.log", "!keep.log"}, {"/a.log"}, {"build"}, {"build/"}, {"docs/*.md"}, {"docs/**"}, {"**/docs"}, {"docs/**/b.md"},
		{"docs", "!docs/a.md"}, {"docs/*", "!docs/a.md"}, {"{a}"}, {`\#b`}, {"a b"}, {"a?"}, {"[!a]*"}, {"*"}, {"src/*"}, {"d**s"},
	} {
		patterns, err := rules.Compile(texts)
		if err != nil || os.WriteFile(filepath.Join(dir, ".git/info/exclude"), []byte(strings.Join(texts, "\n")), 0o644) != nil {
			t.Fatal(texts, err)
		}
		ignored := strings.Split(git(append([]string{"check-ignore"}, paths...)...), "\n")
		for _, path := range paths {
			if got := patterns.Match(path, !slices.Contains(files, path)); got != slices.Contains(ignored, path) {
				t.Errorf("%q on %q gives %v, unlike git", texts, path, got)
			}
		}
	}
}

func TestNoSpellingEscapesAPattern(t *testing.T) {
	patterns, _ := rules.Compile([]string{"/Caf\u00e9/", " ./Keys "})
	for _, path := range []string{"café/x", "CAFÉ/x", "cafe\u0301/x", "KEYS", "\u212aeys"} {
		if !patterns.Match(path, false) {
			t.Errorf("%q escapes", path)
		}
	}
	for _, text := range []string{"", "/", "../x", "a//b", "[a", strings.Repeat("a", 2000)} {
		if _, err := rules.Compile([]string{text}); err == nil {
			t.Errorf("%.20q is taken", text)
		}
	}
}

func TestSecrets(t *testing.T) {
	for want, paths := range map[bool][]string{
		true: {".env", "a/.ENV.local", "x.pem", "id_rsa", "id_ed25519.pub", "credentials.json", "service-account-1.json", ".npmrc",
			".netrc", ".git-credentials", "home/.AWS/credentials", ".aws/credentials", ".dev.vars", "prod.env", "infra/terraform.tfstate"},
		false: {".envrc", "env", "monkey", "id_rsa_notes", "node_modules/a/ca.pem", ".git/refs/heads/x.key", "service-account.md",
			"credentials", "my.aws/credentials", ".aws/deeper/credentials", ".netrc.go", "x.environment"},
	} {
		for _, path := range paths {
			if rules.Secret(path) != want {
				t.Errorf("%q: want %v", path, want)
			}
		}
	}
}
