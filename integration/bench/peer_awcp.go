package main

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

func awcpVersion(_ context.Context, opts options) (string, error) {
	info, err := buildinfo.ReadFile(opts.binary)
	if err != nil {
		return "", fmt.Errorf("%w; build ./cmd/awcp-mount and name it with -binary", err)
	}
	return fmt.Sprintf("awcp-mount %s (%s)", info.Main.Version, info.GoVersion), nil
}

func lendByAWCP(ctx context.Context, t *trial) (*mounter, error) {
	binary, err := filepath.Abs(t.binary)
	if err != nil {
		return nil, err
	}
	home, ticket := filepath.Join(t.dir, "home"), filepath.Join(t.dir, "ticket")
	if err := os.Mkdir(home, 0o700); err != nil {
		return nil, err
	}
	env := []string{"AWCP_HOME=" + home}
	serve := func(readyFile string, c command) error {
		s, err := startService(t.dir, c, env...)
		if err != nil {
			return err
		}
		t.onClose(s.stop)
		return s.await(ctx, exists(readyFile))
	}

	if err := serve(filepath.Join(home, "daemon.sock"), command{binary, "daemon"}); err != nil {
		return nil, err
	}
	listen, advertise, err := t.routeFreePort()
	if err != nil {
		return nil, err
	}
	share := command{binary, "share", "--listen", listen, "--advertise", advertise, "--ticket", ticket, t.source}
	if err := serve(ticket, share); err != nil {
		return nil, err
	}
	return &mounter{command: command{binary, "mount", ticket, t.view}, env: env, exitsZero: true}, nil
}

// routeFreePort returns an address to listen on, and the route to it. It holds
// the port meanwhile, lest the proxy be given the same one.
func (t *trial) routeFreePort() (listen, dial string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", "", err
	}
	defer listener.Close()
	listen = listener.Addr().String()
	dial, err = t.route(listen)
	return listen, dial, err
}
