//go:build linux

package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Signals returns a path in the one folder of the world that the tasks of Task, Review and StartExecutor can read.
// A test speaks to a task through it, without the mount.
func (w *World) Signals(names ...string) string {
	return w.Path(append([]string{"signals"}, names...)...)
}

// Until returns a script that holds a task until Signal.
func (w *World) Until(signal string) string {
	return "until test -e " + w.Signals(signal) + "; do sleep 0.05; done"
}

// Signal lets a task go on from Until.
func (w *World) Signal(signal string) { Put(w.T, w.Signals(signal), "") }

// UntilResumed returns a script that holds a task until Resume.
func (w *World) UntilResumed() string { return "echo paused; " + w.Until("resume") }

// Resume lets a task go on from UntilResumed.
func (w *World) Resume() { w.Signal("resume") }

// PrintPID is a script that names its shell to HostPID. The id alone means nothing outside the task's namespace.
const PrintPID = `echo pid $$ in $(readlink /proc/self/ns/pid)`

// StubbornTask leaves a process that ignores SIGTERM in a session of its own, and prints its id.
const StubbornTask = `echo written > file; setsid sh -c 'trap "" TERM; ` + PrintPID + `; while :; do sleep 0.1; done' & wait`

var printedPID = regexp.MustCompile(`pid (\d+) in (pid:\[\d+\])`)

// TaskPID waits for a task's PrintPID, and returns the id that its shell has here.
func (p *Process) TaskPID() string {
	p.t.Helper()
	return HostPID(p.t, p.Says(`pid \d+ in pid:\[\d+\]`))
}

// HostPID returns the id that a living process has here, from what its PrintPID printed.
func HostPID(t *testing.T, printed string) string {
	t.Helper()
	match := printedPID.FindStringSubmatch(printed)
	if match == nil {
		t.Fatalf("%q names no process", printed)
	}
	innermost := regexp.MustCompile(`(?m)^NSpid:.*\t` + match[1] + `$`)
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if namespace, _ := os.Readlink(process + "/ns/pid"); namespace != match[2] {
			continue
		}
		if status, _ := os.ReadFile(process + "/status"); innermost.Match(status) {
			return strings.TrimPrefix(process, "/proc/")
		}
	}
	t.Fatalf("there is no %s", match[0])
	return ""
}
