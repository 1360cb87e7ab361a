// Package intent is the gate's log: what it was about to do, and how that went.
//
// The log makes each op happen exactly once although the delegator is killed.
// Records reach the kernel before the op does and are synced in batches, so
// after a power cut only the sessions' durable marks can be trusted.
//
// The file is a line "awcp-intents 1 BOOT", then records. Each is its length
// and its CRC-32, both 32 bits big-endian, and a Record in CBOR. The first
// record that does not check out ends the log.
package intent

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/renameio/v2"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

const (
	magic      = "awcp-intents 1 "
	recordHead = 8

	// reserve is kept allocated ahead, so that a task can still delete files from a full disk.
	reserve = 1 << 20
	// compactAbove is the least growth that is worth a rewrite.
	compactAbove = 8 << 20
)

// A Log is not safe for concurrent use, except for Sync.
type Log struct {
	path, boot string
	file       *os.File
	size       int64
	reserved   int64
	compacted  int64
	sessions   map[wire.SessionID]*State
}

// Open reads the log at path, or starts one. boot identifies this run of the
// machine; sessions from another are marked Rebooted.
func Open(path, boot string) (*Log, error) {
	l := &Log{path: path, boot: boot, sessions: map[wire.SessionID]*State{}}
	stored, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Nothing depends on a new log yet, so a lease starts without waiting for the disk.
		return l, l.start()
	}
	if err != nil {
		return nil, err
	}
	if err := l.replay(stored); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return l, l.rewrite()
}

func (l *Log) header() []byte { return []byte(magic + l.boot + "\n") }

func (l *Log) start() error {
	if err := os.WriteFile(l.path, l.header(), 0o600); err != nil {
		return err
	}
	return l.reopen(len(l.header()))
}

func (l *Log) reopen(size int) error {
	file, err := os.OpenFile(l.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	l.Close()
	l.file, l.size, l.reserved, l.compacted = file, int64(size), 0, int64(size)
	return nil
}

func (l *Log) replay(stored []byte) error {
	line, rest, whole := bytes.Cut(stored, []byte("\n"))
	boot, known := bytes.CutPrefix(line, []byte(magic))
	if whole && !known {
		return errors.New("not an intent log that this version can read; upgrade awcp-mount")
	}
	for len(rest) >= recordHead {
		size, sum := int64(binary.BigEndian.Uint32(rest)), binary.BigEndian.Uint32(rest[4:])
		if size > int64(len(rest)-recordHead) {
			break
		}
		body := rest[recordHead : recordHead+size]
		var record Record
		if crc32.ChecksumIEEE(body) != sum || cbor.Unmarshal(body, &record) != nil {
			break
		}
		l.Remember(&record)
		rest = rest[recordHead+size:]
	}
	if string(boot) != l.boot {
		for _, state := range l.sessions {
			state.Rebooted = true
		}
	}
	return nil
}

func encode(to []byte, record *Record) []byte {
	body, _ := cbor.Marshal(record) // a Record always encodes
	to = binary.BigEndian.AppendUint32(to, uint32(len(body)))
	to = binary.BigEndian.AppendUint32(to, crc32.ChecksumIEEE(body))
	return append(to, body...)
}

// Session returns the state of a session, or nil.
func (l *Log) Session(id wire.SessionID) *State { return l.sessions[id] }

// Sessions yields every session that has not ended.
func (l *Log) Sessions() iter.Seq2[wire.SessionID, *State] { return maps.All(l.sessions) }

// Append stores a record and adds it to its session's state.
func (l *Log) Append(record *Record) error {
	if l.size+reserve/2 > l.reserved && allocate(l.file, l.size, reserve) == nil {
		l.reserved = l.size + reserve
	}
	// After a failure the next record overwrites whatever part of this one was written.
	n, err := l.file.WriteAt(encode(nil, record), l.size)
	if err != nil {
		return err
	}
	l.size += int64(n)
	l.Remember(record)
	return nil
}

// Remember adds a record to its session's state without storing it.
func (l *Log) Remember(record *Record) {
	if record.Ended {
		delete(l.sessions, record.Session)
		return
	}
	state := l.sessions[record.Session]
	if state == nil {
		state = newState()
		l.sessions[record.Session] = state
	}
	state.add(record)
}

// Sync makes the log durable. It must not run beside Compact or Close.
func (l *Log) Sync() error { return l.file.Sync() }

// Compact rewrites the log if it has grown to several times its state.
func (l *Log) Compact() error {
	if l.size < 2*l.compacted+compactAbove {
		return nil
	}
	return l.rewrite()
}

func (l *Log) rewrite() error {
	content := l.header()
	for id, state := range l.sessions {
		for _, record := range state.records(id) {
			content = encode(content, &record)
		}
	}
	if err := renameio.WriteFile(l.path, content, 0o600, renameio.WithTempDir(filepath.Dir(l.path))); err != nil {
		return err
	}
	return l.reopen(len(content))
}

// Close releases the file.
func (l *Log) Close() {
	if l.file != nil {
		_ = l.file.Close()
	}
}
