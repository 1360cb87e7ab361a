//go:build linux

package integration

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/internal/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A sandboxRoute starts a script on the source, with flags for the sandbox and for the lease.
type sandboxRoute func(w *world, script string, sandbox []string, lease ...string) *process

func sandboxRun(w *world, script string, sandbox []string, lease ...string) *process {
	return w.start(slices.Concat([]string{"run", w.src}, sandbox, lease, []string{"--", "sh", "-ec", script})...)
}

func sandboxDelegate(transport string) sandboxRoute {
	return func(w *world, script string, sandbox []string, lease ...string) *process {
		return w.delegate(w.startExecutor(sandbox...).url, script, append(lease, "--transport", transport)...)
	}
}

func onEachSandboxRoute(t *testing.T, test func(w *world, name string, start sandboxRoute)) {
	for name, route := range map[string]sandboxRoute{
		"run": sandboxRun, "mount": sandboxDelegate("mount"), "sshfs": sandboxDelegate("sshfs"), "archive": sandboxDelegate("archive"),
	} {
		t.Run(name, func(t *testing.T) {
			needLandlock(t)
			test(newWorld(t), name, route)
		})
	}
}

func landlockVersion() int {
	version, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return int(version)
}

func needLandlock(t *testing.T) {
	t.Helper()
	if landlockVersion() < 3 {
		testenv.Skip(t, "it takes Landlock 3")
	}
}

// sandboxPrelude defines "denied", which ends the script unless its command is refused.
const sandboxPrelude = `denied() {
	if said=$(sh -ec "$1" 2>&1 </dev/null); then echo "allowed: $1" >&2; exit 1; fi
	case $said in *"ermission denied"* | *"not permitted"* | *cross-device*) ;; *) echo "$1: $said" >&2; exit 1 ;; esac
}
`

// sandboxProxy makes a module proxy of files, with one module.
func (w *world) sandboxProxy() string {
	const module = "example.invalid/answer"
	base := w.path("proxy", module, "@v/v1.0.0")
	put(w.t, base+".mod", "module "+module+"\n")
	put(w.t, base+".info", `{"Version": "v1.0.0"}`)
	file, err := os.Create(base + ".zip")
	must(w.t, err)
	defer file.Close()
	archive := zip.NewWriter(file)
	entry, err := archive.Create(module + "@v1.0.0/answer.go")
	must(w.t, err)
	_, err = fmt.Fprint(entry, "package answer\nconst Answer = 42\n")
	must(w.t, err)
	must(w.t, archive.Close())
	return "file://" + w.path("proxy")
}

func TestSandboxedTaskBuildsAndCommits(t *testing.T) {
	needPrograms(t, "git")
	for name, start := range map[string]sandboxRoute{"run": sandboxRun, "delegate": sandboxDelegate("mount")} {
		t.Run(name, func(t *testing.T) {
			needLandlock(t)
			w := newWorld(t)
			put(t, w.at("go.mod"), "module example.invalid/ask\n\ngo 1.21\n")
			// A library, since a program would have its runtime compiled into the task's empty cache.
			put(t, w.at("ask.go"), "package ask\nimport \"example.invalid/answer\"\nconst Ask = answer.Answer\n")
			w.sh(w.src, "git init -q; git add .; git commit -qm first")
			start(w, `export GOPROXY=`+w.sandboxProxy()+` GOSUMDB=off GOFLAGS=
				go get example.invalid/answer@v1.0.0; go build -o ask.a .
				mkdir a b; mktemp > a/temp; ln a/temp b/linked; perl -e 'rename "a/temp", "b/moved" or die $!'
				git add .; git commit -qm built`, nil).succeeds()
			if got := w.sh(w.src, "git fsck --strict; git status --porcelain; git ls-files | xargs"); got != "ask.a ask.go b/linked b/moved go.mod go.sum" {
				t.Errorf("at the source: %q", got)
			}
			if left := w.sh(w.home, "find work -mindepth 2 -maxdepth 2 ! -name .state"); left != "" {
				t.Errorf("left behind: %s", left)
			}
		})
	}
}

func TestSandboxedNPM(t *testing.T) {
	needPrograms(t, "npm", "node")
	needLandlock(t)
	w := newWorld(t)
	put(t, w.at("package.json"), `{"name": "app", "version": "1.0.0"}`)
	put(t, w.at("package/package.json"), `{"name": "left", "version": "1.0.0"}`)
	sandboxRun(w, "tar -czf left.tgz package; npm --offline --no-audit --no-fund --no-update-notifier install ./left.tgz", nil).succeeds()
	must(t, exists(w.at("node_modules/left/package.json"))())
}

