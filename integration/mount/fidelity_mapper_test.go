//go:build linux

package mount

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// Files are mapped by a copy of the test binary under this name. A page fault
// here could hold up the garbage collector, and with it the link that the fault waits for.
const fidelityMapperName = "awcp-test-mapper"

func init() {
	if os.Args[0] != fidelityMapperName {
		return
	}
	if err := fidelityServeMapping(os.Args[1], os.Args[2] == "private"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A fidelityAccess stores Data at Offset, syncs if asked, and then loads Load bytes from there.
type fidelityAccess struct {
	Offset, Load int
	Data         string
	Sync         bool
}

// fidelityServeMapping closes the file at once, so that only the mapping holds it.
func fidelityServeMapping(path string, private bool) error {
	flags := unix.MAP_SHARED
	if private {
		flags = unix.MAP_PRIVATE
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	size, seekErr := file.Seek(0, io.SeekEnd)
	memory, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, flags)
	err = errors.Join(seekErr, err, file.Close())
	for in, out := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout); err == nil; {
		var access fidelityAccess
		if in.Decode(&access) != nil {
			return unix.Munmap(memory)
		}
		if copy(memory[access.Offset:], access.Data); access.Sync {
			err = unix.Msync(memory, unix.MS_SYNC)
		}
		if err == nil {
			err = out.Encode(string(memory[access.Offset:][:access.Load]))
		}
	}
	return err
}

// A fidelityMapping is a whole file, mapped by another process.
type fidelityMapping struct {
	c       *fidelityTrial
	process *harness.Process
	input   io.Closer
	output  *os.File
	encoder *gob.Encoder
	decoder *gob.Decoder
}

func (c *fidelityTrial) mapShared(path string) *fidelityMapping { return c.mapFile(path, "shared") }

func (c *fidelityTrial) mapPrivate(path string) *fidelityMapping { return c.mapFile(path, "private") }

func (c *fidelityTrial) mapFile(path, kind string) *fidelityMapping {
	c.Helper()
	self, err := os.Executable()
	c.must(err)
	cmd := c.on.Command(self, path, kind)
	input, err := cmd.StdinPipe()
	c.must(err)
	output, theirs, err := os.Pipe()
	c.must(err)
	cmd.Args[0], cmd.Stdout, cmd.Stderr = fidelityMapperName, theirs, os.Stderr
	m := &fidelityMapping{c, harness.Launch(c.T, cmd), input, output, gob.NewEncoder(input), gob.NewDecoder(output)}
	c.Cleanup(func() {
		m.process.Kill()
		_ = output.Close()
	})
	c.must(theirs.Close())
	m.load(0, 0) // waits until it is mapped
	return m
}

func (m *fidelityMapping) access(access fidelityAccess) (loaded string) {
	m.c.Helper()
	m.c.must(m.output.SetReadDeadline(time.Now().Add(harness.Patience)))
	m.c.must(m.encoder.Encode(access))
	m.c.must(m.decoder.Decode(&loaded))
	return loaded
}

func (m *fidelityMapping) store(offset int, data string) {
	m.access(fidelityAccess{Offset: offset, Data: data})
}

func (m *fidelityMapping) load(offset, size int) string {
	return m.access(fidelityAccess{Offset: offset, Load: size})
}

func (m *fidelityMapping) sync() { m.access(fidelityAccess{Sync: true}) }

func (m *fidelityMapping) unmap() {
	m.c.must(m.input.Close())
	m.process.Succeeds()
}
