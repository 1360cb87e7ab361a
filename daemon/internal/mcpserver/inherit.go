package mcpserver

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// inherit adds to grants what holds in f when seen from its top. Patterns start
// at the lent folder, so lending a deeper one would otherwise slip under them.
// It errs on the strict side: exceptions are not carried down.
func (f folder) inherit(grants *protocol.Grants, configured protocol.Grants) (protected bool, err error) {
	if len(f.below) == 0 {
		return false, nil
	}
	configured.Local = nil // it narrows nothing, and is checked against the folder that is lent
	atTop, err := export.ReadGrants(f.top, configured)
	if err != nil {
		return false, err
	}
	hide, hidden := rebase(atTop.Hide, f.below)
	// The default rules know .git, .ssh and their like by those names.
	if hidden || slices.ContainsFunc(f.below, func(name string) bool { return name[0] == '.' }) {
		return false, refuse("lend a folder above it; "+askForDir, "%q is hidden, or inside a folder that is", f.path())
	}
	protect, protected := rebase(atTop.Protect, f.below)
	ask, asksAll := rebase(atTop.Ask, f.below)
	if asksAll {
		ask = []string{"*"}
	}
	grants.Hide, grants.Protect, grants.Ask = slices.Concat(grants.Hide, hide), slices.Concat(grants.Protect, protect), slices.Concat(grants.Ask, ask)
	grants.Allow = slices.DeleteFunc(slices.Clone(grants.Allow), anchored)
	return protected, nil
}

func anchored(pattern string) bool { return strings.Contains(strings.TrimRight(pattern, "/ "), "/") }

// rebase returns patterns as they read from the folder at below, and whether one covers all of it.
func rebase(patterns, below []string) (rebased []string, covered bool) {
	for _, pattern := range patterns {
		if pattern = strings.TrimSpace(pattern); strings.HasPrefix(pattern, "!") {
			continue
		}
		parts := strings.Split(strings.Trim(strings.TrimPrefix(pattern, "./"), "/"), "/")
		if !anchored(pattern) {
			parts = append([]string{"**"}, parts...)
		}
		for _, rest := range remainders(parts, below) {
			if len(rest) == 0 {
				return nil, true
			}
			rebased = append(rebased, "/"+strings.Join(rest, "/"))
		}
	}
	return rebased, false
}

// remainders returns what can be left of a pattern's parts once names have been matched.
func remainders(parts, names []string) [][]string {
	switch {
	case len(parts) == 0 || len(names) == 0:
		return [][]string{parts}
	case parts[0] == "**":
		return append(remainders(parts[1:], names), remainders(parts, names[1:])...)
	case matches(parts[0], names[0]):
		return remainders(parts[1:], names[1:])
	}
	return nil
}

// matches reads a part as the export does: case and Unicode form do not count, and braces are letters.
func matches(part, name string) bool {
	fold := func(text string) string { return norm.NFC.String(cases.Fold().String(norm.NFD.String(text))) }
	part = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`).Replace(part)
	return doublestar.MatchUnvalidated(fold(part), fold(name))
}
