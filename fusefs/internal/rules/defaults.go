package rules

import (
	"path"
	"strings"
)

// File is the name of a project's own rules.
const File = ".awcprules"

// Installed reports whether a folded name is that of a folder of installed
// packages. They are public and are replaced whole, so the defaults leave them alone.
func Installed(name string) bool { return name == "node_modules" || name == "site-packages" }

// RunsCode reports whether the owner's tools take commands from a file or folder with that folded name.
func RunsCode(name string) bool {
	switch name {
	case File, ".husky", ".gitmodules", ".gitconfig", ".mcp.json", ".envrc", ".vscode", ".idea", ".claude", ".codex", ".gemini",
		".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout":
		return true
	}
	return false
}

// SteersGit reports whether a folded name, in a git directory, leads git to commands.
func SteersGit(name string) bool {
	return name == "config" || name == "hooks" || name == "commondir" || name == "config.worktree"
}

// Reserved reports whether a path may be closed to a task although nothing is there.
func Reserved(file string) bool {
	name := Fold(path.Base(file))
	return name == File || (SteersGit(name) && strings.Contains("/"+Fold(file), "/.git/"))
}
