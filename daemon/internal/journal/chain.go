package journal

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/fxamacker/cbor/v2"

	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	magic = "awcp-journal 2\n"
	// firstMagic began the journals of version 1, which lack some kinds of record. All hash chains start from it,
	// so that such a journal becomes one of version 2 when its first line does.
	firstMagic = "awcp-journal 1\n"

	chainFile = "chain"
	keptDir   = "kept"
	// damagedFile holds what followed the last good record, when that was more than a torn write.
	damagedFile = "damaged"

	frameHead = 8
	// maxHead is far above four paths of any depth that people use.
	maxHead = 1 << 20
)

var (
	encoding, _ = cbor.EncOptions{String: cbor.StringToByteString}.UserBufferEncMode()
	decoding, _ = cbor.DecOptions{ByteStringToString: cbor.ByteStringToStringAllowed}.DecMode()

	errDamaged = errors.New("the journal is damaged")
)

// A blob is a record's data.
type blob struct {
	at, size int64
	sum      [sha256.Size]byte
}

// A chain is a journal's file, up to some record.
type chain struct {
	file    *os.File
	size    int64
	records int64
	hash    [sha256.Size]byte
	buffer  bytes.Buffer
	sealed  protocol.Seal
	// reserved is where the room ends that has been set aside for more records.
	reserved int64
}

func newChain(file *os.File, sealed protocol.Seal) (*chain, error) {
	c := &chain{file: file, sealed: sealed, size: int64(len(magic)), hash: sha256.Sum256([]byte(firstMagic))}
	line := make([]byte, len(magic))
	n, _ := file.ReadAt(line, 0)
	if string(line[:n]) != magic[:n] && string(line[:n]) != firstMagic[:n] {
		return nil, fmt.Errorf("%s is no journal that this version can read; upgrade awcp-mount", file.Name())
	}
	return c, nil
}

// link returns the hash of a frame's lengths and head, chained to all before.
func (c *chain) link(frame []byte) (sum [sha256.Size]byte) {
	hash := sha256.New()
	hash.Write(c.hash[:])
	hash.Write(frame)
	hash.Sum(sum[:0])
	return sum
}

// advance takes r as the next record.
func (c *chain) advance(r *record, hash [sha256.Size]byte, headSize, dataSize int64) {
	c.records, c.hash = c.records+1, hash
	c.size += frameHead + headSize + sha256.Size + dataSize
	if r.seq = c.records; dataSize > 0 {
		r.data = &blob{at: c.size - dataSize, size: dataSize}
		copy(r.data.sum[:], r.Sum)
	}
}

func (c *chain) append(r *record, data []byte) error {
	if len(data) > 0 {
		sum := sha256.Sum256(data)
		r.Sum = sum[:]
	}
	c.buffer.Reset()
	c.buffer.Write(make([]byte, frameHead))
	if err := encoding.MarshalToBuffer(r, &c.buffer); err != nil {
		return err
	}
	frame := c.buffer.Bytes()
	headSize := len(frame) - frameHead
	if headSize > maxHead {
		return errors.New("the path is too long for the journal")
	}
	binary.BigEndian.PutUint32(frame, uint32(headSize))
	binary.BigEndian.PutUint32(frame[4:], uint32(len(data)))
	hash := c.link(frame)
	c.buffer.Write(hash[:])
	c.buffer.Write(data)
	if _, err := c.file.WriteAt(c.buffer.Bytes(), c.size); err != nil {
		c.reserved = 0
		return errors.Join(err, c.file.Truncate(c.size))
	}
	c.advance(r, hash, int64(headSize), int64(len(data)))
	return nil
}

// reserve sets room aside for size more bytes, where the filesystem can.
func (c *chain) reserve(size int64) error {
	const step = 64 << 10
	if c.size+size <= c.reserved {
		return nil
	}
	if err := allocate(c.file, c.size, size+step); errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return err
	}
	c.reserved = c.size + size + step
	return nil
}

// release frees the room that was set aside.
func (c *chain) release() error {
	if c.reserved == 0 {
		return nil
	}
	return c.file.Truncate(c.size)
}

// read passes visit each whole record that follows. One that is being written, or was torn, just ends it.
func (c *chain) read(visit func(*record) error) error {
	info, err := c.file.Stat()
	if err != nil {
		return err
	}
	rest := func() io.Reader { return io.NewSectionReader(c.file, c.size, info.Size()-c.size) }
	for reader := bufio.NewReaderSize(rest(), int(min(64<<10, info.Size()-c.size))); info.Size()-c.size >= frameHead; {
		lengths, err := reader.Peek(frameHead)
		if err != nil {
			return err
		}
		headSize, dataSize := int64(binary.BigEndian.Uint32(lengths)), int64(binary.BigEndian.Uint32(lengths[4:]))
		if headSize > maxHead || dataSize > maxData {
			return c.damage()
		}
		if frameHead+headSize+sha256.Size+dataSize > info.Size()-c.size {
			break
		}
		c.buffer.Reset()
		if _, err := io.CopyN(&c.buffer, reader, frameHead+headSize+sha256.Size); err != nil {
			return err
		}
		frame, r := c.buffer.Bytes()[:frameHead+headSize], new(record)
		hash := c.link(frame)
		if !bytes.HasSuffix(c.buffer.Bytes(), hash[:]) || decoding.Unmarshal(frame[frameHead:], r) != nil {
			return c.damage()
		}
		if c.advance(r, hash, headSize, dataSize); dataSize > int64(reader.Buffered()) {
			reader.Reset(rest())
		} else {
			_, _ = reader.Discard(int(dataSize))
		}
		if c.records == c.sealed.Records && c.seal() != c.sealed {
			return fmt.Errorf("%w: the first %d records of %s are not those that the lease ended with", errDamaged, c.records, c.file.Name())
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	if c.records < c.sealed.Records {
		return fmt.Errorf("%w: %s has %d of the %d records that the lease ended with", errDamaged, c.file.Name(), c.records, c.sealed.Records)
	}
	return nil
}

func (c *chain) damage() error {
	return fmt.Errorf("%w: record %d of %s does not match its hash", errDamaged, c.records+1, c.file.Name())
}

// check reads a blob, and compares it with its sum.
func (c *chain) check(b *blob) error {
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(c.file, b.at, b.size)); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), b.sum[:]) {
		return fmt.Errorf("%w: the data at byte %d of %s does not match its hash", errDamaged, b.at, c.file.Name())
	}
	return nil
}
