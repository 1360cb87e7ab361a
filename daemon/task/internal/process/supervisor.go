package process

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"
)

const (
	// The tree has termGrace to obey SIGTERM. A process that is stuck in the
	// mount may not even obey SIGKILL until the mount is gone.
	termGrace = 500 * time.Millisecond
	killLimit = 2 * time.Second
	killEvery = 20 * time.Millisecond
)

func supervise(ownGroup bool) int {
	// The command is told of the death of the thread that started it.
	runtime.LockOSThread()
	// A terminal's signals reach the command directly, and others come as orders.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	syscall.CloseOnExec(ordersFD)
	syscall.CloseOnExec(socketsFD)
	adoptOrphans()
	go serveSockets()
	attr := dieWithParent()
	attr.Foreground = ownGroup
	// The child inherits commandFD.
	command, err := syscall.ForkExec(self(), []string{"awcp-mount", becomeArg}, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attr})
	if err != nil {
		return complain(fmt.Errorf("start the command: %w", err))
	}
	_ = syscall.Close(commandFD)
	orders := os.NewFile(ordersFD, "orders")
	exited, childless, dismissed := make(chan int, 1), make(chan struct{}), make(chan struct{})
	go reap(command, exited, childless)
	go obey(orders, dismissed)
	status := 128 + int(syscall.SIGTERM)
	select {
	case status = <-exited:
	case <-dismissed:
	}
	endTree(childless)
	_, _ = orders.Write([]byte{byte(status)})
	return status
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

// obey passes on each signal that arrives as a byte, until the socket closes.
func obey(orders *os.File, dismissed chan<- struct{}) {
	defer close(dismissed)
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
	// The first process of a namespace has nothing but its tree there.
	if os.Getpid() == 1 {
		_ = syscall.Kill(-1, signal)
		return
	}
	for _, p := range descendants(os.Getpid()) {
		_ = syscall.Kill(p.pid, signal)
	}
}
