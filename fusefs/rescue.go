package fusefs

import (
	"fmt"
	"strings"
)

// A RescueError reports changes that did not reach the source.
type RescueError struct {
	// Dir holds their data, and a list of the operations.
	Dir string
	// Paths are relative to the lent directory.
	Paths []string

	cause, failure error
}

func (e *RescueError) Error() string {
	const shown = 10
	var paths []string
	for _, path := range e.Paths[:min(shown, len(e.Paths))] {
		paths = append(paths, fmt.Sprintf("%q", path))
	}
	if more := len(e.Paths) - shown; more > 0 {
		paths = append(paths, fmt.Sprintf("and %d more", more))
	}
	message := fmt.Sprintf("changes to %s did not reach the source (%v)", strings.Join(paths, ", "), e.cause)
	if e.failure != nil {
		return fmt.Sprintf("%s, and not all could be saved in %s: %v", message, e.Dir, e.failure)
	}
	return fmt.Sprintf("%s; their data is saved in %s", message, e.Dir)
}

func (e *RescueError) Unwrap() error { return e.cause }
