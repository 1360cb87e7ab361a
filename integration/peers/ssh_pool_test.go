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
	w.Env = append(w.Env, "SSH_ASKPASS=/bin/false", "DISPLAY=", "WAYLAND_DISPLAY=") // some systems set it in every shell, though ssh uses it only with a display
	onPeer(w, "ssh://box", "true").Fails("nobody is there to answer")
	if log, err := os.ReadFile(w.Path("jump", "sshd.log")); err != nil || strings.Contains(string(log), "Failed") {
		t.Fatalf("the jump host has logged %s (%v)", log, err)
	}
}

// A question can outlive its ssh. Its parent is then whatever adopts orphans, such as the user's systemd.
func TestSSHQuestionEndsNoParentButItsLogin(t *testing.T) {
	w := harness.NewBareWorld(t)
	w.Prints(w.Dir, "AWCP_ASK_ON=nobody setsid "+w.Binary+" 'Password: ' 2>/dev/null || echo spared", "spared")
}
