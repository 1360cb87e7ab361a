package main

import "context"

// A row is a piece of work to time.
type row struct {
	name  string
	title string
	// prepare, if set, readies the trial's files before the source is lent.
	prepare func(context.Context, *trial) error
	// measure mounts the view, does the work and reports its time and output.
	measure func(context.Context, *trial) (outcome, error)
}

var allRows = []row{
	{name: "status-cold", title: "cold `git status`", measure: cold(gitStatus)},
	{name: "status-warm", title: "warm `git status`", measure: warm(gitStatus)},
	{name: "status-task", title: "warm `git status`, as a task runs it", measure: warm(taskGitStatus)},
	{name: "grep-cold", title: "cold `grep -r`", measure: cold(grep)},
	{name: "grep-warm", title: "warm `grep -r`", measure: warm(grep)},
	{name: "untar", title: "untar", prepare: prepareUntar, measure: measureUntar},
	{name: "rm", title: "`rm -rf`", measure: measureRemove},
	{name: "commit", title: "`sed -i` on 50 files, commit", measure: measureCommit},
	{name: "read", title: "read 512 MiB", prepare: prepareRead, measure: measureRead},
	{name: "write", title: "write 512 MiB", prepare: prepareWrite, measure: measureWrite},
	{name: "edit", title: "source edit visible to `stat` and read", measure: measureEdit},
}

func (r row) String() string { return r.name }
