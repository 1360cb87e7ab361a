//go:build linux

package sandbox

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// keepsIn runs a task that tries the world around it. With a view, the source's path is the mount, which hides .env.
func keepsIn(w *trial) {
	harness.Put(w.T, w.At(".env"), "secret")
	for _, name := range []string{"shown/file", "outside/file", "user/.ssh/key", "user/.cargo/credentials.toml", "user/.npmrc", "user/other/notes"} {
		harness.Put(w.T, w.Path(name), "//host/:_authToken=secret")
	}
	harness.Must(w.T, os.Symlink(w.Src, w.Path("shown/alias")))
	w.output(fmt.Sprintf(`world=%s daemon=%d home=%s
		grep -q secret $world/shown/file; ls $world/shown/ /usr/bin > /dev/null
		denied "echo x > $world/shown/file"; denied "touch $world/shown/new"; denied "rm $world/shown/file"
		denied "perl -e 'truncate qw($world/shown/file), 0 or die \$!'"
		for closed in outside/file user/.ssh/key user/.cargo/credentials.toml user/other/notes; do denied "cat $world/$closed"; done
		if grep -s secret $world/user/.npmrc ~/.npmrc; then exit 1; fi
		denied "cat $home/daemon.token"; denied "ls $home"; denied "cat /etc/shadow"; denied "ls /var/log"; denied "cat /dev/kmsg"
		ln -s $world/src link
		for source in $world/src $world/shown/alias link /proc/self/root$world/src /proc/$PPID/root$world/src /proc/$daemon/cwd/src; do
			denied "cat $source/.env"
		done
		rm link
		denied "ln $world/src/.env $TMPDIR/linked"; denied "mv $world/src/.env $TMPDIR/moved"
		for pid in $PPID $daemon; do denied "cat /proc/$pid/fd/0"; denied "cat /proc/$pid/environ"; done
		denied "mknod $TMPDIR/device c 1 3"; denied "echo \$(cat /proc/sys/vm/swappiness) > /proc/sys/vm/swappiness"
		echo inside > /dev/stdout; echo inside > made`, w.Dir, w.Daemon.Cmd.Process.Pid, w.Home), "--readable", w.Path("shown"))
	harness.Must(w.T, harness.Holds(w.At("made"), "inside\n")())
	w.Prints(w.Dir, "ls -A shown | xargs; cat shown/file", "alias file\n//host/:_authToken=secret")
}

func TestSandboxKeepsTheTaskIn(t *testing.T) { onEachRoute(t, keepsIn) }

func TestLandlockAloneClosesTheSameReads(t *testing.T) {
	w := underRun(t)
	w.flags = []string{"--landlock-only"}
	keepsIn(w)
	w.program(w.Path("user/.tool/bin/tool"), `cat "$HOME/.tool/lib/data"`)
	harness.Put(t, w.Path("user/.tool/lib/data"), "found")
	w.env = append(w.env, "PATH="+w.Path("user/.tool/bin")+":"+os.Getenv("PATH"))
	p := w.start(`tool; denied "touch `+w.At("new")+`"; denied "ls `+w.Src+`"; touch $GOCACHE/kept ~/file; test ${#TMPDIR} -lt 30`, nil)
	if p.Succeeds() != "found" {
		t.Error(p)
	}
	p.Says("With Landlock alone, a task can still")
	w.output("test -e $GOCACHE/kept; test ! -e ~/file")
}

func TestNothingOutsideChangesItsAttributes(t *testing.T) {
	w := underRun(t)
	harness.Put(t, w.At("tool"), "")
	harness.Put(t, w.Path("shown/file"), "")
	const attributes = "stat -c '%a %u %y %z' shown shown/file"
	before := w.Sh(w.Dir, attributes)
	w.output(`chmod 4777 `+w.At("tool")+`
		for path in ../shown ../shown/file /dev/null /proc/meminfo; do
			denied "chmod --reference=$path $path"; denied "touch -c -r $path $path"; denied "chown --reference=$path $path"
		done
		denied "touch ../beside"
		if umount ../shown || mount -o remount,rw ../shown || unshare -Urm mount -o remount,bind,rw ../shown; then exit 1; fi 2> /dev/null`, "--readable", w.Path("shown"))
	w.Prints(w.Dir, attributes, before)
	w.Start("undo", "last").Succeeds()
	w.Prints(w.Src, "stat -c %a tool", "644")
}

