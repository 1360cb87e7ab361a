//go:build linux

package surface

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// allCommands returns what the help lists, with the commands below a command.
func allCommands(w *harness.World) (commands [][]string) {
	w.T.Helper()
	listed := regexp.MustCompile(`(?m)^   ([a-z]+)  `)
	for _, top := range listed.FindAllStringSubmatch(w.Start("--help").Succeeds(), -1) {
		commands = append(commands, []string{top[1]})
		if _, below, found := strings.Cut(w.Start(top[1], "--help").Succeeds(), "COMMANDS:"); found {
			for _, sub := range listed.FindAllStringSubmatch(below, -1) {
				commands = append(commands, []string{top[1], sub[1]})
			}
		}
	}
	if !slices.ContainsFunc(commands, func(command []string) bool { return slices.Equal(command, []string{"peer", "add"}) }) {
		w.T.Fatalf("the help lists only %q", commands)
	}
	return commands
}

func TestEachCommandHasAnExample(t *testing.T) {
	w := harness.NewBareWorld(t)
	for _, command := range allCommands(w) {
		help := w.Start(append(command, "--help")...).Succeeds()
		_, examples, _ := strings.Cut(help, "Example")
		examples, options, _ := strings.Cut(examples, "OPTIONS:")
		_, example, found := strings.Cut(examples, "awcp-mount "+strings.Join(command, " "))
		if !found {
			t.Errorf("%s has no example", command)
		}
		example, _, _ = strings.Cut(example, "\n")
		example, _, _ = strings.Cut(example, " -- ")
		for _, flag := range regexp.MustCompile(` --[a-z-]+`).FindAllString(example, -1) {
			if !strings.Contains(options, flag) {
				t.Errorf("the example of %s has%s, which its help lacks", command, flag)
			}
		}
	}
}

func TestHelpMayFollowOtherArguments(t *testing.T) {
	w := harness.NewBareWorld(t)
	for line, want := range map[string]string{
		"undo last --help": "--keep-both", "run -h . -- true": "--no-sandbox", "peer add build --help": "NAME STRING",
		"help": "Lend a directory", "help peer": "forget a peer", "help peer add": "NAME STRING", "--help undo": "--keep-both",
	} {
		if help := w.Start(strings.Fields(line)...).Succeeds(); !strings.Contains(help, want) {
			t.Errorf("%s prints: %s", line, help)
		}
	}
}

func TestWrongArgumentsExitWithTwo(t *testing.T) {
	w := harness.NewBareWorld(t)
	misuses := [][]string{{"nonesuch"}, {"--nonesuch"}, {"help", "nonesuch"}, {"--help", "nonesuch"}, {"completion", "csh"}, {"share", ".", "--ticket", "t", "--min-trust", "0"}}
	for _, flags := range []string{"--transport git", "--snapshot-mode later", "--review --snapshot-mode auto", "--max-files many", "--ttl 30"} {
		misuses = append(misuses, strings.Fields("mcp "+flags), strings.Fields("delegate . --peer build --prompt x "+flags))
	}
	for _, flags := range []string{"--allow-dir=", "--default-ttl 5m", "--default-ttl 0", "--default-ttl 60 --ttl 1m", "--default-access-mode readonly"} {
		misuses = append(misuses, strings.Fields("mcp "+flags))
	}
	for _, flag := range []string{"--hide", "--protect", "--ask", "--allow", "--local"} {
		misuses = append(misuses, []string{"run", ".", flag, "../out", "--", "true"}, []string{"share", ".", "--ticket", "t", flag, "a["})
	}
	for _, command := range allCommands(w) {
		misuses = append(misuses, append(command, "--nonesuch"))
	}
	for _, args := range misuses {
		if p := w.Start(args...); p.Wait() != 2 || !strings.Contains(p.Stderr.String(), "--help") {
			t.Errorf("exit status %d: %v", p.Wait(), p)
		}
	}
}

func TestCompletion(t *testing.T) {
	harness.NeedPrograms(t, "bash", "zsh", "fish")
	w := harness.NewBareWorld(t)
	offers := func(shell, script, line string) []string {
		cmd := w.Command(shell, "-c", script, line)
		cmd.Env = append(cmd.Env, "HOME="+w.Dir, "LINE="+line, "PATH="+filepath.Dir(w.Binary)+":/usr/bin:/bin")
		return strings.Fields(w.Launch(cmd).Succeeds())
	}
	// zsh's bashcompinit calls the function in just this way.
	const call = `COMP_WORDS=($LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _awcp_mount; echo "${COMPREPLY[@]}"`
	for shell, script := range map[string]string{
		"bash": `eval "$(awcp-mount completion bash)"; ` + call,
		"zsh":  `autoload -U compinit; compinit -u; eval "$(awcp-mount completion zsh)"; emulate sh; ` + call,
		"fish": `awcp-mount completion fish | source; complete -C "$LINE" | cut -f1`,
	} {
		for line, want := range map[string]string{"dele": "delegate", "peer rem": "remove", "undo last --kee": "--keep-both", "peer list --j": "--json"} {
			if got := offers(shell, script, "awcp-mount "+line); !slices.Contains(got, want) {
				t.Errorf("%s completes %q with %q", shell, line, got)
			}
		}
		if got := offers(shell, script, "awcp-mount run . -- touch ran --t"); slices.Contains(got, "--ttl") {
			t.Errorf("%s offers our flags to the task's command", shell)
		}
		harness.Must(t, harness.Absent(w.Path("ran"))())
	}
}

func TestAMistypedCommandGetsASuggestion(t *testing.T) {
	w := harness.NewBareWorld(t)
	for line, want := range map[string]string{
		"stauts last": `(did you mean "status"?)`, "UNDO": `(did you mean "undo"?)`, "deleg --peer x": `(did you mean "delegate"?)`,
		"peer lst": `(did you mean "list"?)`, "help aply": `(did you mean "apply"?)`, "frobnicate": `"frobnicate"; see`,
	} {
		p := w.Start(strings.Fields(line)...)
		if w.Refuses(p, want); p.Wait() != 2 {
			t.Errorf("want status 2 of %v", p)
		}
	}
}
