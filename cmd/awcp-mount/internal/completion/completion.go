// Package completion writes scripts that complete the command line.
//
// They hold their words and never call the program. The library's own would,
// and after "--" that runs the command which is being typed.
package completion

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// Where no word fits, the shell offers file names.
const bash = `_awcp_mount() {
	local word words typed=" " current=${COMP_WORDS[COMP_CWORD]}
	for word in "${COMP_WORDS[@]:1:$((COMP_CWORD - 1))}"; do typed="$typed$word "; done
	case "$typed$current" in
	*" -- "*) ;;
%s	esac
	COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _awcp_mount awcp-mount
`

// Bash returns the script for bash.
func Bash(app *cli.App) string { return fmt.Sprintf(bash, cases(" ", app.VisibleCommands())) }

// Zsh returns the script for zsh, which can run bash's.
func Zsh(app *cli.App) string { return "autoload -U +X bashcompinit && bashcompinit\n" + Bash(app) }

// cases covers the lines that go on from typed with one of commands.
func cases(typed string, commands []*cli.Command) string {
	var text strings.Builder
	var names []string
	for _, command := range commands {
		names = append(names, command.Name)
		line := typed + command.Name + " "
		if below := command.VisibleCommands(); len(below) > 0 {
			text.WriteString(cases(line, below))
			continue
		}
		flags := []string{"--help"}
		for _, flag := range command.VisibleFlags() {
			flags = append(flags, "--"+flag.Names()[0])
		}
		fmt.Fprintf(&text, "\t%q*) [[ $current != -* ]] || words=%q ;;\n", line, strings.Join(flags, " "))
	}
	fmt.Fprintf(&text, "\t%q*) words=%q ;;\n", typed, strings.Join(append(names, "--help"), " "))
	return text.String()
}
