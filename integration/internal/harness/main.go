//go:build linux

// Package harness runs the real binary for the tests under integration/.
//
// A test package calls [Main] from its TestMain. Each test then makes a [World],
// which starts processes in a directory of its own and checks what they leave behind.
package harness

import (
	"fmt"
	"os"
	"testing"
)

// Root is the project's directory, as seen from a test package.
const Root = "../.."

// Main runs a package's tests.
func Main(m *testing.M) {
	if err := ownFUSEDevice(); err != nil {
		fmt.Fprintln(os.Stderr, "cannot let all users mount:", err)
	}
	var err error
	if binDir, err = os.MkdirTemp("", "awcp-bin"); err == nil {
		defer os.RemoveAll(binDir)
		err = os.Chmod(binDir, 0o755)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}
