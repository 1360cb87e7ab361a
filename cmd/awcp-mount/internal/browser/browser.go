// Package browser opens a URL that holds a secret.
package browser

import (
	"context"
	"errors"
	"fmt"
	"html"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// Open shows url in the user's browser, and returns when that fails or ctx ends. Any process can read
// a command line, so the browser is given a file in the private directory dir, which leads on to url.
func Open(ctx context.Context, dir, url string) error {
	file, err := os.CreateTemp(dir, "page-*.html")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = fmt.Fprintf(file, `<!doctype html><meta http-equiv="refresh" content="0;url=%s"><a href="%[1]s">awcp-mount</a>`, html.EscapeString(url))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	cmd := exec.Command(opener, file.Name())
	// The opener may become the browser, which Ctrl-C must not close.
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	failed := make(chan error, 1)
	go func() {
		if err := cmd.Run(); err != nil {
			failed <- fmt.Errorf("%s: %w", opener, err)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}
