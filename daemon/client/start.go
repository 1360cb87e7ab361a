package client

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/home"
	"github.com/awcp-mount/awcp-mount/daemon/internal/socket"
)

const startPoll = time.Millisecond

// ensureDaemon returns once a daemon has answered, which also keeps it from leaving for a while.
func (c *Client) ensureDaemon(ctx context.Context) error {
	var exited <-chan error
	for !c.answers(ctx) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if exited == nil {
			var err error
			if exited, err = c.startDaemon(); err != nil {
				return err
			}
		}
		select {
		case err := <-exited:
			if exited = nil; err != nil {
				return err
			}
		case <-time.After(startPoll):
		}
	}
	return nil
}

func (c *Client) answers(ctx context.Context) bool {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, socket.URL+"/health", nil)
	response, err := c.http.Do(request)
	if err == nil {
		_ = response.Body.Close()
	}
	return err == nil
}

// startDaemon returns a channel that receives when the daemon exits, with its complaint if it had one.
func (c *Client) startDaemon() (<-chan error, error) {
	if c.program == "" {
		return nil, fmt.Errorf("no daemon is running in %s; start one with \"awcp-mount daemon\"", c.home)
	}
	logPath := filepath.Join(c.home, home.DaemonLog)
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(c.program, "daemon", "--on-demand")
	cmd.Dir, cmd.Env, cmd.Stderr = "/", append(os.Environ(), "AWCP_HOME="+c.home), log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the daemon: %w", err)
	}
	exited := make(chan error, 1)
	go func() {
		if cmd.Wait() == nil || !cmd.ProcessState.Exited() {
			exited <- nil // another has the lock, or it was killed
			return
		}
		text, _ := os.ReadFile(logPath)
		text = bytes.TrimSpace(text)
		exited <- fmt.Errorf("the daemon did not start; %s ends with: %s", logPath, text[bytes.LastIndexByte(text, '\n')+1:])
	}()
	return exited, nil
}
