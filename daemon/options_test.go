package daemon_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/daemon"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/daemon/delegator"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
)

// ended returns a context with which a daemon starts, and leaves at once.
func ended(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func TestAnEmptyHomeIsNotTheWorkingDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	_, clientErr := client.New("", "")
	_, openErr := delegator.Open(delegator.Config{})
	for name, err := range map[string]error{
		"client.New": clientErr, "delegator.Open": openErr,
		"ServeDelegator": daemon.ServeDelegator(ended(t), daemon.DelegatorOptions{}),
		"ServeExecutor":  daemon.ServeExecutor(ended(t), daemon.ExecutorOptions{Listen: "127.0.0.1:0", Config: executor.Config{Run: takeNote}}),
	} {
		if err == nil || !strings.Contains(err.Error(), "no home") {
			t.Errorf("%s gives %v", name, err)
		}
	}
	if left, err := os.ReadDir("."); err != nil || len(left) > 0 {
		t.Errorf("the working directory holds %v (%v)", left, err)
	}
}

func TestAClientStartsItsDaemonFromRelativePaths(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	check(t, os.WriteFile("program", []byte("#!/bin/sh\necho \"in $AWCP_HOME\" >&2; exit 1"), 0o755))
	c, err := client.New("home", "./program")
	check(t, err)
	if _, err := c.List(t.Context()); err == nil || !strings.HasSuffix(err.Error(), "in "+filepath.Join(dir, "home")) {
		t.Errorf("got %v", err)
	}
}

func TestReadyIsOptional(t *testing.T) {
	home := t.TempDir()
	check(t, daemon.ServeDelegator(ended(t), daemon.DelegatorOptions{Config: delegator.Config{Home: home}}))
	check(t, daemon.ServeExecutor(ended(t), daemon.ExecutorOptions{Home: home, Listen: "127.0.0.1:0", Config: executor.Config{Run: takeNote}}))
}
