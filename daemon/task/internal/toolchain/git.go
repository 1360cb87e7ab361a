package toolchain

import (
	"context"
	"fmt"
	"regexp"
	"strings"
)

// gitKeys are the user's identity, and the settings that decide what a commit holds.
var gitKeys = regexp.MustCompile(`^((user|author|committer)\.(name|email)|init\.defaultbranch|pull\.(rebase|ff)|merge\.conflictstyle|` +
	`core\.(autocrlf|eol|safecrlf|excludesfile|attributesfile)|filter\.lfs\.(clean|smudge|process|required))$`)

// AddGitSettings gives the task those that git has for a directory, which may be in one of its conditional includes.
func (m *Machine) AddGitSettings(ctx context.Context, dir string) {
	const file = ".gitconfig"
	listed := m.output(ctx, dir, nil, false, "git", "config", "--list", "--null", "--show-scope")
	// Where the system's files are closed rather than absent, git would fail on them.
	m.Env = append(m.Env, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	// Git looks for these two unless it is told of others.
	m.show(m.first([]string{"~/.config/git/ignore"}))
	m.show(m.first([]string{"~/.config/git/attributes"}))
	for fields := strings.Split(listed, "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, valued := strings.Cut(fields[1], "\n")
		// The repository's own settings come with it. They are not the user's word on what a task may read.
		if !gitKeys.MatchString(key) || fields[0] == "local" || fields[0] == "worktree" {
			continue
		}
		if !valued {
			value = "true"
		}
		if strings.HasSuffix(key, "file") {
			m.show(m.first([]string{value}))
		}
		dot := strings.LastIndexByte(key, '.')
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
		m.Files[file] = fmt.Appendf(m.Files[file], "[%s]\n\t%s = \"%s\"\n", key[:dot], key[dot+1:], quoted)
	}
}
