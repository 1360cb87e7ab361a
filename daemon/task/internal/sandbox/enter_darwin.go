package sandbox

import (
	"errors"
	"os"
	"syscall"
)

// Default is the kind that a task gets unless the user chooses another.
const Default = Seatbelt

// Check reports what is known in advance to keep this machine from enforcing a policy.
func Check(kind Kind, _ Network) error {
	if kind != Seatbelt {
		return errors.New("macOS has no Landlock; drop --landlock-only")
	}
	return nil
}

// Shortfall is a sentence on what a kind cannot enforce here, or is empty.
func Shortfall(Kind, Network) string { return "" }

// Isolate is never called, since macOS has no namespaces.
func Isolate(*syscall.SysProcAttr, Network) {}

// Refused has nothing to add.
func Refused(err error) error { return err }

// Launcher returns what must precede the command that calls Enter.
func Launcher(p *Policy) []string {
	return []string{"/usr/bin/sandbox-exec", "-p", p.SeatbeltProfile()}
}

// Enter has nothing left to do after the Launcher.
func Enter(*Policy) error { return nil }

// MustRelay reports whether a stream has to reach the task through a pipe, since the profile has no rule for its file.
func MustRelay(stream *os.File) bool {
	info, err := stream.Stat()
	return err == nil && info.Mode().IsRegular()
}
