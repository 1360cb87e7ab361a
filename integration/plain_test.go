//go:build linux

package integration

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
	"github.com/awcp-mount/awcp-mount/integration/internal/sshd"
	"github.com/awcp-mount/awcp-mount/protocol"
	"github.com/awcp-mount/awcp-mount/sshca"
)

// call sends an executor with no token a request, and returns the answer's status and body.
func call[B any](t *testing.T, method, url string, body B) (int, string) {
	t.Helper()
	text, err := json.Marshal(body)
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(text))
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	var answer bytes.Buffer
	_, err = answer.ReadFrom(response.Body)
	must(t, err)
	return response.StatusCode, answer.String()
}

func invitation(id, prompt string, transport protocol.Transport, mode protocol.AccessMode) protocol.Invite {
	return protocol.Invite{
		Header: protocol.NewHeader(protocol.TypeInvite, id), Task: protocol.Task{Prompt: prompt},
		Lease: protocol.LeaseConfig{TTL: 600, AccessMode: mode}, Requirements: protocol.Requirements{Transport: transport},
		Environment: protocol.Environment{Resources: []protocol.Resource{{Name: "workspace", Type: protocol.Filesystem, Mode: protocol.ReadWrite}}},
	}
}

// A plainMount is our executor's mount of the source, served by OpenSSH as the reference would have it.
type plainMount struct {
	*world
	mnt, url string
	link     *netsim.Proxy
}

func (w *world) mountOverOpenSSH(mode protocol.AccessMode) plainMount {
	t := w.t
	t.Helper()
	needPrograms(t, sshd.Binary)
	ca, err := sshca.Open(w.path("ca"))
	must(t, err)
	put(t, w.path("ca.pub"), ca.PublicKey())
	server, err := sshd.Start(w.mkdir("sshd"), "TrustedUserCAKeys "+w.path("ca.pub"))
	must(t, err)
	w.atEnd(server.Close)
	m := plainMount{world: w, mnt: w.path("work/dlg/workspace"), url: w.startExecutor("--no-auth", "--work-dir", w.path("work"), "--writable", w.mkdir("out")).url}
	m.link, err = netsim.Start(server.Addr, 0)
	must(t, err)
	w.atEnd(m.link.Close)
	must(t, os.Symlink(w.src, w.mkdir("export")+"/workspace"))

	key, expires := sshca.NewKey(), time.Now().Add(10*time.Minute)
	certificate, err := ca.Issue(server.User, key.Public, expires)
	must(t, err)
	host, port := splitAddress(m.link.Addr())
	call(t, http.MethodPost, m.url, invitation("dlg", fmt.Sprintf("cd %s; touch out/ready; until test -e done; do sleep 0.05; done", w.dir), protocol.SSHFS, mode))
	call(t, http.MethodPost, m.url, protocol.Start{
		Header: protocol.NewHeader(protocol.TypeStart, "dlg"), Lease: protocol.Lease{ExpiresAt: protocol.TimeOf(expires), AccessMode: mode},
		Handle: protocol.Handle{
			Transport: protocol.SSHFS, Endpoint: &protocol.Endpoint{Host: host, Port: port, User: server.User},
			ExportLocator: w.path("export") + "/", Credential: &protocol.Credential{PrivateKey: key.Private, Certificate: certificate + "\n"},
		},
	})
	eventually(t, exists(w.path("out/ready")))
	return m
}

func (m plainMount) completes() {
	m.t.Helper()
	put(m.t, m.path("done"), "")
	if _, events := call(m.t, http.MethodGet, m.url+"/tasks/dlg/events", ""); !strings.Contains(events, `"type":"done"`) {
		m.t.Fatalf("the events: %s", events)
	}
}

func TestMountOverOpenSSH(t *testing.T) {
	needPrograms(t, "git", "sqlite3")
	w := newBareWorld(t)
	large := strings.Repeat("0123456789", 400_000)
	put(t, w.at("dir/large"), large)
	put(t, w.at("edited"), "before")
	must(t, os.Symlink("dir/large", w.at("link")))
	m := w.mountOverOpenSSH(protocol.ReadWrite)
	must(t, sameTrees(w.src, m.mnt))
	w.sh(m.mnt, `
		cp link copy; (umask 077; echo x > private); touch -d @1000000000 private
		git init -q; git add .; git commit -qm first; git gc -q
		sqlite3 db 'create table t(n); insert into t values(7)'
		exec 3> open 4< open; rm open; echo kept >&3; sync .; grep -q kept <&4`)
	for script, message := range map[string]string{"mkdir dir": "File exists", "rmdir dir": "not empty", "cat missing": "No such file"} {
		w.shell(m.mnt, script).fails(message)
	}

	w.sh(w.src, "printf after! > edited; mv dir moved; echo new > new")
	eventually(t, func() error {
		return errors.Join(holds(m.mnt+"/edited", "after!")(), holds(m.mnt+"/moved/large", large)(), absent(m.mnt+"/dir")(), exists(m.mnt+"/new")())
	})
	m.link.Cut()
	w.sh(m.mnt, "cmp copy moved/large; ls > /dev/null")
	eventually(t, func() error { return os.WriteFile(m.mnt+"/later", []byte("after the cut"), 0o644) })
	m.completes()
	must(t, errors.Join(holds(w.at("copy"), large)(), holds(w.at("later"), "after the cut")()))
	if got := w.sh(w.src, "git fsck; stat -c '%a %Y' private; sqlite3 db 'select n from t'"); got != "600 1000000000\n7" {
		t.Errorf("at the source: %q", got)
	}
}

// OpenSSH knows nothing of leases, so only the mount can refuse.
func TestReadOnlyMountOverOpenSSH(t *testing.T) {
	m := newBareWorld(t).mountOverOpenSSH(protocol.ReadOnly)
	m.shell(m.mnt, "touch file").fails("Read-only file system")
	m.completes()
}

func TestMountOverOpenSSHBehavesLikeADisk(t *testing.T) {
	w := newBareWorld(t)
	count := max(1, *sequences/4)
	for i := range count {
		for _, root := range []string{w.src, w.path("plain")} {
			must(t, newPlayer(root+"/"+strconv.Itoa(i), uint64(*firstSeed+i)).furnish())
		}
	}
	m := w.mountOverOpenSSH(protocol.ReadWrite)
	for i := range count {
		name, seed := "/"+strconv.Itoa(i), uint64(*firstSeed+i)
		playAlike(t, newPlayer(w.path("plain")+name, seed), newPlayer(m.mnt+name, seed), sftpMoves)
	}
	must(t, sameTrees(w.path("plain"), m.mnt))
	m.completes()
	must(t, sameTrees(w.path("plain"), w.src))
}

func TestSSHFSTransportBetweenOurOwn(t *testing.T) {
	w := newWorld(t)
	task := w.delegate(w.startExecutor().url, "echo one > file; sync file; echo waiting; until test -e go; do sleep 0.05; done; echo two >> file", "--transport", "SSHFS")
	task.says("waiting")
	w.killDaemon()
	put(t, w.at("go"), "")
	task.succeeds()
	must(t, holds(w.at("file"), "one\ntwo\n")())
}