func TestSandboxKeepsTheTaskIn(t *testing.T) {
	onEachSandboxRoute(t, func(w *world, _ string, start sandboxRoute) {
		put(w.t, w.at(".env"), "secret")
		put(w.t, w.path("outside/file"), "public")
		must(w.t, os.Symlink(w.src, w.path("alias")))
		start(w, sandboxPrelude+fmt.Sprintf(`world=%s daemon=%d
			test "$(cat $world/outside/file)" = public; ls $world/outside /usr > /dev/null
			denied "echo x > $world/outside/file"; denied "touch $world/outside/new"; denied "rm $world/outside/file"
			denied "perl -e 'truncate qw($world/outside/file), 0 or die \$!'"
			denied "cat $AWCP_HOME/daemon.token"; denied "ls $AWCP_HOME"; denied "ls $world/src"; denied "ls /dev"
			ln -s $world/src link
			for source in $world/src $world/alias link /proc/self/root$world/src /proc/$PPID/root$world/src /proc/$daemon/cwd/src; do
				denied "cat $source/.env"; denied "touch $source/new"
			done
			rm link
			denied "ln $world/src/.env $TMPDIR/linked"; denied "mv $world/src/.env $TMPDIR/moved"
			for pid in $PPID $daemon; do denied "cat /proc/$pid/fd/0"; denied "cat /proc/$pid/environ"; done
			denied "mknod $TMPDIR/device c 1 3"
			echo inside > /dev/stdout; echo inside > made`, w.dir, w.daemon.cmd.Process.Pid), nil).succeeds()
		must(w.t, holds(w.at("made"), "inside\n")())
		must(w.t, holds(w.path("outside/file"), "public")())
	})
}

func TestSandboxKeepsLeasesApart(t *testing.T) {
	needLandlock(t)
	w := newWorld(t)
	put(t, w.at("file"), "first")
	url := w.startExecutor("--work-dir", w.mkdir("work")).url
	for _, transport := range []string{"mount", "archive"} {
		first := w.delegate(url, `echo "at $PWD $$."; sleep 100`, "--transport", transport)
		dir, pid, _ := strings.Cut(first.says(`at (.+)\.`), " ")
		id := w.status("last").ID
		w.start("delegate", w.mkdir("second"), "--peer", url, "--prompt", sandboxPrelude+fmt.Sprintf(`
			denied "cat %[1]s/file"; denied "touch %[1]s/new"; denied "cat /proc/%[2]s/cwd/file"; denied "cat ../../.state/tasks.db"`, dir, pid)).succeeds()
		w.start("cancel", id).succeeds()
		first.wait()
	}
}

func TestSandboxAndTheDaemon(t *testing.T) {
	needLandlock(t)
	w := newWorld(t)
	// On any kernel, the socket is of no use without the token.
	script := sandboxPrelude + fmt.Sprintf(`denied "%s list"`, w.binary)
	if landlockVersion() >= 6 {
		script += fmt.Sprintf(`; denied "kill -0 $PPID"; denied "kill -0 %d"`, w.daemon.cmd.Process.Pid)
	}
	if landlockVersion() >= 9 {
		script += `; denied "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(shift) or die \$!' $AWCP_HOME/daemon.sock"`
	}
	sandboxRun(w, script, nil).succeeds()
}

func TestSandboxPassesOnOnlyTheStreams(t *testing.T) {
	needLandlock(t)
	w := newWorld(t)
	put(t, w.at(".env"), "secret")
	// The last descriptor is that of ls itself.
	if got := w.sh(w.dir, w.binary+" run src -- sh -c 'ls /proc/self/fd > /dev/stdout' 7< src/.env > log; xargs < log"); got != "0 1 2 3" {
		t.Errorf("the command has the descriptors %s", got)
	}
}

func TestSandboxLeavesTheTerminal(t *testing.T) {
	needLandlock(t)
	p, _ := newWorld(t).onTerminal("run", "src", "--", "sh", "-ec", "stty size < /dev/tty; stty size < $(tty); echo fine > /dev/stderr")
	p.succeeds()
	p.says("fine")
}

