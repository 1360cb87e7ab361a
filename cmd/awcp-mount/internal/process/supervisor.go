package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	ordersFD = 3
	rulesFD  = 4

	// The tree has termGrace to obey SIGTERM. A process that is stuck in the
	// mount may not even obey SIGKILL until the mount is gone.
	termGrace = 500 * time.Millisecond
	killLimit = 2 * time.Second
	killEvery = 20 * time.Millisecond
)

// Supervise is the supervisor's main function. args follow SupervisorArg.
func Supervise(args []string) int {
	// The command is told of the death of the thread that started it.
	runtime.LockOSThread()
	if confinement, child := strings.CutPrefix(args[0], entering); child {
		return cannotRun(args[1], enter(confinement, args[1:]))
	}
	// A terminal's signals reach the command directly, and others come as orders.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	syscall.CloseOnExec(ordersFD)
	adoptOrphans()
	command, err := start(args[0], args[1], args[2:])
	if err != nil {
		return cannotRun(args[2], err)
	}
	exited, childless, dismissed := make(chan int, 1), make(chan struct{}), make(chan struct{})
	go reap(command, exited, childless)
	go obey(dismissed)
	select {
	case status := <-exited:
		endTree(childless)
		return status
	case <-dismissed:
		endTree(childless)
		return 128 + int(syscall.SIGTERM)
	}
}

func start(confinement, dir string, argv []string) (int, error) {
	if err := os.Chdir(dir); err != nil {
		return 0, err
	}
	attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: dieWithParent()}
	if confinement != unconfined {
		// The child inherits the rules at rulesFD.
		return syscall.ForkExec(self(), append([]string{"awcp-mount", SupervisorArg, entering + confinement}, argv...), attr)
	}
	path, err := find(argv[0])
	if err != nil {
		return 0, err
	}
	return syscall.ForkExec(path, argv, attr)
}

func find(program string) (string, error) {
	path, err := exec.LookPath(program)
	return path, errors.Unwrap(err)
}

// cannotRun reports the failure, and returns the status that a shell would.
func cannotRun(program string, err error) int {
	fmt.Fprintf(os.Stderr, "awcp-mount: cannot run %q: %v\n", program, err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127
	}
	return 126
}

func reap(command int, exited chan<- int, childless chan<- struct{}) {
	defer close(childless)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if pid == command {
			exited <- exitStatus(status)
		}
	}
}

// obey passes on each signal that arrives as a byte, until the pipe closes.
func obey(dismissed chan<- struct{}) {
	defer close(dismissed)
	orders := os.NewFile(ordersFD, "orders")
	for order := make([]byte, 1); ; signalTree(syscall.Signal(order[0])) {
		if _, err := orders.Read(order); err != nil {
			return
		}
	}
}

func endTree(childless <-chan struct{}) {
	signalTree(syscall.SIGTERM)
	signalTree(syscall.SIGCONT) // it may have been paused
	for wait, limit := termGrace, time.After(termGrace+killLimit); ; wait = killEvery {
		select {
		case <-childless:
			if !orphansAdopted {
				signalTree(syscall.SIGKILL)
			}
			return
		case <-limit:
			return
		case <-time.After(wait):
			signalTree(syscall.SIGKILL)
		}
	}
}

// A relative is a process, and what ties it to others.
type relative struct {
	pid, parent, group int
	still              bool // it is stopped, or dead
}

// descendants returns all below a process, parents first, and the rest of the group if it leads one.
func descendants(root int) (tree []relative) {
	children := map[int][]relative{}
	for _, p := range processes() {
		if p.group == root && p.pid != root {
			p.parent = root
		}
		children[p.parent] = append(children[p.parent], p)
	}
	tree = slices.Clone(children[root])
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i].pid]...)
	}
	return tree
}

func signalTree(signal syscall.Signal) {
	for _, p := range descendants(os.Getpid()) {
		_ = syscall.Kill(p.pid, signal)
	}
}
