package export

import "github.com/awcp-mount/awcp-mount/fusefs/internal/rules"

// PatternsBelow returns patterns as they read from dir, which is relative to where they
// start, or else that they cover all of dir. Exceptions, which begin with "!", are left out.
func PatternsBelow(patterns []string, dir string) (below []string, covered bool, err error) {
	compiled, err := rules.Compile(patterns)
	if compiled.Match(dir, true) {
		return nil, true, nil
	}
	return compiled.Below(dir), false, err
}
