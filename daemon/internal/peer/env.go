package peer

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/bridge"
	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
	"github.com/awcp-mount/awcp-mount/daemon/internal/recipe"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// recipeEnv is CommandEnv for a recipe's commands.
func recipeEnv(place *recipe.Place, callerEnv, lent []string) ([]string, error) {
	names := place.Env
	if place.Gateway != nil {
		names = slices.Concat(names, place.Gateway.Env)
	}
	return CommandEnv(callerEnv, names, place.Files, lent)
}

// CommandEnv returns the caller's PATH and its variables that match names, of which files are those that list paths. They are for commands
// that run as the owner while the task does, and after it, so neither a program nor its settings may come from a lent folder.
func CommandEnv(callerEnv, names, files, lent []string) ([]string, error) {
	env := named(callerEnv, append([]string{"PATH"}, names...)...)
	dir := valueOf(callerEnv, "PWD")
	isLent := func(path string) bool { return paths.LeadsThrough(path, paths.ResolveAll(lent)) }
	for i, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		list := filepath.SplitList(value)
		switch {
		case name == "PATH":
			list = slices.DeleteFunc(list, isLent)
		case slices.Contains(files, name):
			list = slices.DeleteFunc(list, func(file string) bool { return file == "" })
			for k, file := range list {
				if !filepath.IsAbs(file) {
					list[k] = filepath.Join(dir, file) // the commands run elsewhere
				}
			}
			if k := slices.IndexFunc(list, isLent); k >= 0 {
				return nil, protocol.Errorf(protocol.InvalidRequest, "$%s names %q in a lent directory, by which the task could take your login or run a program as you", name, list[k]).
					WithHint("move that file out of it")
			}
		}
		env[i] = name + "=" + strings.Join(list, string(filepath.ListSeparator))
	}
	return env, nil
}

// named returns the entries of an environment whose names match a pattern. Our own variables describe the caller alone.
func named(env []string, patterns ...string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, "AWCP_") || !bridge.Named(entry, patterns) })
}

func valueOf(env []string, name string) string {
	return strings.TrimPrefix(strings.Join(named(env, name), ""), name+"=")
}

// hasAsker reports whether ssh would put its questions to a program of the user's. Some systems name one in every shell, with a display or without.
func hasAsker(env []string) bool {
	require, display := strings.ToLower(valueOf(env, "SSH_ASKPASS_REQUIRE")), valueOf(env, "DISPLAY")+valueOf(env, "WAYLAND_DISPLAY")
	return valueOf(env, "SSH_ASKPASS") != "" && (require == "force" || (require != "never" && display != ""))
}
