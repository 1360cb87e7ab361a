// Package zipfile holds what archives and bundles share: the bounds on a ZIP
// file from elsewhere, and a way to write one that stays within them.
package zipfile

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/flate"
)

const (
	// FreeGrowth is how much a file may unpack to, however small it is. Beyond that it is held to MaxRatio times its size.
	FreeGrowth = 256 << 20
	// MaxRatio is far above what Huffman codes alone give, which is 8 to 1.
	MaxRatio = 100
	// MaxName bounds each part of a path.
	MaxName = 255
)

// Index reads a file's list of entries, which is held in memory, unless that is
// longer than limit bytes. It leaves their names for the caller to check.
func Index(file io.ReaderAt, size int64, limit int) ([]*zip.File, error) {
	source := &rationed{ReaderAt: file, left: limit}
	reader, err := zip.NewReader(source, size)
	// Depending on GODEBUG, the library objects to a backslash, which is an ordinary letter here.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, err
	}
	source.lifted = true
	return reader.File, nil
}

// rationed lets only so much be read, until that is lifted.
type rationed struct {
	io.ReaderAt
	left   int
	lifted bool
}

func (r *rationed) ReadAt(into []byte, offset int64) (int, error) {
	if !r.lifted {
		if r.left -= len(into); r.left < 0 {
			return 0, errors.New("it has too many entries")
		}
	}
	return r.ReaderAt.ReadAt(into, offset)
}

// CheckSize refuses the entries of a file of that size if they unpack to more
// than limit. It trusts what they declare, since the library fails one that holds more.
func CheckSize(entries []*zip.File, size, limit int64) error {
	left := uint64(limit)
	for _, entry := range entries {
		if entry.UncompressedSize64 > left {
			return fmt.Errorf("its %s would unpack to more than %s", humanize.IBytes(uint64(size)), humanize.IBytes(uint64(limit)))
		}
		left -= entry.UncompressedSize64
	}
	return nil
}

// Plain reports whether a path has one spelling, and stays below where it starts. Unlike fs.ValidPath, it takes any bytes.
func Plain(path string) bool {
	for part := range strings.SplitSeq(path, "/") {
		if part == "" || part == "." || part == ".." || len(part) > MaxName || strings.Contains(part, "\x00") {
			return false
		}
	}
	return true
}

// Deflate has w compress at level, except that an entry for which modest returns
// true gets Huffman codes alone. That keeps a file of, say, zeros within MaxRatio.
func Deflate(w *zip.Writer, level int, modest func() bool) {
	compressor := func(level int) func() *flate.Writer {
		return sync.OnceValue(func() *flate.Writer {
			made, _ := flate.NewWriter(nil, level) // only a bad level fails
			return made
		})
	}
	tight, loose := compressor(level), compressor(flate.HuffmanOnly)
	w.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) {
		chosen := tight
		if modest() {
			chosen = loose
		}
		chosen().Reset(out)
		return chosen(), nil
	})
}

// Interruptible returns a reader that fails once ctx has ended.
func Interruptible(ctx context.Context, content io.Reader) io.Reader {
	return interruptible{ctx, content}
}

type interruptible struct {
	ctx     context.Context
	content io.Reader
}

func (r interruptible) Read(into []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.content.Read(into)
}
