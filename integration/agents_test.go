//go:build linux

package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/awcp-mount/awcp-mount/internal/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// agentOutputs have each agent run "make" and say "Built.".
var agentOutputs = map[string]string{
	"claude": `{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash","input":{"command":"make"}}]}}
{"type":"result","subtype":"success","is_error":false,"result":"Built."}`,
	"codex": `{"type":"item.started","item":{"type":"command_execution","command":"make"}}
{"type":"item.completed","item":{"type":"agent_message","text":"Built."}}
{"type":"turn.completed"}`,
	"gemini": `{"type":"tool_use","tool_name":"run_shell_command","parameters":{"command":"make"}}
{"type":"message","role":"assistant","content":"Built.","delta":true}
{"type":"result","status":"success"}`,
}

// withAgent prepares the product, for a user of the world's own. The fake agent runs its prompt's first line as a script.
func (w *world) withAgent(name string, args ...string) *exec.Cmd {
	w.t.Helper()
	script := "#!/bin/sh -e\nread -r line\neval \"$line\"\necho '" + agentOutputs[name] + "'\n"
	// A shell writes it: a descriptor of this process could reach another test's child, and make the file busy.
	write := w.command("sh", "-c", `printf %s "$1" > "$0" && chmod +x "$0"`, filepath.Join(w.mkdir("bin"), name), script)
	w.launch(write).succeeds()
	cmd := w.command(w.binary, append([]string{args[0], "--agent", name}, args[1:]...)...)
	cmd.Env = append(cmd.Env, "PATH="+w.path("bin")+":"+os.Getenv("PATH"), "HOME="+w.mkdir("user"), "CLAUDE_CONFIG_DIR=", "CODEX_HOME=", "GEMINI_CLI_HOME=")
	return cmd
}

func TestAgentsExecute(t *testing.T) {
	for name := range agentOutputs {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			url := w.launch(w.withAgent(name, "executor", "--listen", "127.0.0.1:0", "--", "--extra")).says(`listening at (\S+)`)
			p := w.delegate(url, `for last; do :; done; echo "$last" > made; echo noise`)
			if summary := p.succeeds(); summary != "Built.\n" {
				t.Errorf("summary %q", summary)
			}
			p.says(`awcp-mount: .*make\n`)
			p.says("noise")
			must(t, holds(w.path("src", "made"), "--extra\n")())
			w.delegate(url, "exit 0").fails("without its final event")
		})
	}
}

func TestRunGivesAnAgentOneTask(t *testing.T) {
	w := newWorld(t)
	piped := w.withAgent("codex", "run", w.src)
	piped.Stdin = strings.NewReader("touch made")
	if summary := w.launch(piped).succeeds(); summary != "Built.\n" || w.status("last").Result.Summary != "Built." {
		t.Errorf("summary %q", summary)
	}
	must(t, exists(w.path("src", "made"))())
	w.launch(w.withAgent("codex", "run", w.src, "--prompt", `echo '{"type":"turn.failed","error":{"message":"quota"}}'; exit 0`)).fails("codex failed: quota")
	w.ends(protocol.StateError, protocol.TaskFailed)
	w.launch(w.withAgent("codex", "run", w.src)).fails("the prompt is empty")
}

func TestRunOutlastsTheReaderOfItsOutput(t *testing.T) {
	w := newWorld(t)
	reader, pipe, err := os.Pipe()
	must(t, err)
	defer pipe.Close()
	must(t, reader.Close())
	cmd := w.withAgent("codex", "run", w.src, "--prompt", "echo stray; seq 100000 > made")
	cmd.Stdout, cmd.Stderr = pipe, pipe
	w.launch(cmd).succeeds()
	w.prints(w.src, "tail -n 1 made", "100000")
}

func TestRunStartsAnAgentOfTheUsersOnTheTerminal(t *testing.T) {
	w := newWorld(t)
	state := w.path("state", "mine")
	put(t, filepath.Join(w.mkdir("home/agents"), "Mine"), `{
		"task": {"command": ["false"]}, "output": [{"done": true}], "writable": ["`+state+`"],
		"interactive": {"command": ["sh", "-c", "test -t 0 && mkdir -p `+state+`/session"]}
	}`)
	p, _ := w.onTerminal("run", "--agent", "mine", w.src)
	p.succeeds()
	must(t, exists(filepath.Join(state, "session"))())
}

