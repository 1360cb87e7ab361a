//go:build linux

package peers

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/sshd"
)

func TestSSHFindsItsMachineAmongSeveralOfOneName(t *testing.T) {
	harness.NeedRoot(t)
	harness.NeedPrograms(t, "unshare")
	w := harness.NewWorld(t)
	box := w.StartSSHHost()
	harness.Put(t, filepath.Join(box.Home, ".profile"), `cd; echo >> logins; node=node$(( $(wc -l < logins) % 3 ))
		export AWCP_HOME=$HOME/$node; exec unshare --uts sh -c "echo $node > /proc/sys/kernel/hostname; exec sh"`)
	task := onPeer(w, "ssh://box?program="+w.Binary, "echo ready; "+w.Until("cut")+"; echo work > file", "--transport", "archive")
	task.Says("ready")
	box.Cut()()
	task.Says("the task is on node1, but the login has led to node0")
	w.Signal("cut")
	task.Succeeds()
	harness.Must(t, harness.Holds(w.At("file"), "work\n")())
}

func TestSSHTriesNoEmptyPasswordOnAJumpHost(t *testing.T) {
	w := harness.NewWorld(t)
	box := w.StartSSHHost()
	jump, err := sshd.Start(w.Mkdir("jump"), "AuthenticationMethods password", "PasswordAuthentication yes")
	harness.Must(t, err)
	defer jump.Close()
	_, port, _ := net.SplitHostPort(jump.Addr)
	settings, err := os.ReadFile(box.Config)
	harness.Must(t, err)
	harness.Put(t, box.Config, fmt.Sprintf("Host box\nProxyJump jump\nHost jump\nPort %s\nBatchMode no\nUserKnownHostsFile %s\nHost *\n%s",
		port, w.Path("jump", "known_hosts"), settings))
	w.Refuses(onPeer(w, "ssh://box", "true"), "cannot reach ssh://box", "nobody is there to answer", "password")
	if log, err := os.ReadFile(w.Path("jump", "sshd.log")); err != nil || strings.Contains(string(log), "Failed") {
		t.Fatalf("the jump host has logged %s (%v)", log, err)
	}
}
