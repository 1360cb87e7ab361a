//go:build linux

package sandbox

import (
	"archive/zip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// moduleProxy makes a module proxy of files, with one module.
func moduleProxy(w *harness.World) string {
	const module = "example.invalid/answer"
	base := w.Path("proxy", module, "@v/v1.0.0")
	harness.Put(w.T, base+".mod", "module "+module+"\n")
	harness.Put(w.T, base+".info", `{"Version": "v1.0.0"}`)
	file, err := os.Create(base + ".zip")
	harness.Must(w.T, err)
	defer file.Close()
	archive := zip.NewWriter(file)
	entry, err := archive.Create(module + "@v1.0.0/answer.go")
	harness.Must(w.T, err)
	_, err = fmt.Fprint(entry, "package answer\nconst Answer = 42\n")
	harness.Must(w.T, err)
	harness.Must(w.T, archive.Close())
	return "file://" + w.Path("proxy")
}

func TestSandboxedTaskBuildsAndCommits(t *testing.T) {
	harness.NeedPrograms(t, "git")
	onBothRunners(t, func(w *trial) {
		harness.Put(w.T, w.At("go.mod"), "module example.invalid/ask\n\ngo 1.21\n")
		// A library, since a program would have its runtime compiled into the task's empty cache.
		harness.Put(w.T, w.At("ask.go"), "package ask\nimport \"example.invalid/answer\"\nconst Ask = answer.Answer\n")
		w.Sh(w.Src, "git init -q; git add .; git commit -qm first")
		w.env = append(w.env, "GOPROXY="+moduleProxy(w.World), "GOSUMDB=off", "GOFLAGS=")
		w.output(`go get example.invalid/answer@v1.0.0; go build -o ask.a .
			mkdir a b; mktemp > a/temp; ln a/temp b/linked; perl -e 'rename "a/temp", "b/moved" or die $!'
			git add .; git commit -qm built`)
		w.Prints(w.Src, "git fsck --strict; git status --porcelain; git ls-files | xargs", "ask.a ask.go b/linked b/moved go.mod go.sum")
		w.Prints(w.Home, "find work -mindepth 2 -maxdepth 2 ! -name .state", "")
		// The next lease needs neither the download nor the compiler.
		w.expect(`GOPROXY=off go build -x . 2>&1 | grep -c /compile || :`, "0")
	})
}

func TestSandboxedNPM(t *testing.T) {
	harness.NeedPrograms(t, "npm", "node")
	w := underRun(t)
	harness.Put(t, w.At("package.json"), `{"name": "app", "version": "1.0.0"}`)
	harness.Put(t, w.At("package/package.json"), `{"name": "left", "version": "1.0.0"}`)
	w.output("tar -czf left.tgz package; npm --offline --no-audit --no-fund --no-update-notifier install ./left.tgz")
	harness.Must(t, harness.Exists(w.At("node_modules/left/package.json"))())
}

// privateThings uses each of them, and fails if an earlier task has left its mark there.
const privateThings = `for dir in /tmp /var/tmp /dev/shm "$HOME" "$TMPDIR"; do test ! -e "$dir/mark-$0"; done
for dir in /tmp /var/tmp /dev/shm "$HOME"; do echo kept > "$dir/mark-$0"; done
test $$ -lt 100; test "$(cat /proc/$$/comm)" = sh; grep -q MemTotal /proc/meminfo
/usr/bin/python3 -c '
import multiprocessing, os, socket, subprocess, tempfile
socket.socket(socket.AF_UNIX).bind(tempfile.gettempdir() + "/" + 90 * "s")
multiprocessing.Lock()
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
ours, theirs = os.openpty()
subprocess.run(["tty"], stdin=theirs, check=True)'`

func TestATaskHasItsOwnTemporaryFoldersAndTerminals(t *testing.T) {
	harness.NeedPrograms(t, "/usr/bin/python3")
	onBothRunners(t, func(w *trial) {
		for range 2 {
			w.expect(privateThings, "/dev/pts/0")
		}
		w.Prints(w.Dir, "find /tmp /var/tmp /dev/shm user -maxdepth 1 -name mark-sh", "")
	})
}

func TestTheSandboxNeedsNoPrivilege(t *testing.T) {
	harness.NeedPrograms(t, "/usr/bin/python3")
	for _, route := range []string{"run", "mount"} {
		t.Run(route, func(t *testing.T) {
			w := newTrial(harness.NewWorldOfNobody(t), route)
			harness.Put(t, w.Path("user/.ssh/key"), "secret")
			harness.Put(t, w.Path("user/.cache/go-build/00/seed"), "seed\n")
			harness.Put(t, w.Path("shown/file"), "")
			harness.Launch(t, root(w.Command("chown", "-R", fmt.Sprint(harness.Nobody, ":", harness.Nobody), "user", "shown"))).Succeeds()
			w.expect(privateThings+`
				id -u; pwd; grep CapEff /proc/self/status | cut -f2; echo more >> $GOCACHE/00/seed; echo made > made
				denied "cat ~/.ssh/key"; denied "chmod 0 ../shown/file"; denied "cat /proc/1/environ"; ! umount ../shown 2> /dev/null`,
				fmt.Sprint("/dev/pts/0\n", harness.Nobody, "\n", w.Src, "\n0000000000000000"), "--readable", w.Path("shown"))
			w.expect("cat $GOCACHE/00/seed made", "seed\nmore\nmade")
			harness.Must(t, harness.Holds(w.Path("user/.cache/go-build/00/seed"), "seed\n")())
			w.Start("cache", "clear").Succeeds()
			w.Prints(w.Home, "ls caches", "")
		})
	}
}

func root(cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr.Credential = nil
	return cmd
}

func TestSandboxPassesOnOnlyTheStreams(t *testing.T) {
	w := underRun(t)
	harness.Put(t, w.At(".env"), "secret")
	// The last descriptor is that of ls itself.
	w.Prints(w.Dir, w.Binary+" run src -- sh -c 'ls /proc/self/fd > /dev/stdout' 7< src/.env > log; xargs < log", "0 1 2 3")
}

func TestStreamsThatAreFiles(t *testing.T) {
	w := underRun(t)
	harness.Put(t, w.Path("input"), "first\nsecond\n")
	harness.Put(t, w.Path("log"), "earlier\n")
	const script = `cat; echo one >> /dev/stderr; echo two; echo three > /dev/stdout
		for fd in 0 1; do chmod 777 /dev/fd/$fd 2> /dev/null || :; done; (echo more >> /dev/stdin) 2> /dev/null || :`
	w.Prints(w.Dir, "{ read skipped; "+w.Binary+" run src -- sh -ec '"+script+"'; } < input >> log 2>&1; cat log input; stat -c %a log input",
		"earlier\nsecond\none\ntwo\nthree\nfirst\nsecond\n644\n644")
	w.Prints(w.Dir, w.Binary+" run src -- sh -ec 'test -c /dev/stdin; touch -c /dev/stdin 2> /dev/null || echo refused' < /dev/null", "refused")
}

func TestSandboxLeavesTheTerminal(t *testing.T) {
	p, _ := underRun(t).OnTerminal("run", "src", "--", "sh", "-ec", prelude+`stty size < /dev/tty; stty size < $(tty); echo fine > /dev/stderr
		if chmod 666 /dev/stdin 2> /dev/null; then exit 1; fi
		denied "perl -e 'open T, q(/dev/tty); ioctl T, 0x5412, \$key = q(x) or die \$!'"`)
	p.Succeeds()
	p.Says("fine")
}

func TestAShellInTheSandboxHasJobControl(t *testing.T) {
	harness.NeedPrograms(t, "bash", "dash")
	for _, shell := range []string{"bash --norc", "dash"} {
		t.Run(shell, func(t *testing.T) {
			p, keyboard := underRun(t).OnTerminal(append([]string{"run", "src", "--"}, strings.Fields(shell)...)...)
			_, _ = io.WriteString(keyboard, "sh -c 'echo sleep$((1+1)); exec sleep 100'\n")
			p.Says("sleep2")
			_, _ = io.WriteString(keyboard, "\x1a")
			p.Says("Stopped")
			_, _ = io.WriteString(keyboard, "kill -9 %1; fg; touch made; exit 7\n")
			if p.Wait() != 7 {
				t.Errorf("status %d: %v", p.Wait(), p)
			}
			p.Says("1 added")
		})
	}
}
