package patch

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
)

// maxText bounds a file that is held in memory. A larger one counts as binary.
const maxText = 8 << 20

const (
	modeAbsent     = 0
	modePlain      = 0o100644
	modeExecutable = 0o100755
	modeSymlink    = 0o120000
)

// A blob is one version of a file, as git sees it.
type blob struct {
	mode    int
	size    int64
	id      [sha1.Size]byte // zero if it is absent, or has not been read
	content string          // up to maxText
	spool   *os.File        // beyond that, the content as a literal
}

func describe(f *changeset.File) *blob {
	switch {
	case f == nil:
		return &blob{}
	case !f.Regular():
		return &blob{mode: modeSymlink, size: int64(len(f.Target))}
	case f.Mode&0o100 != 0:
		return &blob{mode: modeExecutable, size: f.Size}
	}
	return &blob{mode: modePlain, size: f.Size}
}

func (b *blob) same(other *blob) bool { return b.size == other.size && b.id == other.id }

func (b *blob) binary() bool { return b.size > maxText || strings.Contains(b.content, "\x00") }

// load reads f. If that is large, it is read only if wanted, and spooled only if kept.
func (b *blob) load(f *changeset.File, wanted, keep bool) (err error) {
	switch {
	case f == nil:
		return nil
	case b.size <= maxText:
		var content bytes.Buffer
		err = b.read(&content, f)
		b.content = content.String()
		return err
	case !wanted:
		return nil
	case !keep:
		return b.read(io.Discard, f)
	}
	if b.spool, err = os.CreateTemp("", "awcp-patch-"); err != nil {
		return fmt.Errorf("%w; set TMPDIR to a directory with room for the file", err)
	}
	if err := os.Remove(b.spool.Name()); err != nil {
		return err
	}
	return writeLiteral(b.spool, b.size, func(w io.Writer) error { return b.read(w, f) })
}

// read copies f to w, and notes its id.
func (b *blob) read(w io.Writer, f *changeset.File) (err error) {
	content := io.NopCloser(strings.NewReader(f.Target))
	if f.Regular() {
		if content, err = f.Open(); err != nil {
			return err
		}
	}
	defer content.Close()
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", b.size)
	size, err := io.Copy(io.MultiWriter(w, hash), io.LimitReader(content, b.size+1))
	if hash.Sum(b.id[:0]); err == nil && size != b.size {
		return changeset.ErrUnavailable
	}
	return err
}

func (b *blob) close() {
	if b.spool != nil {
		_ = b.spool.Close()
	}
}
