package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/fxamacker/cbor/v2"

	"github.com/awcp-mount/awcp-mount/daemon/task/internal/sandbox"
)

// The first arguments that make this program a supervisor, its child, and that child behind a launcher.
const (
	superviseArg = "--supervise"
	becomeArg    = "--supervised"
	launchedArg  = "--launched"
)

// Main returns at once, unless this process was started by Start or by a supervisor.
func Main() {
	if len(os.Args) < 2 {
		return
	}
	switch os.Args[1] {
	case superviseArg:
		os.Exit(supervise(os.Args[2] == "true"))
	case becomeArg:
		os.Exit(become())
	case launchedArg:
		os.Exit(finish(Command{Policy: &sandbox.Policy{Decoy: os.Args[2]}, Dir: os.Args[3], Argv: os.Args[4:], Env: os.Environ()}))
	}
}

// become returns only if it fails, or has nothing to run.
func become() int {
	runtime.LockOSThread()
	commands := os.NewFile(commandFD, "command")
	defer commands.Close()
	var c Command
	// Arguments and paths need not be UTF-8.
	decoding, _ := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 24}.DecMode()
	if decoding.NewDecoder(commands).Decode(&c) != nil {
		return 1 // the runner has given up
	}
	if c.Policy == nil {
		return finish(c)
	}
	if launcher := sandbox.Launcher(c.Policy); launcher != nil {
		argv := append(append(launcher, self(), launchedArg, c.Policy.Decoy, c.Dir), c.Argv...)
		return complain(fmt.Errorf("start %s: %w", launcher[0], syscall.Exec(launcher[0], argv, c.Env)))
	}
	if err := sandbox.Enter(c.Policy); err != nil {
		return complain(err)
	}
	return finish(c)
}

func complain(err error) int {
	_, _ = syscall.Write(commandFD, []byte(err.Error()))
	return 1
}

func finish(c Command) int {
	if c.Policy != nil {
		if err := c.Policy.Probe(); err != nil {
			return complain(err)
		}
	}
	if len(c.Argv) == 0 {
		return 0
	}
	syscall.CloseOnExec(commandFD)
	return cannotRun(c.Argv[0], execute(c))
}

func execute(c Command) error {
	if err := os.Chdir(c.Dir); err != nil {
		return err
	}
	for _, entry := range c.Env {
		if path, found := strings.CutPrefix(entry, "PATH="); found {
			_ = os.Setenv("PATH", path)
		}
	}
	path, err := exec.LookPath(c.Argv[0])
	if err != nil {
		return errors.Unwrap(err)
	}
	threadDiesWithParent()
	return syscall.Exec(path, c.Argv, c.Env)
}

// cannotRun reports the failure, and returns the status that a shell would.
func cannotRun(program string, err error) int {
	fmt.Fprintf(os.Stderr, "awcp-mount: cannot run %q: %v\n", program, err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127
	}
	return 126
}
