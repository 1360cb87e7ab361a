//go:build linux

package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// A standIn is an executor that only hands the test its START. It ignores read-only leases and cancels.
type standIn struct {
	url      string
	starts   chan *protocol.Start
	finished chan struct{}
	// hold, if set, is the type of message whose first sender gets no answer.
	hold    protocol.MessageType
	held    chan struct{}
	holding atomic.Bool
}

func (w *world) newStandIn(hold protocol.MessageType) *standIn {
	s := &standIn{starts: make(chan *protocol.Start, 8), finished: make(chan struct{}), hold: hold, held: make(chan struct{}, 8)}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /awcp", s.answer)
	routes.HandleFunc("GET /awcp/tasks/{id}/events", func(out http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(out).Flush()
		select {
		case <-s.finished:
			fmt.Fprint(out, "data: {\"type\":\"done\",\"summary\":\"stood in\"}\n\n")
		case <-r.Context().Done():
		}
	})
	server := httptest.NewServer(routes)
	w.atEnd(server.Close)
	s.url = server.URL
	return s
}

func (s *standIn) answer(out http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var header protocol.Header
	if _ = json.Unmarshal(body, &header); header.Type == s.hold && !s.holding.Swap(true) {
		s.held <- struct{}{}
		<-r.Context().Done()
		return
	}
	if message, _ := protocol.Decode(body); header.Type == protocol.TypeStart {
		s.starts <- message.(*protocol.Start)
	}
	_ = json.NewEncoder(out).Encode(protocol.Accept{Header: protocol.NewHeader(protocol.TypeAccept, header.DelegationID)})
}

// A stockLease is one of transport sshfs, with what OpenSSH's programs need to use it.
type stockLease struct {
	*standIn
	task   *process
	config string
}

func (w *world) lendToStock(flags ...string) stockLease {
	w.t.Helper()
	needPrograms(w.t, "ssh", "sftp", "sshfs")
	l := stockLease{standIn: w.newStandIn(""), config: w.path("ssh_config")}
	l.task = w.delegate(l.url, "", append(flags, "--transport", "sshfs")...)
	var handle protocol.Handle
	select {
	case start := <-l.starts:
		handle = start.Handle
	case <-l.task.exited:
		w.t.Fatal(l.task)
	}
	must(w.t, errors.Join(os.WriteFile(w.path("key"), []byte(handle.Credential.PrivateKey), 0o600),
		os.WriteFile(w.path("key-cert.pub"), []byte(handle.Credential.Certificate), 0o600)))
	put(w.t, l.config, fmt.Sprintf("HostName %s\nPort %d\nUser %s\nIdentityFile %s\nIdentitiesOnly yes\n"+
		"StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nBatchMode yes\nLogLevel ERROR\n",
		handle.Endpoint.Host, handle.Endpoint.Port, handle.Endpoint.User, w.path("key")))
	return l
}

func (w *world) sftp(l stockLease, commands ...string) *process {
	w.t.Helper()
	cmd := w.command("sftp", "-F", l.config, "-b", "-", "lease")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n"))
	return w.launch(cmd)
}

// sshfs returns the workspace in a stock mount.
func (w *world) sshfs(l stockLease) string {
	w.t.Helper()
	mnt := w.mkdir("sshfs")
	w.launch(w.command("sshfs", "-f", "-F", l.config, "lease:/", mnt))
	w.atEnd(func() { _ = exec.Command("fusermount3", "-uqz", mnt).Run() })
	eventually(w.t, exists(mnt+"/workspace"))
	return mnt + "/workspace"
}

func TestStockSFTP(t *testing.T) {
	w := newWorld(t)
	put(t, w.path("secret"), "outside")
	large := strings.Repeat("0123456789", 300_000)
	put(t, w.at("large"), large)
	must(t, os.Symlink(w.dir, w.at("escape")))
	l := w.lendToStock()
	w.sh(w.dir, "printf script > local; chmod 750 local")
	w.sftp(l, "cd workspace", "get large copy", "mkdir dir", "put -f local dir/a", "rename dir/a dir/b", "put copy back", "ln -s large link", "df", "rm large").succeeds()
	must(t, errors.Join(holds(w.path("copy"), large)(), holds(w.at("back"), large)(), absent(w.at("large"))()))
	if got := w.sh(w.src, "stat -c %a dir/b; readlink link"); got != "750\nlarge" {
		t.Errorf("at the source: %q", got)
	}
	for _, command := range []string{"get " + w.path("secret") + " leak", "get workspace/../../secret leak", "get workspace/escape/secret leak", "put local workspace/escape/leak"} {
		w.sftp(l, command).fails()
	}
	must(t, absent(w.path("leak"))())
	w.launch(w.command("ssh", "-F", l.config, "lease", "touch", w.path("ran"))).fails()
	close(l.finished)
	l.task.succeeds()
	w.sftp(l, "ls").fails()
}

func TestStockSSHFS(t *testing.T) {
	needPrograms(t, "git")
	w := newWorld(t)
	l := w.lendToStock()
	mnt := w.sshfs(l)
	w.sh(mnt, `
		(umask 077; mkdir private; echo x > private/file)
		for i in $(seq 2000); do echo $i; done >> log
		git init -q; git add .; git commit -qm first`)
	// What is done to an open file must not reach the file that has its old name.
	moved := openFile(t, mnt+"/old")
	_, err := moved.WriteString("moved away")
	must(t, errors.Join(err, moved.Sync(), os.Rename(mnt+"/old", mnt+"/new")))
	put(t, mnt+"/old", "successor")
	must(t, errors.Join(moved.Truncate(5), moved.Close(), holds(w.at("new"), "moved")(), holds(w.at("old"), "successor")()))
	if got := w.sh(w.src, "stat -c %a private private/file; seq 2000 | cmp - log; git fsck"); got != "700\n600" {
		t.Errorf("at the source: %q", got)
	}
	close(l.finished)
	l.task.succeeds()
}

func TestReadOnlyHoldsAgainstStockSSHFS(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("file"), "mine")
	l := w.lendToStock("--read-only")
	mnt := w.sshfs(l)
	w.sh(mnt, "grep -q mine file")
	for _, script := range []string{"echo theirs > file", "echo x >> file", "rm file", "mv file b", "mkdir d", "chmod 777 file", "ln -s a b", "touch new"} {
		w.shell(mnt, script).fails("Permission denied")
	}
	if got := w.sh(w.src, "stat -c '%n %a' *; cat file"); got != "file 644\nmine" {
		t.Errorf("at the source: %q", got)
	}
	close(l.finished)
}

func TestAccessIsCutWithoutTheExecutorsHelp(t *testing.T) {
	t.Parallel()
	for state, flags := range map[protocol.State][]string{protocol.StateCancelled: nil, protocol.StateExpired: {"--ttl", "8s"}} {
		t.Run(string(state), func(t *testing.T) {
			w := newWorld(t)
			l := w.lendToStock(flags...)
			mnt := w.sshfs(l)
			writer := w.shell(mnt, "while :; do echo x >> log; echo wrote; sleep 0.05; done")
			writer.says("wrote")
			if state == protocol.StateCancelled {
				w.start("cancel", "last").succeeds()
			}
			l.task.fails("its access was cut")
			w.ends(state, protocol.Code(strings.ToUpper(string(state))))
			writer.fails()
			w.sftp(l, "ls").fails()
		})
	}
}

func splitAddress(address string) (string, uint16) {
	host, port, _ := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 16)
	return host, uint16(number)
}
