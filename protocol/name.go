package protocol

import "strings"

const (
	// IDPrefix begins the id of each lease that our delegator makes.
	IDPrefix = "dlg_"
	// Last stands for the latest lease, wherever an id does.
	Last = "last"

	maxLeaseName = 64
)

// CleanName returns a lease's name as it is stored. It refuses one that could be taken for an id or a flag.
func CleanName(typed string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(typed))
	if len(name) > maxLeaseName || !idPattern.MatchString(name) || name == Last || strings.HasPrefix(name, IDPrefix) {
		return "", Errorf(InvalidRequest, "%.140q cannot name a lease", typed).
			WithHint("give up to 64 of a-z, 0-9, dots, dashes and underscores, starting with a letter or digit, and not last or dlg_...")
	}
	return name, nil
}
