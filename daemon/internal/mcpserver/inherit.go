package mcpserver

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// inherit adds to grants what holds in f when seen from its top, or from a folder on
// the way. Patterns start at the lent folder, so lending a deeper one would otherwise
// slip under them. It errs on the strict side: exceptions are not carried down.
func (f folder) inherit(grants *protocol.Grants, configured protocol.Grants) (protected bool, err error) {
	if len(f.below) == 0 {
		return false, nil
	}
	concealed := refuse("lend a folder above it; "+askForDir, "%q is hidden, or inside a folder that is", f.path())
	// The default rules know .git, .ssh and their like by those names.
	if slices.ContainsFunc(f.below, func(name string) bool { return name[0] == '.' }) {
		return false, concealed
	}
	configured.Local = nil // it narrows nothing, and is checked against the folder that is lent
	for depth := range f.below {
		above, err := export.ReadGrants(folder{f.top, f.below[:depth]}.path(), configured)
		dir := filepath.Join(f.below[depth:]...)
		hide, hidden, hideErr := export.PatternsBelow(above.Hide, dir)
		protect, protectsAll, protectErr := export.PatternsBelow(above.Protect, dir)
		ask, asksAll, askErr := export.PatternsBelow(above.Ask, dir)
		if err := cmp.Or(err, hideErr, protectErr, askErr); err != nil {
			return false, err
		}
		if hidden {
			return false, concealed
		}
		if protected = protected || protectsAll; asksAll {
			ask = []string{"*"}
		}
		grants.Hide, grants.Protect, grants.Ask = slices.Concat(grants.Hide, hide), slices.Concat(grants.Protect, protect), slices.Concat(grants.Ask, ask)
		configured = protocol.Grants{} // it starts at the top
	}
	// A path in Allow would now name another file. Without one that is an exception, the others would allow too much.
	if slices.ContainsFunc(grants.Allow, func(pattern string) bool { return isPath(pattern) && isException(pattern) }) {
		grants.Allow = nil
	}
	grants.Allow = slices.DeleteFunc(slices.Clone(grants.Allow), isPath)
	return protected, nil
}

func isPath(pattern string) bool { return strings.Contains(strings.TrimRight(pattern, "/ "), "/") }

func isException(pattern string) bool { return strings.HasPrefix(strings.TrimSpace(pattern), "!") }
