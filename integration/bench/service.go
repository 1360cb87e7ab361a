package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"
)

const (
	readyTimeout = 30 * time.Second
	stopTimeout  = 10 * time.Second
)

// A service is a child that runs until it is stopped.
type service struct {
	command command
	process *os.Process
	log     string
	exited  chan struct{}
	waitErr error // set before exited is closed
}

// startService runs c with its output in a new file in logDir.
func startService(logDir string, c command, env ...string) (*service, error) {
	log, err := os.CreateTemp(logDir, "log-")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := c.prepare()
	cmd.Env = append(cmd.Environ(), env...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s := &service{command: c, process: cmd.Process, log: log.Name(), exited: make(chan struct{})}
	go func() {
		defer close(s.exited)
		s.waitErr = cmd.Wait()
	}()
	return s, nil
}

// await waits until the service is ready, and gives up if it exits.
func (s *service) await(ctx context.Context, ready condition) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	err := poll(ctx, func() (bool, error) {
		select {
		case <-s.exited:
			return false, errors.New("it exited")
		default:
			return ready()
		}
	})
	if err != nil {
		return s.explain(fmt.Errorf("not ready: %w", err))
	}
	return nil
}

// stop fails if the service had to be killed.
func (s *service) stop() error {
	_ = s.process.Signal(syscall.SIGTERM)
	if s.exitsWithin(stopTimeout) {
		return nil
	}
	_ = syscall.Kill(-s.process.Pid, syscall.SIGKILL)
	s.exitsWithin(stopTimeout)
	return s.explain(fmt.Errorf("killed %v after SIGTERM", stopTimeout))
}

func (s *service) exitsWithin(limit time.Duration) bool {
	select {
	case <-s.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

// exitError reports a non-zero exit. It is valid after stop has succeeded.
func (s *service) exitError() error {
	if s.waitErr != nil {
		return s.explain(s.waitErr)
	}
	return nil
}

// explain quotes the log, which is deleted with the trial.
func (s *service) explain(err error) error {
	said, _ := os.ReadFile(s.log)
	return fmt.Errorf("%s: %w\n%s", s.command, err, tail(said))
}

type condition func() (bool, error)

// poll waits for done. Its pause bounds the precision of the rows that use it.
func poll(ctx context.Context, done condition) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Millisecond):
		}
	}
}

func exists(path string) condition {
	return func() (bool, error) {
		_, err := os.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		return err == nil, err
	}
}
