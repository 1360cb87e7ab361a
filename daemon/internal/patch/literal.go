package patch

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zlib"
)

const (
	// A line starts with the letter for how many bytes it holds.
	lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	// These are not the digits of encoding/ascii85.
	digits = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
)

func (b *blob) writeLiteral(w io.Writer) error {
	if b.spool == nil {
		return writeLiteral(w, b.size, func(w io.Writer) error {
			_, err := io.WriteString(w, b.content)
			return err
		})
	}
	if _, err := b.spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err := io.Copy(w, b.spool)
	return err
}

// writeLiteral gives what fill writes as one half of a binary patch.
func writeLiteral(w io.Writer, size int64, fill func(io.Writer) error) error {
	lines := &base85{out: bufio.NewWriter(w)}
	fmt.Fprintf(lines.out, "literal %d\n", size)
	deflated := zlib.NewWriter(lines)
	return cmp.Or(fill(deflated), deflated.Close(), lines.close())
}

type base85 struct {
	out     *bufio.Writer
	pending []byte
}

func (e *base85) Write(data []byte) (int, error) {
	e.pending = append(e.pending, data...)
	whole := len(e.pending) - len(e.pending)%len(lengths)
	for line := range slices.Chunk(e.pending[:whole], len(lengths)) {
		if err := e.line(line); err != nil {
			return 0, err
		}
	}
	e.pending = slices.Delete(e.pending, 0, whole)
	return len(data), nil
}

func (e *base85) line(data []byte) error {
	text := append(e.out.AvailableBuffer(), lengths[len(data)-1])
	for group := range slices.Chunk(data, 4) {
		var padded [4]byte
		copy(padded[:], group)
		n := binary.BigEndian.Uint32(padded[:])
		text = append(text, digits[n/(85*85*85*85)], digits[n/(85*85*85)%85], digits[n/(85*85)%85], digits[n/85%85], digits[n%85])
	}
	_, err := e.out.Write(append(text, '\n'))
	return err
}

func (e *base85) close() (err error) {
	if len(e.pending) > 0 {
		err = e.line(e.pending)
	}
	return cmp.Or(err, e.out.WriteByte('\n'), e.out.Flush())
}
