//go:build linux

package sandbox

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestAgentsExecute(t *testing.T) {
	for name := range harness.AgentOutputs {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorld(t)
			url := w.Launch(w.WithAgent(name, "executor", "--listen", "127.0.0.1:0", "--", "--extra")).Says(`listening at (\S+)`)
			p := w.Delegate(url, `for last; do :; done; echo "$last" > made; echo noise`)
			if summary := p.Succeeds(); summary != "Built.\n" {
				t.Errorf("summary %q", summary)
			}
			p.Says(`awcp-mount: .*make\n`)
			p.Says("noise")
			harness.Must(t, harness.Holds(w.Path("src", "made"), "--extra\n")())
			w.Delegate(url, "exit 0").Fails("without its final event")
		})
	}
}

func TestRunGivesAnAgentOneTask(t *testing.T) {
	w := harness.NewWorld(t)
	piped := w.WithAgent("codex", "run", w.Src)
	piped.Stdin = strings.NewReader("touch made")
	if summary := w.Launch(piped).Succeeds(); summary != "Built.\n" || w.Status("last").Result.Summary != "Built." {
		t.Errorf("summary %q", summary)
	}
	harness.Must(t, harness.Exists(w.Path("src", "made"))())
	w.Launch(w.WithAgent("codex", "run", w.Src, "--prompt", `echo '{"type":"turn.failed","error":{"message":"quota"}}'; exit 0`)).Fails("codex failed: quota")
	w.Ends(protocol.StateError, protocol.TaskFailed)
	w.Launch(w.WithAgent("codex", "run", w.Src)).Fails("the prompt is empty")
}

func TestRunOutlastsTheReaderOfItsOutput(t *testing.T) {
	w := harness.NewWorld(t)
	reader, pipe, err := os.Pipe()
	harness.Must(t, err)
	defer pipe.Close()
	harness.Must(t, reader.Close())
	cmd := w.WithAgent("codex", "run", w.Src, "--prompt", "echo stray; seq 100000 > made")
	cmd.Stdout, cmd.Stderr = pipe, pipe
	w.Launch(cmd).Succeeds()
	w.Prints(w.Src, "tail -n 1 made", "100000")
}

func TestRunStartsAnAgentOfTheUsersOnTheTerminal(t *testing.T) {
	w := harness.NewWorld(t)
	state := w.Path("state", "mine")
	harness.Put(t, filepath.Join(w.Mkdir("home/agents"), "Mine"), `{
		"task": {"command": ["false"]}, "output": [{"done": true}], "writable": ["`+state+`"],
		"interactive": {"command": ["sh", "-c", "test -t 0 && mkdir -p `+state+`/session"]}
	}`)
	p, _ := w.OnTerminal("run", "--agent", "mine", w.Src)
	p.Succeeds()
	harness.Must(t, harness.Exists(filepath.Join(state, "session"))())
}

func TestAnAgentKeepsItsLoginAndNoSettings(t *testing.T) {
	w := harness.NewWorld(t)
	const old = `{"old":true}`
	w.Mkdir("user/.claude/skills")
	for _, name := range []string{".claude.json", ".claude/settings.json", ".claude/.credentials.json", ".claude/skills/a"} {
		harness.Put(t, w.Path("user", name), old)
	}
	w.Launch(w.WithAgent("claude", "run", w.Src, "--prompt", `echo "$*" | grep -q Bash; cd "$CLAUDE_CONFIG_DIR"; `+
		`grep -q old .claude.json; grep -q old skills/a; echo new > t; mv t .claude.json; echo new > settings.json; echo {} > t; mv t .credentials.json; `+
		`for f in skills/a ~/.claude/settings.json ~/.claude.json; do (echo new > $f) || :; done`)).Succeeds()
	for name, want := range map[string]string{".claude.json": old, ".claude/settings.json": old, ".claude/skills/a": old, ".claude/.credentials.json": "{}\n"} {
		harness.Must(t, harness.Holds(w.Path("user", name), want)())
	}
	// The owner's later login wins, and a link brings nothing in from outside.
	login := w.Path("user", ".claude", ".credentials.json")
	harness.Put(t, w.Path("home", "secret"), `"secret"`)
	w.Launch(w.WithAgent("claude", "run", w.Src, "--prompt", `ln -sf `+w.Path("home", "secret")+` "$CLAUDE_CONFIG_DIR/.credentials.json"`)).Succeeds()
	harness.Must(t, harness.Holds(login, "{}\n")())
	p := w.Launch(w.WithAgent("claude", "run", w.Src, "--prompt", `echo waiting; until test -e go; do sleep 0.05; done; echo 1 > "$CLAUDE_CONFIG_DIR/.credentials.json"`))
	p.Says("waiting")
	harness.Put(t, login, "2")
	harness.Put(t, w.Path("src", "go"), "")
	p.Succeeds()
	harness.Must(t, harness.Holds(login, "2")())
	w.Launch(w.WithAgent("claude", "run", w.Src, "--no-sandbox", "--prompt", `case "$*" in *Bash*) exit 1; esac`)).Succeeds()
}

