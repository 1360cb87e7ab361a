//go:build linux

package sandbox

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

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A sandboxRoute starts a script on the source, with flags for the sandbox and for the lease.
type sandboxRoute func(w *harness.World, script string, sandbox []string, lease ...string) *harness.Process

func sandboxRun(w *harness.World, script string, sandbox []string, lease ...string) *harness.Process {
	return w.Start(slices.Concat([]string{"run", w.Src}, sandbox, lease, []string{"--", "sh", "-ec", script})...)
}

func sandboxDelegate(transport string) sandboxRoute {
	return func(w *harness.World, script string, sandbox []string, lease ...string) *harness.Process {
		return w.Delegate(w.StartExecutor(sandbox...).URL, script, append(lease, "--transport", transport)...)
	}
}

func onEachSandboxRoute(t *testing.T, test func(w *harness.World, name string, start sandboxRoute)) {
	for name, route := range map[string]sandboxRoute{
		"run": sandboxRun, "mount": sandboxDelegate("mount"), "sshfs": sandboxDelegate("sshfs"), "archive": sandboxDelegate("archive"),
	} {
		t.Run(name, func(t *testing.T) {
			harness.NeedLandlock(t)
			test(harness.NewWorld(t), name, route)
		})
	}
}

// sandboxPrelude defines "denied", which ends the script unless its command is refused.
const sandboxPrelude = `denied() {
	if said=$(sh -ec "$1" 2>&1 </dev/null); then echo "allowed: $1" >&2; exit 1; fi
	case $said in *"ermission denied"* | *"not permitted"* | *cross-device*) ;; *) echo "$1: $said" >&2; exit 1 ;; esac
}
`

// sandboxProxy makes a module proxy of files, with one module.
func sandboxProxy(w *harness.World) string {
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
	for name, start := range map[string]sandboxRoute{"run": sandboxRun, "delegate": sandboxDelegate("mount")} {
		t.Run(name, func(t *testing.T) {
			harness.NeedLandlock(t)
			w := harness.NewWorld(t)
			harness.Put(t, w.At("go.mod"), "module example.invalid/ask\n\ngo 1.21\n")
			// A library, since a program would have its runtime compiled into the task's empty cache.
			harness.Put(t, w.At("ask.go"), "package ask\nimport \"example.invalid/answer\"\nconst Ask = answer.Answer\n")
			w.Sh(w.Src, "git init -q; git add .; git commit -qm first")
			start(w, `export GOPROXY=`+sandboxProxy(w)+` GOSUMDB=off GOFLAGS=
				go get example.invalid/answer@v1.0.0; go build -o ask.a .
				mkdir a b; mktemp > a/temp; ln a/temp b/linked; perl -e 'rename "a/temp", "b/moved" or die $!'
				git add .; git commit -qm built`, nil).Succeeds()
			if got := w.Sh(w.Src, "git fsck --strict; git status --porcelain; git ls-files | xargs"); got != "ask.a ask.go b/linked b/moved go.mod go.sum" {
				t.Errorf("at the source: %q", got)
			}
			if left := w.Sh(w.Home, "find work -mindepth 2 -maxdepth 2 ! -name .state"); left != "" {
				t.Errorf("left behind: %s", left)
			}
		})
	}
}

func TestSandboxedNPM(t *testing.T) {
	harness.NeedPrograms(t, "npm", "node")
	harness.NeedLandlock(t)
	w := harness.NewWorld(t)
	harness.Put(t, w.At("package.json"), `{"name": "app", "version": "1.0.0"}`)
	harness.Put(t, w.At("package/package.json"), `{"name": "left", "version": "1.0.0"}`)
	sandboxRun(w, "tar -czf left.tgz package; npm --offline --no-audit --no-fund --no-update-notifier install ./left.tgz", nil).Succeeds()
	harness.Must(t, harness.Exists(w.At("node_modules/left/package.json"))())
}