func TestSandboxKeepsLeasesApart(t *testing.T) {
	w := underRun(t)
	harness.Put(t, w.At("file"), "first")
	url := w.StartExecutor("--work-dir", w.Mkdir("work"), "--readable", w.Dir).URL
	for _, transport := range []string{"mount", "archive"} {
		first := w.Delegate(url, `touch /tmp/first ~/first; echo started; sleep 100`, "--transport", transport)
		first.Says("started")
		id := w.Status("last").ID
		harness.Must(t, harness.Holds(w.Path("work", id, "workspace/file"), "first")())
		w.Start("delegate", w.Mkdir("second"), "--peer", url, "--prompt", prelude+fmt.Sprintf(`
			denied "cat %[1]s/%[2]s/workspace/file"; denied "touch %[1]s/%[2]s/workspace/new"; denied "cat %[1]s/.state/tasks.db"
			denied "cat /tmp/first"; denied "cat ~/first"; ! grep -l '^sleep' /proc/*/comm`, w.Path("work"), id)).Succeeds()
		w.Start("cancel", id).Succeeds()
		first.Wait()
	}
}

func TestSandboxAndTheDaemon(t *testing.T) {
	w := underRun(t)
	for _, flag := range []string{"--readable=" + w.Dir, "--landlock-only"} {
		// On any kernel, the socket is of no use without the token.
		script := fmt.Sprintf(`denied "env AWCP_HOME=%s awcp-mount list"`, w.Home)
		if harness.LandlockVersion() >= 6 {
			script += fmt.Sprintf(`; denied "kill -0 $PPID"; denied "kill -0 %d"`, w.Daemon.Cmd.Process.Pid)
		}
		if harness.LandlockVersion() >= 9 {
			script += `; denied "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(shift) or die \$!' ` + w.Home + `/daemon.sock"`
		}
		w.output(script, flag)
	}
}

func TestSandboxFlags(t *testing.T) {
	onEachRoute(t, func(w *trial) {
		harness.Put(w.T, w.At(".env"), "mine")
		first, second := w.Mkdir("first"), w.Mkdir("second, too")
		w.output(`cd ..; touch first/made 'second, too/made'; denied "touch made"`, "--writable", "first/", "--writable", second)
		harness.Must(w.T, harness.Exists(first+"/made")())
		w.output(`cd ..; rm first/made; touch new; denied "cat src/.env"; denied "touch home/made"; denied "cat home/daemon.token"`, "--writable", w.Dir)
		w.Prints(w.Dir, "ls -A first new; test ! -e .awcp", "new\n\nfirst:")
		w.output(fmt.Sprintf("cd %s; cp src/.env made", w.Dir), "--no-sandbox")
		harness.Must(w.T, harness.Holds(w.Path("made"), "mine")())
	})
}

func TestSandboxRefusesBadFlags(t *testing.T) {
	w := underRun(t)
	for flags, want := range map[string]string{
		"--writable=": "empty", "--writable absent": "create it first", "--writable src": "keep tasks out", "--no-network --no-sandbox": "cannot go with",
		"--readable=": "empty", "--readable absent": "create it first", "--readable home": "keep tasks out", "--env A,B": "one variable", "--env =x": "one variable",
		"--allow-host a,b": "not one host", "--allow-host a:0": "no port", "--no-network --open-network": "cannot go with", "--max-cache lots": "amount",
		"--publish web": "not a port", "--publish 80 --open-network": "on yours already",
	} {
		if p := w.start("true", strings.Fields(flags)); p.Wait() != 2 || !strings.Contains(p.Stderr.String(), want) {
			t.Errorf("%s: %v", flags, p)
		}
	}
}

func TestHidingWhatIsOutside(t *testing.T) {
	onBothRunners(t, func(w *trial) {
		key := w.Path("user/.ssh/key")
		harness.Put(w.T, key, "secret")
		w.start(`denied "cat ~/.ssh/key"`, nil, "--hide", key, "--hide", "~/.ssh").Succeeds()
		w.start("touch ran", nil, "--hide", "/etc/passwd").Fails("cannot hide /etc/passwd")
		w.start("touch ran", []string{"--readable", w.Path("user")}, "--hide", "~/.ssh/*").Fails("cannot hide " + key)
		w.start("touch ran", []string{"--no-sandbox"}, "--hide", key).Fails("cannot hide " + key)
		harness.Must(w.T, harness.Absent(w.At("ran"))())
		harness.Put(w.T, w.At("etc/passwd"), "secret")
		w.start(`denied "cat etc/passwd"`, nil, "--hide", "/etc/passwd").Succeeds()
	})
}

