package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

const (
	smallRepository = 72
	// A no-op lasts milliseconds, so it is repeated more than a row is.
	noopRuns = 5
)

// A delegation is a measurement of whole leases, on loopback.
type delegation struct {
	name string
	// measure returns a sentence for the report.
	measure func(context.Context, *trial) (string, error)
}

var allDelegations = []delegation{{"noop", measureNoop}, {"archive", measureArchive}}

func (d delegation) String() string { return d.name }

func (b *benchmark) measureDelegation(ctx context.Context, d delegation) (_ string, err error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	t := &trial{benchmark: b, link: allLinks[0]}
	defer func() { err = errors.Join(err, t.close()) }()
	if t.dir, err = os.MkdirTemp(b.dir, ""); err != nil {
		return "", err
	}
	t.source = filepath.Join(t.dir, "source")
	t.onClose(func() error { return os.RemoveAll(t.dir) })
	return d.measure(ctx, t)
}

// A pair is a daemon and an executor, which runs each prompt in a shell.
type pair struct {
	daemon, executor *service
	delegate         command
}

func (t *trial) startPair(ctx context.Context) (*pair, error) {
	// The executor mounts in its work directory, which must stay outside what clean-up deletes.
	work, err := makeTempDir("awcp-bench-work-")
	if err != nil {
		return nil, err
	}
	t.onClose(func() error { return errors.Join(os.RemoveAll(filepath.Join(work, ".state")), os.Remove(work)) })
	listen, _, err := t.routeFreePort()
	if err != nil {
		return nil, err
	}
	p := &pair{delegate: command{"env", t.homeEnv(), t.binary, "delegate", "--peer", listen, t.source}}
	if p.daemon, err = t.serveDaemon(ctx); err == nil {
		p.executor, err = t.serve(ctx, filepath.Join(work, ".state", "tasks.db"), "executor", "--listen", listen, "--work-dir", work, "--", "sh", "-e")
	}
	return p, errors.Join(err, syncDisk(t.dir))
}

func timed(do func() error) (time.Duration, error) {
	start := time.Now()
	err := do()
	return time.Since(start), err
}

func measureNoop(ctx context.Context, t *trial) (string, error) {
	fill := fmt.Sprintf(`mkdir "$0"; cd "$0"; for i in $(seq %d); do mkdir -p d$((i %% 8)); seq 1000 > d$((i %% 8))/f$i; done`, smallRepository)
	err := runAll(ctx, command{"sh", "-ec", fill, t.source}, git(t.source, "init"), git(t.source, "add", "."),
		git(t.source, "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "commit", "--message=Small"))
	if err := errors.Join(err, t.makeMountPoint()); err != nil {
		return "", err
	}
	if t.mounter, err = lendBySSHD(ctx, t); err != nil {
		return "", err
	}
	p, err := t.startPair(ctx)
	if err != nil {
		return "", err
	}
	var ours, theirs []time.Duration
	for range noopRuns * t.repeats {
		delegated, err := timed(func() error {
			return runAll(ctx, append(p.delegate, "--transport", "mount", "--prompt", "test -d .git"))
		})
		mounted, mountErr := timed(func() error {
			once := &trial{benchmark: t.benchmark, dir: t.dir, view: t.view, mounter: t.mounter}
			return errors.Join(once.mountAndWait(ctx), once.close())
		})
		if err := errors.Join(err, mountErr); err != nil {
			return "", err
		}
		ours, theirs = append(ours, delegated), append(theirs, mounted)
	}
	return fmt.Sprintf("A no-op `delegate` of a %d-file repository takes %s. sshfs takes %s to mount and unmount it, %sx as long (medians of %d).",
		smallRepository, formatDuration(median(ours)), formatDuration(median(theirs)), formatNumber(float64(median(theirs))/float64(median(ours))), len(ours)), nil
}

func measureArchive(ctx context.Context, t *trial) (string, error) {
	for _, dir := range []string{"a", "b"} {
		if err := errors.Join(os.MkdirAll(filepath.Join(t.source, dir), 0o755), t.linkLargeFile(filepath.Join(t.source, dir))); err != nil {
			return "", err
		}
	}
	p, err := t.startPair(ctx)
	if err != nil {
		return "", err
	}
	// The task changes every file, so that all of it comes back.
	took, err := timed(func() error {
		return runAll(ctx, append(p.delegate, "--transport", "archive", "--max-size", "none", "--max-file-size", "none", "--prompt", "echo x | tee -a */"+largeFile))
	})
	if err != nil {
		return "", err
	}
	check := command{"sh", "-ec", `for f in "$1"/*/*; do (cat "$0"; echo x) | cmp - "$f"; done`, filepath.Join(t.benchmark.dir, largeFile), t.source}
	daemon, daemonErr := peakMemory(p.daemon)
	executor, executorErr := peakMemory(p.executor)
	return fmt.Sprintf("An archive of %d MiB goes out and comes back whole in %s. The daemon's RSS peaks at %d MiB, and the executor's at %d MiB.",
		2*largeMiB, formatDuration(took), daemon, executor), errors.Join(runAll(ctx, check), daemonErr, executorErr)
}

// peakMemory is in MiB. It works on Linux only.
func peakMemory(s *service) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Pid))
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0, errors.Join(errors.New("cannot read a process's peak memory"), err)
	}
	kib, err := strconv.Atoi(string(match[1]))
	return (kib + 1023) / 1024, err
}