func TestSandboxFlags(t *testing.T) {
	onEachSandboxRoute(t, func(w *world, _ string, start sandboxRoute) {
		put(w.t, w.at("file"), "mine")
		first, second := w.mkdir("first"), w.mkdir("second, too")
		start(w, sandboxPrelude+fmt.Sprintf(`cd %s; touch first/made 'second, too/made'; denied "touch made"`, w.dir),
			[]string{"--writable", "first", "--writable", second}).succeeds()
		must(w.t, exists(first+"/made")())
		start(w, sandboxPrelude+fmt.Sprintf(`cd %s; rm first/made; denied "cat src/file"; denied "touch home/made"`, w.dir), []string{"--writable", w.dir}).succeeds()
		start(w, fmt.Sprintf("cd %s; cp src/file made", w.dir), []string{"--no-sandbox"}).succeeds()
		must(w.t, holds(w.path("made"), "mine")())
	})
}

func TestSandboxRefusesBadFlags(t *testing.T) {
	w := newWorld(t)
	for flags, want := range map[string]string{
		"--writable=": "empty", "--writable absent": "create it first", "--writable src": "keep tasks out", "--no-network --no-sandbox": "cannot go with",
	} {
		sandboxRun(w, "true", strings.Fields(flags)).fails(want)
	}
}

func TestSandboxNoNetwork(t *testing.T) {
	needPrograms(t, "bash")
	onEachSandboxRoute(t, func(w *world, _ string, start sandboxRoute) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(w.t, err)
		defer listener.Close()
		for _, kind := range []string{"tcp", "udp"} {
			connect := fmt.Sprintf("bash -c 'echo hello > /dev/%s/127.0.0.1/%d'", kind, listener.Addr().(*net.TCPAddr).Port)
			start(w, connect, nil).succeeds()
			start(w, sandboxPrelude+`denied "`+connect+`"; echo offline > `+kind, []string{"--no-network"}).succeeds()
			must(w.t, holds(w.at(kind), "offline\n")())
		}
	})
}

func TestSandboxProfile(t *testing.T) {
	needLandlock(t)
	w := newBareWorld(t)
	for flag, want := range map[string]protocol.SandboxProfile{
		"--no-auth":    {CwdOnly: true, AllowNetwork: true, AllowExec: true},
		"--no-network": {CwdOnly: true, AllowExec: true},
		"--no-sandbox": {AllowNetwork: true, AllowExec: true},
	} {
		_, answer := call(t, http.MethodPost, w.startExecutor("--no-auth", flag).url, invitation("dlg", "", protocol.Archive, protocol.ReadWrite))
		var accept protocol.Accept
		must(t, json.Unmarshal([]byte(answer), &accept))
		if got := *accept.Constraints.Sandbox; got != want {
			t.Errorf("%s: the profile is %+v, want %+v", flag, got, want)
		}
	}
}

func TestManifest(t *testing.T) {
	onEachSandboxRoute(t, func(w *world, route string, start sandboxRoute) {
		task := start(w, `cmp "$AWCP_MANIFEST" ../.awcp/manifest.json; touch made; echo "at $AWCP_MANIFEST."; `+w.archivePause(), nil,
			"--ttl", "5m", "--hide", "private", "--protect", "*.lock", "--max-deletes", "7")
		path := task.says(`at (\S+)\.\n`)
		describes := func() error {
			lease := w.status("last")
			text, err := os.ReadFile(path)
			must(w.t, err)
			var got protocol.Manifest
			must(w.t, json.Unmarshal(text, &got))
			want := protocol.Manifest{
				Version: "1", DelegationID: lease.ID, Resources: []protocol.ManifestResource{{Name: "workspace", Mode: protocol.ReadWrite}},
				Grants:    protocol.Grants{Hide: []string{"private"}, Protect: []string{"*.lock"}, MaxDeletes: new(int64(7))},
				ExpiresAt: got.ExpiresAt, View: protocol.ViewLive,
			}
			if route == "archive" {
				want.View = protocol.ViewFrozen
			}
			// The executor counts the time left from when it hears of it.
			if diff := cmp.Diff(want, got); diff != "" || got.ExpiresAt.Sub(lease.ActiveLease.ExpiresAt.Time).Abs() > patience || strings.Contains(string(text), w.dir) {
				return fmt.Errorf("for a lease until %v, the manifest is %s\n%s", lease.ActiveLease.ExpiresAt, text, diff)
			}
			return nil
		}
		must(w.t, describes())
		w.start("renew", "last", "--ttl", "30m").succeeds()
		eventually(w.t, describes)
		w.archiveResume()
		task.succeeds()
		must(w.t, absent(strings.TrimSuffix(path, "/.awcp/manifest.json"))())
		if got := w.sh(w.src, "ls -A"); got != "made" {
			w.t.Errorf("the source has %q", got)
		}
	})
}