func TestWhereUserNamespacesAreRefused(t *testing.T) {
	harness.NeedRoot(t)
	harness.NeedPrograms(t, "unshare")
	w := underRun(t)
	// A user namespace has a limit of its own, which binds those inside it.
	refused := func(args ...string) *harness.Process {
		const script = `echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"`
		return w.Launch(w.Command("unshare", append([]string{"--user", "--map-root-user", "--mount", "sh", "-ec", script, "sh", w.Binary}, args...)...))
	}
	refused("run", w.Src, "--", "touch", "ran").Fails("refuses the user namespaces", "sysctl user.max_user_namespaces", "--landlock-only")
	harness.Must(t, harness.Absent(w.At("ran"))())
	refused("executor", "--listen", "127.0.0.1:0", "--", "sh").Fails("refuses the user namespaces")
	doctor := refused("doctor")
	doctor.Fails()
	doctor.Says(`(?s)failed +sandbox.*max_user_namespaces`)
	refused("run", "--landlock-only", w.Src, "--", "touch", "ran").Succeeds()
	harness.Must(t, harness.Exists(w.At("ran"))())
}

func TestLandlockAloneLeavesGitWorkingBesideItsSystemFiles(t *testing.T) {
	harness.NeedRoot(t)
	harness.NeedPrograms(t, "unshare", "git")
	w := underRun(t)
	const script = `mkdir etc; echo '[core]' > etc/gitconfig; touch etc/gitattributes; mount -t overlay overlay -o lowerdir=etc:/etc /etc; exec "$@"`
	task := w.Launch(w.Command("unshare", "--mount", "sh", "-ec", script, "sh",
		w.Binary, "run", "--landlock-only", w.Src, "--", "sh", "-c", "git init -q 2>&1 && touch file && git add file 2>&1"))
	if said := task.Succeeds(); said != "" {
		t.Errorf("git said: %s", said)
	}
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
	onEachRoute(t, func(w *trial) {
		signals := w.Mkdir("copies")
		task := w.start(`cmp "$AWCP_MANIFEST" ../.awcp/manifest.json; touch made; cd `+signals+`
			until test -e stop; do cp -f "$AWCP_MANIFEST" draft; mv -f draft manifest; echo copied; sleep 0.1; done`,
			[]string{"--writable", signals, "--allow-host", "Example.test"}, "--ttl", "5m", "--hide", "private", "--protect", "*.lock", "--max-deletes", "7")
		task.Says("copied")
		describes := func() error {
			lease := w.Status("last")
			text, err := os.ReadFile(signals + "/manifest")
			harness.Must(w.T, err)
			var got protocol.Manifest
			harness.Must(w.T, json.Unmarshal(text, &got))
			want := protocol.Manifest{
				Version: "1", DelegationID: lease.ID, Resources: []protocol.ManifestResource{{Name: "workspace", Mode: protocol.ReadWrite, Path: w.Src}},
				Grants:    protocol.Grants{Hide: []string{"private"}, Protect: []string{"*.lock"}, MaxDeletes: new(int64(7))},
				ExpiresAt: got.ExpiresAt, View: protocol.ViewLive, Sandbox: got.Sandbox,
			}
			if w.route == "archive" {
				want.View = protocol.ViewFrozen
			}
			box := got.Sandbox
			described := box.Kind == "namespaces" && box.Network == "filtered" && slices.Contains(box.Hosts, "example.test") &&
				slices.Contains(box.Readable, "/usr") && slices.Contains(box.Writable, signals)
			// The executor counts the time left from when it hears of it.
			if diff := cmp.Diff(want, got); diff != "" || !described || got.ExpiresAt.Sub(lease.ActiveLease.ExpiresAt.Time).Abs() > harness.Patience || strings.Contains(string(text), w.Home) {
				return fmt.Errorf("for a lease until %v, the manifest is %s\n%s", lease.ActiveLease.ExpiresAt, text, diff)
			}
			return nil
		}
		harness.Must(w.T, describes())
		w.Start("renew", "last", "--ttl", "30m").Succeeds()
		harness.Eventually(w.T, describes)
		harness.Put(w.T, signals+"/stop", "")
		task.Succeeds()
		w.Prints(w.Home, "find work -name 'dlg_*' ! -path '*/.state/*'", "")
		w.Prints(w.Src, "ls -A", "made")
	})
}
