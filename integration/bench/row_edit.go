package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// editProbeCommand is the first argument with which this program runs as its
// own child. Starting a process for each look would swamp the time measured.
const editProbeCommand = "edit-probe"

// prefetchPause lets what a first read sets off finish, so that the mount is at
// rest when the edit is made.
const prefetchPause = 500 * time.Millisecond

func measureEdit(ctx context.Context, t *trial) (outcome, error) {
	self, err := os.Executable()
	if err != nil {
		return outcome{}, err
	}
	if err := t.mountAndWait(ctx); err != nil {
		return outcome{}, err
	}
	probe := command{self, editProbeCommand, filepath.Join(t.source, notesFile), filepath.Join(t.view, notesFile)}
	said, err := probe.run(ctx)
	if err != nil {
		return outcome{}, err
	}
	took, err := time.ParseDuration(strings.TrimSpace(said))
	return outcome{took: took}, err
}

// probeEdit caches a file in the view, appends to it at the source, and prints
// how long the view took to show that.
func probeEdit(source, view string) error {
	const edit = "edited\n"
	old, err := os.ReadFile(view)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(source, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	time.Sleep(prefetchPause)

	start := time.Now()
	if _, err := file.WriteString(edit); err != nil {
		return err
	}
	// The parent enforces the time limit.
	if err := poll(context.Background(), shows(view, string(old)+edit)); err != nil {
		return err
	}
	fmt.Println(time.Since(start))
	return nil
}

// shows looks as git and make do: it opens the file only once stat says that it
// has changed. Opening first would make sshfs refresh its cached attributes.
func shows(path, content string) condition {
	return func() (bool, error) {
		info, err := os.Stat(path)
		if err != nil || info.Size() != int64(len(content)) {
			return false, err
		}
		seen, err := os.ReadFile(path)
		return string(seen) == content, err
	}
}
