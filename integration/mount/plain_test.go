//go:build linux

package mount

import (
	"errors"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
	"github.com/awcp-mount/awcp-mount/integration/internal/player"
	"github.com/awcp-mount/awcp-mount/integration/internal/sshd"
	"github.com/awcp-mount/awcp-mount/protocol"
	"github.com/awcp-mount/awcp-mount/sshca"
)

// A plainMount is our executor's mount of the source, served by OpenSSH as the reference would have it.
type plainMount struct {
	*harness.World
	mnt, url string
	link     *netsim.Proxy
}

func mountOverOpenSSH(w *harness.World, mode protocol.AccessMode) plainMount {
	t := w.T
	t.Helper()
	harness.NeedPrograms(t, sshd.Binary)
	harness.NeedMounts(t)
	ca, err := sshca.Open(w.Path("ca"))
	harness.Must(t, err)
	harness.Put(t, w.Path("ca.pub"), ca.PublicKey())
	server, err := sshd.Start(w.Mkdir("sshd"), "TrustedUserCAKeys "+w.Path("ca.pub"))
	harness.Must(t, err)
	w.AtEnd(server.Close)
	m := plainMount{World: w, mnt: w.Path("work/dlg/workspace"), url: w.StartExecutor("--no-auth", "--work-dir", w.Path("work"), "--writable", w.Mkdir("out")).URL}
	m.link, err = netsim.Start(server.Addr, 0)
	harness.Must(t, err)
	w.AtEnd(m.link.Close)
	harness.Must(t, os.Symlink(w.Src, w.Mkdir("export")+"/workspace"))

	key, expires := sshca.NewKey(), time.Now().Add(10*time.Minute)
	certificate, err := ca.Issue(server.User, key.Public, expires)
	harness.Must(t, err)
	host, port := splitAddress(m.link.Addr())
	harness.Call(t, http.MethodPost, m.url, harness.Invitation("dlg", "touch "+w.Path("out/ready")+"; "+w.Until("done"), protocol.SSHFS, mode))
	harness.Call(t, http.MethodPost, m.url, protocol.Start{
		Header: protocol.NewHeader(protocol.TypeStart, "dlg"), Lease: protocol.Lease{ExpiresAt: protocol.TimeOf(expires), AccessMode: mode},
		Handle: protocol.Handle{
			Transport: protocol.SSHFS, Endpoint: &protocol.Endpoint{Host: host, Port: port, User: server.User},
			ExportLocator: w.Path("export") + "/", Credential: &protocol.Credential{PrivateKey: key.Private, Certificate: certificate + "\n"},
		},
	})
	harness.Eventually(t, harness.Exists(w.Path("out/ready")))
	return m
}

func (m plainMount) completes() {
	m.T.Helper()
	m.Signal("done")
	if _, events := harness.Call(m.T, http.MethodGet, m.url+"/tasks/dlg/events", ""); !strings.Contains(events, `"type":"done"`) {
		m.T.Fatalf("the events: %s", events)
	}
}

func TestMountOverOpenSSH(t *testing.T) {
	harness.NeedPrograms(t, "git", "sqlite3")
	w := harness.NewBareWorld(t)
	large := strings.Repeat("0123456789", 400_000)
	harness.Put(t, w.At("dir/large"), large)
	harness.Put(t, w.At("edited"), "before")
	harness.Must(t, os.Symlink("dir/large", w.At("link")))
	m := mountOverOpenSSH(w, protocol.ReadWrite)
	harness.Must(t, harness.SameTrees(w.Src, m.mnt))
	w.Sh(m.mnt, `
		cp link copy; (umask 077; echo x > private); touch -d @1000000000 private
		git init -q; git add .; git commit -qm first; git gc -q
		sqlite3 db 'create table t(n); insert into t values(7)'
		exec 3> open 4< open; rm open; echo kept >&3; sync .; grep -q kept <&4`)
	for script, message := range map[string]string{"mkdir dir": "File exists", "rmdir dir": "not empty", "cat missing": "No such file"} {
		w.Shell(m.mnt, script).Fails(message)
	}

	w.Sh(w.Src, "printf after! > edited; mv dir moved; echo new > new")
	harness.Eventually(t, func() error {
		return errors.Join(harness.Holds(m.mnt+"/edited", "after!")(), harness.Holds(m.mnt+"/moved/large", large)(), harness.Absent(m.mnt+"/dir")(), harness.Exists(m.mnt+"/new")())
	})
	m.link.Cut()
	w.Sh(m.mnt, "cmp copy moved/large; ls > /dev/null")
	harness.Eventually(t, func() error { return os.WriteFile(m.mnt+"/later", []byte("after the cut"), 0o644) })
	m.completes()
	harness.Must(t, errors.Join(harness.Holds(w.At("copy"), large)(), harness.Holds(w.At("later"), "after the cut")()))
	if got := w.Sh(w.Src, "git fsck; stat -c '%a %Y' private; sqlite3 db 'select n from t'"); got != "600 1000000000\n7" {
		t.Errorf("at the source: %q", got)
	}
}

// OpenSSH knows nothing of leases, so only the mount can refuse.
func TestReadOnlyMountOverOpenSSH(t *testing.T) {
	m := mountOverOpenSSH(harness.NewBareWorld(t), protocol.ReadOnly)
	m.Shell(m.mnt, "touch file").Fails("Read-only file system")
	m.completes()
}

func TestMountOverOpenSSHBehavesLikeADisk(t *testing.T) {
	w := harness.NewBareWorld(t)
	count := max(1, player.Sequences()/4)
	for i := range count {
		for _, root := range []string{w.Src, w.Path("plain")} {
			harness.Must(t, player.New(root+"/"+strconv.Itoa(i), uint64(*player.FirstSeed+i)).Furnish())
		}
	}
	m := mountOverOpenSSH(w, protocol.ReadWrite)
	for i := range count {
		name, seed := "/"+strconv.Itoa(i), uint64(*player.FirstSeed+i)
		playAlike(t, player.New(w.Path("plain")+name, seed), player.New(m.mnt+name, seed), player.SFTPMoves)
	}
	harness.Must(t, harness.SameTrees(w.Path("plain"), m.mnt))
	m.completes()
	harness.Must(t, harness.SameTrees(w.Path("plain"), w.Src))
}

func TestSSHFSTransportBetweenOurOwn(t *testing.T) {
	w := harness.NewWorld(t)
	task := w.Delegate(w.StartExecutor().URL, "echo one > file; sync file; echo waiting; until test -e go; do sleep 0.05; done; echo two >> file", "--transport", "SSHFS")
	task.Says("waiting")
	w.KillDaemon()
	harness.Put(t, w.At("go"), "")
	task.Succeeds()
	harness.Must(t, harness.Holds(w.At("file"), "one\ntwo\n")())
}
