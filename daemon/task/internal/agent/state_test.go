package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// furnished returns all that a task gets of a user who has one file, and where the agent's keys would go.
func furnished(t *testing.T, agent, file, content string) (copied, api string) {
	t.Helper()
	home, state := t.TempDir(), filepath.Join(t.TempDir(), "state")
	for _, variable := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"} {
		t.Setenv(variable, "")
	}
	t.Setenv("HOME", home)
	_ = os.MkdirAll(filepath.Dir(filepath.Join(home, file)), 0o700)
	_ = os.WriteFile(filepath.Join(home, file), []byte(content), 0o600)
	p, err := Load(home, agent)
	if err != nil {
		t.Fatal(err)
	}
	keys := p.API.NewKeys()
	f, err := p.ReadState(keys, nil)
	if err == nil {
		err = f.Write(state, func(text string) string { return text })
	}
	if err != nil || len(f.files) != 1 {
		t.Fatalf("%s: %+v, %v", file, f, err)
	}
	text, _ := os.ReadFile(filepath.Join(state, f.files[0].name))
	return string(text), keys.URL
}

func TestSettingsGoWithoutServersAndOtherProjects(t *testing.T) {
	for _, c := range []struct{ agent, file, content string }{
		{"claude", ".claude.json", `{"model": "kept", "mcpServers": {"a": {"env": {"TOKEN": "secret"}}}, "projects": {"/secret": {}}}`},
		{"codex", ".codex/config.toml", "\ufeffmodel = 'kept'\r\n[mcp_servers.a.env]\r\nTOKEN = 'secret'\r\n"},
		{"codex", ".codex/fast.config.toml", "model = 'kept' # secret\nmcp_servers.a = {token = 'secret'}"},
		{"gemini", ".gemini/settings.json", "\ufeff{\"model\": \"kept\", /* secret */\r\n\"mcpServers\": {\"a\": \"secret\"}} // secret"},
	} {
		if got, _ := furnished(t, c.agent, c.file, c.content); !strings.Contains(got, "kept") || strings.Contains(got, "secret") {
			t.Errorf("%s becomes %s", c.file, got)
		}
	}
}

// A login is carried back from a task, so it could lead the next task's key astray.
func TestALoginCannotMoveTheAPI(t *testing.T) {
	const content = `{"ANTHROPIC_BASE_URL": "https://elsewhere.test"}`
	for file, moves := range map[string]bool{".claude/settings.json": true, ".claude/.credentials.json": false} {
		if _, api := furnished(t, "claude", file, content); (api == "https://elsewhere.test") != moves {
			t.Errorf("with %s, the API is at %s", file, api)
		}
	}
}