func TestAnAgentKeepsItsLoginAndNoSettings(t *testing.T) {
	w := newWorld(t)
	if w.start("run", w.src, "--", "touch", w.path("outside")).wait() == 0 {
		testenv.Skip(t, "this kernel has no sandbox")
	}
	w.mkdir("user/.claude/skills")
	for _, name := range []string{".claude.json", ".claude/settings.json", ".claude/.credentials.json", ".claude/skills/a"} {
		put(t, w.path("user", name), "old\n")
	}
	w.launch(w.withAgent("claude", "run", w.src, "--prompt", `echo "$*" | grep -q Bash; cd "$CLAUDE_CONFIG_DIR"; `+
		`grep -q old .claude.json; grep -q old skills/a; echo new > t; mv t .claude.json; echo new > settings.json; echo {} > t; mv t .credentials.json; `+
		`for f in skills/a ~/.claude/settings.json ~/.claude.json; do (echo new > $f) || :; done`)).succeeds()
	for name, want := range map[string]string{".claude.json": "old\n", ".claude/settings.json": "old\n", ".claude/skills/a": "old\n", ".claude/.credentials.json": "{}\n"} {
		must(t, holds(w.path("user", name), want)())
	}
	// The owner's later login wins, and a link brings nothing in from outside.
	login := w.path("user", ".claude", ".credentials.json")
	put(t, w.path("home", "secret"), `"secret"`)
	w.launch(w.withAgent("claude", "run", w.src, "--prompt", `ln -sf "$AWCP_HOME/secret" "$CLAUDE_CONFIG_DIR/.credentials.json"`)).succeeds()
	must(t, holds(login, "{}\n")())
	p := w.launch(w.withAgent("claude", "run", w.src, "--prompt", `echo waiting; until test -e go; do sleep 0.05; done; echo 1 > "$CLAUDE_CONFIG_DIR/.credentials.json"`))
	p.says("waiting")
	put(t, login, "2")
	put(t, w.path("src", "go"), "")
	p.succeeds()
	must(t, holds(login, "2")())
	w.launch(w.withAgent("claude", "run", w.src, "--no-sandbox", "--prompt", `case "$*" in *Bash*) exit 1; esac`)).succeeds()
}

func TestAMissingAgentIsReportedAtStart(t *testing.T) {
	w := newBareWorld(t)
	cmd := w.command(w.binary, "executor", "--agent", "gemini", "--listen", "127.0.0.1:0")
	cmd.Env = append(cmd.Env, "PATH="+w.mkdir("bin"))
	w.launch(cmd).fails("npm install -g @google/gemini-cli")
	cmd = w.command(w.binary, "run", "--agent", "gemini", "--prompt", "x", w.src)
	cmd.Env = append(cmd.Env, "PATH="+w.path("bin"))
	if p := w.launch(cmd); p.wait() != 127 {
		t.Errorf("exit status %d: %v", p.wait(), p)
	}
}

func TestTheAgentCardNeedsNoToken(t *testing.T) {
	w := newBareWorld(t)
	url := w.launch(w.withAgent("codex", "executor", "--listen", "127.0.0.1:0", "--name", "Reviewer", "--skill", "go=Finds bugs, fast", "--skill", "docs")).says(`listening at (\S+)`)
	response, err := http.Get(strings.TrimSuffix(url, "/awcp") + "/.well-known/agent-card.json")
	must(t, err)
	defer response.Body.Close()
	var card a2a.AgentCard
	decoder := json.NewDecoder(response.Body)
	decoder.DisallowUnknownFields()
	must(t, decoder.Decode(&card))
	if card.Name != "Reviewer" || !strings.Contains(card.Description, "OpenAI") || card.Version == "" ||
		len(card.DefaultInputModes) == 0 || len(card.DefaultOutputModes) == 0 ||
		len(card.SupportedInterfaces) != 1 || card.SupportedInterfaces[0].URL != url ||
		len(card.Skills) != 2 || card.Skills[0].Description != "Finds bugs, fast" || card.Skills[0].ID == card.Skills[1].ID || len(card.Skills[1].Tags) == 0 {
		t.Errorf("the card is %+v", card)
	}
	status, err := http.Get(url + "/status")
	must(t, err)
	defer status.Body.Close()
	if status.StatusCode != http.StatusUnauthorized {
		t.Errorf("another route answers %s", status.Status)
	}
}