func TestAMissingAgentIsReportedAtStart(t *testing.T) {
	w := harness.NewBareWorld(t)
	cmd := w.Command(w.Binary, "executor", "--agent", "gemini", "--listen", "127.0.0.1:0")
	cmd.Env = append(cmd.Env, "PATH="+w.Mkdir("bin"))
	w.Launch(cmd).Fails("npm install -g @google/gemini-cli")
	cmd = w.Command(w.Binary, "run", "--agent", "gemini", "--prompt", "x", w.Src)
	cmd.Env = append(cmd.Env, "PATH="+w.Path("bin"))
	if p := w.Launch(cmd); p.Wait() != 127 {
		t.Errorf("exit status %d: %v", p.Wait(), p)
	}
}

func TestTheAgentCardNeedsNoToken(t *testing.T) {
	w := harness.NewBareWorld(t)
	url := w.Launch(w.WithAgent("codex", "executor", "--listen", "127.0.0.1:0", "--name", "Reviewer", "--skill", "go=Finds bugs, fast", "--skill", "docs")).Says(`listening at (\S+)`)
	response, err := http.Get(strings.TrimSuffix(url, "/awcp") + "/.well-known/agent-card.json")
	harness.Must(t, err)
	defer response.Body.Close()
	var card a2a.AgentCard
	decoder := json.NewDecoder(response.Body)
	decoder.DisallowUnknownFields()
	harness.Must(t, decoder.Decode(&card))
	if card.Name != "Reviewer" || !strings.Contains(card.Description, "OpenAI") || card.Version == "" ||
		len(card.DefaultInputModes) == 0 || len(card.DefaultOutputModes) == 0 ||
		len(card.SupportedInterfaces) != 1 || card.SupportedInterfaces[0].URL != url ||
		len(card.Skills) != 2 || card.Skills[0].Description != "Finds bugs, fast" || card.Skills[0].ID == card.Skills[1].ID || len(card.Skills[1].Tags) == 0 {
		t.Errorf("the card is %+v", card)
	}
	status, err := http.Get(url + "/status")
	harness.Must(t, err)
	defer status.Body.Close()
	if status.StatusCode != http.StatusUnauthorized {
		t.Errorf("another route answers %s", status.Status)
	}
}

func TestAgentsAreToldOfOtherResourcesAndGetTheirProfiles(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.Path("user/.codex/fast.config.toml"), `model = "profile"`)
	for name, flag := range map[string]string{"claude": "--add-dir=", "codex": "--add-dir=", "gemini": "--include-directories="} {
		script := `printf '%s\n' "$@" | grep -qx -e ` + flag + w.Path("docs") + `; grep -q 'Also lent (ro): ` + w.Path("docs") + `'`
		if name == "codex" {
			script += "; grep -q profile $CODEX_HOME/fast.config.toml"
		}
		w.Launch(w.WithAgent(name, "run", w.Src, "docs="+w.Mkdir("docs")+":ro", "--prompt", script)).Succeeds()
	}
}
