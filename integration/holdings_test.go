//go:build linux

package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// noteHoldings returns a check that the daemon and e hold no more than they do now. Both need --pprof.
func (w *world) noteHoldings(e executor) func() error {
	w.t.Helper()
	w.start("list").succeeds() // the daemon is then serving on all its listeners
	delegator, executor := w.targets(e)
	before, goroutines := w.holdings(w.daemon, e.process), map[target]int{}
	for _, tg := range []target{delegator, executor} {
		goroutines[tg], _ = tg.goroutines()
	}
	return func() (err error) {
		for what, n := range w.holdings(w.daemon, e.process) {
			if n > before[what] {
				err = errors.Join(err, fmt.Errorf("left behind: %s (%d, up from %d)", what, n, before[what]))
			}
		}
		for tg, most := range goroutines {
			if n, stacks := tg.goroutines(); n > most {
				err = errors.Join(err, fmt.Errorf("up from %d: %s", most, stacks))
			}
		}
		return err
	}
}

func (tg target) goroutines() (n int, stacks string) {
	tg.t.Helper()
	_, stacks = tg.get("/debug/pprof/goroutine?debug=1", tg.bearer())
	_, err := fmt.Sscanf(stacks, "goroutine profile: total %d", &n)
	must(tg.t, err)
	return n, stacks
}

var (
	inodeNumber = regexp.MustCompile(`:\[\d+\]$`)
	// keptOnPurpose are a lease's history, what is remembered of a source, and the folder for those of "run".
	keptOnPurpose = regexp.MustCompile(`^(leases(/[^/]+(/events\.jsonl|/journal(/.*)?)?)?|tracked(/.*)?|work/run)$`)
)

// holdings counts what leases take, and must give back.
func (w *world) holdings(processes ...*process) map[string]int {
	held := map[string]int{"a mount": len(w.mounts())}
	for _, p := range processes {
		for _, descriptor := range p.procFiles("fd/*") {
			if leadsTo, err := os.Readlink(descriptor); err == nil {
				held["the "+p.cmd.Args[1]+"'s descriptor of "+inodeNumber.ReplaceAllString(leadsTo, "")]++
			}
		}
		for _, list := range p.procFiles("task/*/children") {
			children, _ := os.ReadFile(list)
			held["a child of the "+p.cmd.Args[1]] += len(strings.Fields(string(children)))
		}
	}
	_ = fs.WalkDir(os.DirFS(w.home), ".", func(path string, _ fs.DirEntry, _ error) error {
		if !keptOnPurpose.MatchString(path) {
			held["the file "+path]++
		}
		return nil
	})
	return held
}

func (p *process) procFiles(pattern string) []string {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, pattern))
	return paths
}

// inotifyOf counts the instances that have any watch.
func inotifyOf(p *process) (instances, watches int) {
	for _, path := range p.procFiles("fdinfo/*") {
		info, _ := os.ReadFile(path)
		if n := strings.Count(string(info), "\ninotify wd:"); n > 0 {
			instances, watches = instances+1, watches+n
		}
	}
	return instances, watches
}
