package daemon

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"

	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/daemon/internal/home"
	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
)

// ExecutorOptions describe an executor's process.
type ExecutorOptions struct {
	Home   string
	Listen string
	// Config's WorkDir, RescueDir and Token default to those of the home.
	Config executor.Config
	// Ready is called with the executor's URL once it is served.
	Ready func(url string)
}

// ServeExecutor runs an executor until ctx ends, and then stops its tasks.
func ServeExecutor(ctx context.Context, options ExecutorOptions) error {
	listener, err := httpapi.Listen(options.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	if !httpapi.Loopback(listener.Addr().String()) {
		return fmt.Errorf("%s is not a loopback address; listen on 127.0.0.1, and reach it through an SSH tunnel", options.Listen)
	}
	config := options.Config
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	config.WorkDir = cmp.Or(config.WorkDir, filepath.Join(options.Home, "work", port))
	config.RescueDir = cmp.Or(config.RescueDir, RescueDir(options.Home))
	if config.Token == "" && !config.NoAuth {
		if config.Token, err = home.Token(options.Home, home.ExecutorToken); err != nil {
			return err
		}
	}
	e, err := executor.New(config)
	if err != nil {
		return err
	}
	options.Ready("http://" + listener.Addr().String() + "/awcp")
	return serve(ctx, &http.Server{Handler: e}, []net.Listener{listener}, e.Close)
}