func TestSandboxKeepsTheTaskIn(t *testing.T) {
	onEachSandboxRoute(t, func(w *harness.World, _ string, start sandboxRoute) {
		harness.Put(w.T, w.At(".env"), "secret")
		harness.Put(w.T, w.Path("outside/file"), "public")
		harness.Must(w.T, os.Symlink(w.Src, w.Path("alias")))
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
			echo inside > /dev/stdout; echo inside > made`, w.Dir, w.Daemon.Cmd.Process.Pid), nil).Succeeds()
		harness.Must(w.T, harness.Holds(w.At("made"), "inside\n")())
		harness.Must(w.T, harness.Holds(w.Path("outside/file"), "public")())
	})
}

func TestSandboxKeepsLeasesApart(t *testing.T) {
	harness.NeedLandlock(t)
	w := harness.NewWorld(t)
	harness.Put(t, w.At("file"), "first")
	url := w.StartExecutor("--work-dir", w.Mkdir("work")).URL
	for _, transport := range []string{"mount", "archive"} {
		first := w.Delegate(url, `echo "at $PWD $$."; sleep 100`, "--transport", transport)
		dir, pid, _ := strings.Cut(first.Says(`at (.+)\.`), " ")
		id := w.Status("last").ID
		w.Start("delegate", w.Mkdir("second"), "--peer", url, "--prompt", sandboxPrelude+fmt.Sprintf(`
			denied "cat %[1]s/file"; denied "touch %[1]s/new"; denied "cat /proc/%[2]s/cwd/file"; denied "cat ../../.state/tasks.db"`, dir, pid)).Succeeds()
		w.Start("cancel", id).Succeeds()
		first.Wait()
	}
}

func TestSandboxAndTheDaemon(t *testing.T) {
	harness.NeedLandlock(t)
	w := harness.NewWorld(t)
	// On any kernel, the socket is of no use without the token.
	script := sandboxPrelude + fmt.Sprintf(`denied "%s list"`, w.Binary)
	if harness.LandlockVersion() >= 6 {
		script += fmt.Sprintf(`; denied "kill -0 $PPID"; denied "kill -0 %d"`, w.Daemon.Cmd.Process.Pid)
	}
	if harness.LandlockVersion() >= 9 {
		script += `; denied "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(shift) or die \$!' $AWCP_HOME/daemon.sock"`
	}
	sandboxRun(w, script, nil).Succeeds()
}

func TestSandboxPassesOnOnlyTheStreams(t *testing.T) {
	harness.NeedLandlock(t)
	w := harness.NewWorld(t)
	harness.Put(t, w.At(".env"), "secret")
	// The last descriptor is that of ls itself.
	if got := w.Sh(w.Dir, w.Binary+" run src -- sh -c 'ls /proc/self/fd > /dev/stdout' 7< src/.env > log; xargs < log"); got != "0 1 2 3" {
		t.Errorf("the command has the descriptors %s", got)
	}
}

func TestSandboxLeavesTheTerminal(t *testing.T) {
	harness.NeedLandlock(t)
	p, _ := harness.NewWorld(t).OnTerminal("run", "src", "--", "sh", "-ec", "stty size < /dev/tty; stty size < $(tty); echo fine > /dev/stderr")
	p.Succeeds()
	p.Says("fine")
}

func TestSandboxFlags(t *testing.T) {
	onEachSandboxRoute(t, func(w *harness.World, _ string, start sandboxRoute) {
		harness.Put(w.T, w.At("file"), "mine")
		first, second := w.Mkdir("first"), w.Mkdir("second, too")
		start(w, sandboxPrelude+fmt.Sprintf(`cd %s; touch first/made 'second, too/made'; denied "touch made"`, w.Dir),
			[]string{"--writable", "first", "--writable", second}).Succeeds()
		harness.Must(w.T, harness.Exists(first+"/made")())
		start(w, sandboxPrelude+fmt.Sprintf(`cd %s; rm first/made; denied "cat src/file"; denied "touch home/made"`, w.Dir), []string{"--writable", w.Dir}).Succeeds()
		start(w, fmt.Sprintf("cd %s; cp src/file made", w.Dir), []string{"--no-sandbox"}).Succeeds()
		harness.Must(w.T, harness.Holds(w.Path("made"), "mine")())
	})
}

func TestSandboxRefusesBadFlags(t *testing.T) {
	w := harness.NewWorld(t)
	for flags, want := range map[string]string{
		"--writable=": "empty", "--writable absent": "create it first", "--writable src": "keep tasks out", "--no-network --no-sandbox": "cannot go with",
	} {
		sandboxRun(w, "true", strings.Fields(flags)).Fails(want)
	}
}

func TestSandboxNoNetwork(t *testing.T) {
	harness.NeedPrograms(t, "bash")
	onEachSandboxRoute(t, func(w *harness.World, _ string, start sandboxRoute) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		harness.Must(w.T, err)
		defer listener.Close()
		for _, kind := range []string{"tcp", "udp"} {
			connect := fmt.Sprintf("bash -c 'echo hello > /dev/%s/127.0.0.1/%d'", kind, listener.Addr().(*net.TCPAddr).Port)
			start(w, connect, nil).Succeeds()
			start(w, sandboxPrelude+`denied "`+connect+`"; echo offline > `+kind, []string{"--no-network"}).Succeeds()
			harness.Must(w.T, harness.Holds(w.At(kind), "offline\n")())
		}
	})
}

func TestSandboxProfile(t *testing.T) {
	harness.NeedLandlock(t)
	w := harness.NewBareWorld(t)
	for flag, want := range map[string]protocol.SandboxProfile{
		"--no-auth":    {CwdOnly: true, AllowNetwork: true, AllowExec: true},
		"--no-network": {CwdOnly: true, AllowExec: true},
		"--no-sandbox": {AllowNetwork: true, AllowExec: true},
	} {
		_, answer := harness.Call(t, http.MethodPost, w.StartExecutor("--no-auth", flag).URL, harness.Invitation("dlg", "", protocol.Archive, protocol.ReadWrite))
		var accept protocol.Accept
		harness.Must(t, json.Unmarshal([]byte(answer), &accept))
		if got := *accept.Constraints.Sandbox; got != want {
			t.Errorf("%s: the profile is %+v, want %+v", flag, got, want)
		}
	}
}

func TestManifest(t *testing.T) {
	onEachSandboxRoute(t, func(w *harness.World, route string, start sandboxRoute) {
		task := start(w, `cmp "$AWCP_MANIFEST" ../.awcp/manifest.json; touch made; echo "at $AWCP_MANIFEST."; `+w.UntilResumed(), nil,
			"--ttl", "5m", "--hide", "private", "--protect", "*.lock", "--max-deletes", "7")
		path := task.Says(`at (\S+)\.\n`)
		describes := func() error {
			lease := w.Status("last")
			text, err := os.ReadFile(path)
			harness.Must(w.T, err)
			var got protocol.Manifest
			harness.Must(w.T, json.Unmarshal(text, &got))
			want := protocol.Manifest{
				Version: "1", DelegationID: lease.ID, Resources: []protocol.ManifestResource{{Name: "workspace", Mode: protocol.ReadWrite}},
				Grants:    protocol.Grants{Hide: []string{"private"}, Protect: []string{"*.lock"}, MaxDeletes: new(int64(7))},
				ExpiresAt: got.ExpiresAt, View: protocol.ViewLive,
			}
			if route == "archive" {
				want.View = protocol.ViewFrozen
			}
			// The executor counts the time left from when it hears of it.
			if diff := cmp.Diff(want, got); diff != "" || got.ExpiresAt.Sub(lease.ActiveLease.ExpiresAt.Time).Abs() > harness.Patience || strings.Contains(string(text), w.Dir) {
				return fmt.Errorf("for a lease until %v, the manifest is %s\n%s", lease.ActiveLease.ExpiresAt, text, diff)
			}
			return nil
		}
		harness.Must(w.T, describes())
		w.Start("renew", "last", "--ttl", "30m").Succeeds()
		harness.Eventually(w.T, describes)
		w.Resume()
		task.Succeeds()
		harness.Must(w.T, harness.Absent(strings.TrimSuffix(path, "/.awcp/manifest.json"))())
		if got := w.Sh(w.Src, "ls -A"); got != "made" {
			w.T.Errorf("the source has %q", got)
		}
	})
}
