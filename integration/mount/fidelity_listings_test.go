//go:build linux

package mount

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

var fidelityListings = fidelityCases{
	"a large directory": func(c *fidelityTrial) {
		names := c.lendMany(3000)
		c.equal("first listing", c.list(c.in("dir")), names)
		c.equal("cached listing", c.list(c.in("dir")), names)
		c.must(os.Rename(c.at("dir"), c.TempDir()+"/dir"))
	},
	"entries agree with stat": func(c *fidelityTrial) {
		c.owner("mkdir -p dir/lent; touch dir/lent-file; ln -s x dir/lent-link")
		c.agrees()
		c.task("cd dir; mkdir made; touch made-file; ln -s x made-link; mkfifo made-pipe")
		entries := c.readEntries(c.open(c.in("dir"), os.O_RDONLY), -1)
		c.equal("entries, with the dots", len(entries), 9)
		for _, entry := range entries {
			st := c.stat(c.in("dir/" + entry.Name))
			c.equal(entry.Name+"'s inode and type", []uint64{entry.Ino, uint64(entry.Type)}, []uint64{st.Ino, uint64(st.Mode >> 12)})
		}
	},
	"dot-dot follows a move": func(c *fidelityTrial) {
		c.task("mkdir -p old/dir new; ls -a old/dir; mv old/dir new")
		entries := c.readEntries(c.open(c.in("new/dir"), os.O_RDONLY), -1)
		parent := slices.IndexFunc(entries, func(entry fidelityEntry) bool { return entry.Name == ".." })
		c.equal("inode of ..", entries[parent].Ino, c.stat(c.in("new")).Ino)
	},
	"each entry is removed as it is read": func(c *fidelityTrial) {
		c.lendMany(200)
		dir := c.open(c.in("dir"), os.O_RDONLY)
		for batch := c.readEntries(dir, 1); len(batch) > 0; batch = c.readEntries(dir, 1) {
			for _, name := range fidelityNamesOf(batch) {
				c.must(os.Remove(c.in("dir/" + name)))
			}
		}
		c.must(os.Remove(c.in("dir")))
	},
	"the task changes a directory that is being read":  func(c *fidelityTrial) { c.listDuringChanges(c.mnt) },
	"the owner changes a directory that is being read": func(c *fidelityTrial) { c.listDuringChanges(c.src) },
	"seekdir returns to a position": func(c *fidelityTrial) {
		c.lendMany(200)
		dir := c.open(c.in("dir"), os.O_RDONLY)
		all := c.readEntries(dir, -1)
		for _, position := range []int{150, 0, 1, 70, len(all) - 1} {
			c.seekEntries(dir, all[position].Next)
			c.equal(fmt.Sprint("names after entry ", position), fidelityNamesOf(c.readEntries(dir, -1)), fidelityNamesOf(all[position+1:]))
		}
		for _, name := range fidelityNamesOf(all[:100]) {
			c.must(os.Remove(c.in("dir/" + name)))
		}
		c.seekEntries(dir, all[99].Next)
		c.equal("names after a removed entry", fidelityNamesOf(c.readEntries(dir, -1)), fidelityNamesOf(all[100:]))
	},
	"rewinddir shows what is new": func(c *fidelityTrial) {
		dir := c.open(c.mnt, os.O_RDONLY)
		again := func() any {
			c.seekEntries(dir, 0)
			return slices.Sorted(slices.Values(fidelityNamesOf(c.readEntries(dir, -1))))
		}
		c.equal("at first", again(), []string(nil))
		c.put("made", "")
		c.equal("after the task's create", again(), []string{"made"})
		harness.Put(c.T, c.at("lent"), "")
		c.becomes("after the owner's", again, []string{"lent", "made"})
	},
}

// listDuringChanges checks that a name which is there throughout is listed once.
func (c *fidelityTrial) listDuringChanges(side string) {
	names := c.lendMany(200)
	c.equal("listing", c.list(c.in("dir")), names)
	dir := c.open(c.in("dir"), os.O_RDONLY)
	got := fidelityNamesOf(c.readEntries(dir, 3))
	var staying []string
	for i, name := range names {
		if i%4 == 0 {
			staying = append(staying, name)
		} else {
			c.must(os.Rename(side+"/dir/"+name, side+"/dir/moved "+name))
		}
	}
	// This second reader refills the kernel's cache under the first.
	c.becomes("listing", func() any { return c.list(c.in("dir")) }, c.list(side+"/dir"))
	got = append(got, fidelityNamesOf(c.readEntries(dir, -1))...)
	got = slices.DeleteFunc(got, func(name string) bool { return !slices.Contains(staying, name) })
	c.equal("names that stayed", slices.Sorted(slices.Values(got)), staying)
}

// lendMany has the owner fill "dir" with empty files, and returns their names in order.
func (c *fidelityTrial) lendMany(count int) (names []string) {
	staged := c.TempDir() + "/dir"
	for i := range count {
		names = append(names, fmt.Sprintf("%05d%s", i, strings.Repeat("-", i%60)))
		harness.Put(c.T, staged+"/"+names[i], "")
	}
	c.must(os.Rename(staged, c.at("dir")))
	c.soon(harness.Exists(c.in("dir")))
	return names
}

// A fidelityEntry is a linux_dirent64.
type fidelityEntry struct {
	Name string
	Ino  uint64
	Next int64
	Type uint8
}

// readEntries makes that many small getdents calls, or if negative reads to the end.
func (c *fidelityTrial) readEntries(dir *os.File, calls int) (entries []fidelityEntry) {
	c.Helper()
	for buffer := make([]byte, 1024); calls != 0; calls-- {
		n, err := unix.Getdents(int(dir.Fd()), buffer)
		c.must(err)
		if n == 0 {
			break
		}
		for rest := buffer[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[16:]):] {
			name, _, _ := bytes.Cut(rest[19:], []byte{0})
			entries = append(entries, fidelityEntry{string(name), binary.NativeEndian.Uint64(rest), int64(binary.NativeEndian.Uint64(rest[8:])), rest[18]})
		}
	}
	return entries
}

func (c *fidelityTrial) seekEntries(dir *os.File, position int64) {
	c.Helper()
	_, err := unix.Seek(int(dir.Fd()), position, io.SeekStart)
	c.must(err)
}

func fidelityNamesOf(entries []fidelityEntry) (names []string) {
	for _, entry := range entries {
		if entry.Name != "." && entry.Name != ".." {
			names = append(names, entry.Name)
		}
	}
	return names
}
