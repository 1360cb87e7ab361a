package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func homeWith(t *testing.T, file, content string) string {
	t.Helper()
	home := t.TempDir()
	if err := os.Mkdir(filepath.Join(home, "agents"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(home, "agents", file), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return home
}

func TestAFileReplacesWholeFields(t *testing.T) {
	p, err := Load(homeWith(t, "Codex.JSON", "\ufeff{\r\n\"task\": {\"command\": [\"sh\"]}\r\n}\r\n"), "CODEX")
	if err != nil {
		t.Fatal(err)
	}
	argv, err := p.Argv(Launch{Extra: []string{"-e"}}), p.Check(false)
	if err != nil || !slices.Equal(argv, []string{"sh", "-e"}) || p.Card.Name != "Codex" {
		t.Errorf("%q, %v, %+v", argv, err, p.Card)
	}
}

func TestAFieldReplacesInAnyCase(t *testing.T) {
	p, err := Load(homeWith(t, "claude", `{"Task": {"Command": ["sh"]}, "STATE": {}}`), "claude")
	if err != nil || !slices.Equal(p.Task.Command, []string{"sh"}) || len(p.State.Logins) > 0 {
		t.Errorf("%+v, %v", p, err)
	}
}

func TestBadPresetsAreExplained(t *testing.T) {
	for _, c := range []struct{ file, content, name, want string }{
		{"mine", "{}", "../agents/mine", "claude, codex, gemini, mine"},
		{"mine", "{}", "mine", "task.command is missing"},
		{"claude", "", "claude", "line 1 of claude"},
		{"claude", "{\n\"install\": 'x'}", "claude", "line 2 of claude"},
		{"claude", "[]", "claude", "not a JSON object"},
		{"claude", `{"tsak": {}}`, "claude", `unknown field "tsak"`},
		{"claude", `{"task": {"command": "x"}}`, "claude", "task.command cannot be a JSON string"},
		{"claude", `{"output": []}`, "claude", `"done"`},
		{"claude", `{"writable": ["here"]}`, "claude", "writable"},
		{"claude", `{"state": {"variable": "V", "usual": "/v", "settings": ["../x"]}}`, "claude", "not inside"},
	} {
		if _, err := Load(homeWith(t, c.file, c.content), c.name); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: %v, want %q", c.content, err, c.want)
		}
	}
}
