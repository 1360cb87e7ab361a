package sandbox

import (
	"errors"
	"os"
)

func landlockABI() int { return 0 }

func canCutNetwork() bool { return false }

func (*Sandbox) rules(Task) (*os.File, error) { return nil, errors.ErrUnsupported }

// Enter fails, since macOS has no Sandbox to enter.
func Enter(int, bool) error { return errors.ErrUnsupported }
