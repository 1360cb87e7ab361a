//go:build linux

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// A world is one test's home, source directory and processes. Its end fails the
// test if a process crashed, raced or warned, or if a mount was left behind.
type world struct {
	t              *testing.T
	dir, home, src string
	binary         string
	// user, if set, runs the processes that are started from now on.
	user *syscall.Credential
	// daemon is nil in a world that leaves it to be started on demand.
	daemon *process
	// elicit, if set, is the user of the MCP clients that connect from now on.
	elicit func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error)
	// watchdog kills all processes, which frees whatever hangs in a mount.
	watchdog *time.Timer

	mu        sync.Mutex
	processes []*process
	endings   []func()
}

// newWorld makes the test parallel, and starts a daemon with the given flags.
func newWorld(t *testing.T, daemonFlags ...string) *world {
	t.Helper()
	w := newBareWorld(t)
	w.startDaemon(daemonFlags...)
	return w
}

func newBareWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	binary, err := product()
	must(t, err)
	// Not t.TempDir, which would delete through a mount that a failure has left.
	dir, err := os.MkdirTemp("", "awcp-test")
	must(t, err)
	dir, err = filepath.EvalSymlinks(dir)
	must(t, err)
	must(t, os.Chmod(dir, 0o755))
	w := &world{t: t, dir: dir, home: filepath.Join(dir, "home"), binary: binary}
	w.src = w.mkdir("src")
	w.watchdog = time.AfterFunc(5*patience, func() {
		t.Error("the test hung")
		for _, p := range w.started() {
			p.signal(syscall.SIGQUIT)
		}
	})
	t.Cleanup(w.end)
	return w
}

func (w *world) started() []*process {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.processes)
}

// atEnd has a function called once all processes have stopped.
func (w *world) atEnd(ending func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endings = append(w.endings, ending)
}

var trouble = regexp.MustCompile(`DATA RACE|(?m:^panic:|^fatal error:|^SIGQUIT)| WARN `)

func (w *world) end() {
	for _, p := range slices.Backward(w.started()) {
		p.signal(syscall.SIGTERM)
		select {
		case <-p.exited:
		case <-time.After(patience):
			p.signal(syscall.SIGQUIT)
			time.Sleep(time.Second)
			w.t.Errorf("did not stop: %v", p)
		}
		if trouble.MatchString(p.stderr.String()) {
			w.t.Errorf("trouble in %v", p)
		}
	}
	w.watchdog.Stop()
	for _, ending := range slices.Backward(w.endings) {
		ending()
	}
	if log, _ := os.ReadFile(filepath.Join(w.home, "daemon.log")); len(log) > 0 {
		w.t.Errorf("the daemon logged: %s", log)
	}
	for _, mountpoint := range slices.Backward(w.mounts()) {
		w.t.Errorf("still mounted: %s", mountpoint)
		_ = exec.Command("fusermount3", "-uz", mountpoint).Run()
	}
	if len(w.mounts()) == 0 {
		_ = exec.Command("chmod", "-R", "u+rwx", w.dir).Run()
		_ = os.RemoveAll(w.dir)
	}
}

// mounts returns the mountpoints in the world.
func (w *world) mounts() []string {
	table, _ := os.ReadFile("/proc/self/mounts")
	var found []string
	for line := range strings.Lines(string(table)) {
		if mountpoint := strings.Fields(line)[1]; strings.HasPrefix(mountpoint, w.dir+"/") {
			found = append(found, mountpoint)
		}
	}
	return found
}

func (w *world) path(names ...string) string {
	return filepath.Join(append([]string{w.dir}, names...)...)
}

func (w *world) mkdir(name string) string {
	w.t.Helper()
	must(w.t, os.MkdirAll(w.path(name), 0o755))
	return w.path(name)
}

// command prepares any program to run in the world.
func (w *world) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = w.dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_") || strings.HasPrefix(entry, "AWCP_")
	}),
		"AWCP_HOME="+w.home, "GORACE=atexit_sleep_ms=0", "LC_ALL=C", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid")
	// A session of its own keeps it from the terminal that the tests run on.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: w.user, Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (w *world) launch(cmd *exec.Cmd) *process {
	w.t.Helper()
	p := launch(w.t, cmd)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.processes = append(w.processes, p)
	return p
}

// start starts the product.
func (w *world) start(args ...string) *process {
	w.t.Helper()
	return w.launch(w.command(w.binary, args...))
}

// shell starts a script in dir. Any command that fails ends it.
func (w *world) shell(dir, script string) *process {
	w.t.Helper()
	return w.launch(w.command("sh", "-ec", `cd "$0"; `+script, dir))
}

// sh runs a script in dir, and returns its output without the last newline.
func (w *world) sh(dir, script string) string {
	w.t.Helper()
	return strings.TrimSuffix(w.shell(dir, script).succeeds(), "\n")
}

func (w *world) startDaemon(flags ...string) {
	w.t.Helper()
	w.daemon = w.start(append([]string{"daemon"}, flags...)...)
	w.daemon.says("Daemon serving")
}

// An executor runs each prompt as a shell script.
type executor struct {
	*process
	url string
}

func (e executor) address() string {
	return strings.TrimSuffix(e.url[strings.Index(e.url, "//")+2:], "/awcp")
}

// startExecutor takes any free port, unless flags has --listen.
func (w *world) startExecutor(flags ...string) executor {
	w.t.Helper()
	p := w.start(slices.Concat([]string{"executor", "--listen", "127.0.0.1:0"}, flags, []string{"--", "sh", "-e"})...)
	return executor{p, p.says(`listening at (\S+)`)}
}

// delegate lends the source.
func (w *world) delegate(url, script string, flags ...string) *process {
	w.t.Helper()
	return w.start(append([]string{"delegate", w.src, "--peer", url, "--prompt", script}, flags...)...)
}

func (w *world) status(id string) (lease protocol.Delegation) {
	w.t.Helper()
	must(w.t, json.Unmarshal([]byte(w.start("status", id, "--json").succeeds()), &lease))
	return lease
}

// ends waits for the last lease to end, and checks how.
func (w *world) ends(state protocol.State, code protocol.Code) (lease protocol.Delegation) {
	w.t.Helper()
	eventually(w.t, func() error {
		if lease = w.status("last"); !lease.State.Final() {
			return fmt.Errorf("the lease is %s", lease.State)
		}
		return nil
	})
	if lease.State != state || (lease.Error == nil) != (code == "") || (code != "" && lease.Error.Code != code) {
		w.t.Fatalf("the lease is %s (%#v), want %s (%s)", lease.State, lease.Error, state, code)
	}
	return lease
}

var ports = struct {
	sync.Mutex
	next int
}{next: 20000 + os.Getpid()%100*100}

// freeAddress returns one that a process can listen on, also again after a
// restart: the kernel hands out no port this low by itself.
func freeAddress() string {
	ports.Lock()
	defer ports.Unlock()
	for {
		ports.next++
		address := "127.0.0.1:" + strconv.Itoa(ports.next)
		// A child that is being started would keep a trial listener open for a moment, so bind without listening.
		fd, _ := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
		err := syscall.Bind(fd, &syscall.SockaddrInet4{Port: ports.next, Addr: [4]byte{127, 0, 0, 1}})
		if _ = syscall.Close(fd); err == nil {
			return address
		}
	}
}
