package main

import (
	"context"
	"slices"
)

// A row is a piece of work to time.
type row struct {
	name  string
	title string
	// prepare, if set, readies the trial's files before the source is lent.
	prepare func(context.Context, *trial) error
	// measure mounts the view, does the work and reports its time and output.
	measure func(context.Context, *trial) (outcome, error)
	waitsOn wait
}

// A wait is what a rival can spend minutes of a row on, while using hardly any CPU.
type wait int

const (
	nothing wait = iota
	roundTrips
	refetching // the round trips of a peer that does not keep what it has read
	cacheExpiry
)

var treeRows = []row{
	{name: "status-cold", title: "cold `git status`", measure: cold(gitStatus), waitsOn: roundTrips},
	{name: "status-warm", title: "warm `git status`", measure: warm(gitStatus)},
	{name: "status-task", title: "warm `git status`, as a task runs it", measure: warm(taskGitStatus), waitsOn: refetching},
	{name: "grep-cold", title: "cold `grep -r`", measure: cold(grep), waitsOn: roundTrips},
	{name: "grep-warm", title: "warm `grep -r`", measure: warm(grep), waitsOn: refetching},
	{name: "untar", title: "untar", prepare: prepareUntar, measure: measureUntar, waitsOn: roundTrips},
	{name: "rm", title: "`rm -rf`", measure: measureRemove, waitsOn: roundTrips},
	{name: "commit", title: "`sed -i` on 50 files, commit", measure: measureCommit, waitsOn: roundTrips},
}

// fileRows do not depend on the corpus.
var fileRows = []row{
	{name: "read", title: "read 512 MiB", prepare: prepareRead, measure: measureRead},
	{name: "write", title: "write 512 MiB", prepare: prepareWrite, measure: measureWrite},
	{name: "edit", title: "source edit visible to `stat` and read", measure: measureEdit, waitsOn: cacheExpiry},
}

var buildRows = []row{
	{name: "build-cold", title: "cold `go build`", prepare: prepareBuild, measure: cold(goBuild)},
	{name: "build-warm", title: "warm `go build`", prepare: prepareBuild, measure: warm(goBuild)},
}

var singleRows = []row{
	{name: "small-cold", title: "mount, and read 8 KiB", measure: cold(readSmall)},
	{name: "small-first", title: "8 KiB, just after mounting", measure: readAfter(0, readSmall)},
	{name: "medium-first", title: "4 MiB, just after mounting", measure: readAfter(0, readMedium)},
	{name: "small-second", title: "8 KiB, just after a file elsewhere", measure: readAfter(1, readSmall)},
	{name: "medium-second", title: "4 MiB, just after a file elsewhere", measure: readAfter(1, readMedium)},
	{name: "small-late", title: "8 KiB, just after 40 files elsewhere", measure: readAfter(40, readSmall)},
}

var allRows = slices.Concat(treeRows, fileRows, buildRows, singleRows)

func (r row) String() string { return r.name }
