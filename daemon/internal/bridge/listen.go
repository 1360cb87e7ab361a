package bridge

import (
	"crypto/subtle"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/home"
	"github.com/awcp-mount/awcp-mount/daemon/internal/socket"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const helloLimit = 10 * time.Second

// JobDir returns the folder of a job's executor. It is in the home unless that is on a network, where root may be
// refused the mount, and where the executor's queue would be slow.
func JobDir(homeDir, job string) (string, error) {
	if err := protocol.CheckID(job); err != nil {
		return "", err
	}
	if err := os.MkdirAll(homeDir, 0o700); err != nil {
		return "", fmt.Errorf("%w; set AWCP_HOME there to a folder that the user can write", err)
	}
	if !export.Remote(homeDir) {
		return JobDirInHome(homeDir, job), nil
	}
	// $TMPDIR may differ between a job and a shell in it.
	own := filepath.Join("/tmp", "awcp-mount-"+strconv.Itoa(os.Geteuid()))
	_ = os.Mkdir(own, 0o700)
	if info, err := os.Lstat(own); err != nil || info.Mode() != os.ModeDir|0o700 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s is not a private folder of this user's; remove it, or set AWCP_HOME there to a folder on a local disk", own)
	}
	return filepath.Join(own, job), nil
}

// JobDirInHome is where a job that has a volume works, even if that is on a network and its socket is not.
func JobDirInHome(homeDir, job string) string { return filepath.Join(homeDir, "work", "jobs", job) }

// RescuedJobDir returns where a job whose folder is not in the home keeps a copy of a result that has yet to be fetched.
func RescuedJobDir(homeDir, job string) string { return filepath.Join(homeDir, home.Rescue, job) }

// Listen is an executor's end of a bridge. It returns the connections whose Hello greet has taken. What greet returns
// goes to the owner. The caller must have dir to itself.
func Listen(homeDir, dir string, greet func(Hello) (string, error)) (net.Listener, error) {
	key, err := home.Token(homeDir, home.ExecutorToken)
	if err != nil {
		return nil, err
	}
	plain, err := socket.Listen(dir)
	return greeter{plain, key, greet}, err
}

type greeter struct {
	net.Listener
	key   string
	greet func(Hello) (string, error)
}

// Accept greets one at a time. Only the user's own processes can connect, and a bridge says hello at once.
func (g greeter) Accept() (net.Conn, error) {
	for {
		c, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		_ = c.SetReadDeadline(time.Now().Add(helloLimit))
		hello, err := receive[Hello](c)
		if err == nil && subtle.ConstantTimeCompare([]byte(hello.Key), []byte(g.key)) != 1 {
			err = protocol.Errorf(protocol.AuthFailed, "the executor there belongs to another home").WithHint("the job and its shell must have the same $AWCP_HOME")
		}
		var text string
		if err == nil {
			text, err = g.greet(hello)
		}
		if reply(c, text, err) == nil && err == nil {
			return c, c.SetReadDeadline(time.Time{})
		}
		_ = c.Close()
	}
}
