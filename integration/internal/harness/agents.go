//go:build linux

package harness

import (
	"os"
	"os/exec"
	"path/filepath"
)

// AgentOutputs have each agent run "make" and say "Built.".
var AgentOutputs = map[string]string{
	"claude": `{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash","input":{"command":"make"}}]}}
{"type":"result","subtype":"success","is_error":false,"result":"Built."}`,
	"codex": `{"type":"item.started","item":{"type":"command_execution","command":"make"}}
{"type":"item.completed","item":{"type":"agent_message","text":"Built."}}
{"type":"turn.completed"}`,
	"gemini": `{"type":"tool_use","tool_name":"run_shell_command","parameters":{"command":"make"}}
{"type":"message","role":"assistant","content":"Built.","delta":true}
{"type":"result","status":"success"}`,
}

// WithAgent prepares the product, for a user of the world's own. The fake agent runs its prompt's first line as a script.
func (w *World) WithAgent(name string, args ...string) *exec.Cmd {
	w.T.Helper()
	script := "#!/bin/sh -e\nread -r line\neval \"$line\"\necho '" + AgentOutputs[name] + "'\n"
	// A shell writes it: a descriptor of this process could reach another test's child, and make the file busy.
	write := w.Command("sh", "-c", `printf %s "$1" > "$0" && chmod +x "$0"`, filepath.Join(w.Mkdir("bin"), name), script)
	w.Launch(write).Succeeds()
	cmd := w.Command(w.Binary, append([]string{args[0], "--agent", name}, args[1:]...)...)
	cmd.Env = append(cmd.Env, "PATH="+w.Path("bin")+":"+os.Getenv("PATH"), "HOME="+w.Mkdir("user"), "CLAUDE_CONFIG_DIR=", "CODEX_HOME=", "GEMINI_CLI_HOME=")
	return cmd
}
