package confine

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A file that has a Mask is read whole, so its size is bounded.
const maxMasked = 64 << 20

// A Mask overwrites the bytes of a file's content that must not be read.
type Mask func(content []byte)

// A maskedHandle masks what the file has at each read, since its owner may write to it while it is open.
type maskedHandle struct {
	Handle
	mask Mask
	// last spares the mask's work while the content stays the same.
	last atomic.Pointer[masking]
}

type masking struct{ original, content []byte }

func (f *File) setMask(mask Mask) {
	if mask != nil {
		f.masked = &maskedHandle{Handle: f.Handle, mask: mask}
		f.Handle = f.masked
	}
}

func (h *maskedHandle) read() (content []byte, differs bool, err error) {
	original, err := io.ReadAll(io.NewSectionReader(h.Handle, 0, maxMasked+1))
	if len(original) > maxMasked {
		err = unix.EFBIG
	}
	if err != nil {
		return nil, false, err
	}
	last := h.last.Load()
	if last == nil || !bytes.Equal(last.original, original) {
		last = &masking{original, bytes.Clone(original)}
		h.mask(last.content)
		h.last.Store(last)
	}
	return last.content, !bytes.Equal(last.content, original), nil
}

func (h *maskedHandle) ReadAt(into []byte, offset int64) (int, error) {
	content, _, err := h.read()
	if err != nil {
		return 0, err
	}
	return bytes.NewReader(content).ReadAt(into, offset)
}

func (h *maskedHandle) Reopen(access int) (*File, error) {
	file, err := h.Handle.Reopen(access)
	if err == nil {
		file.setMask(h.mask)
	}
	return file, err
}

// Masked returns the file's content as ReadAt gives it, or nil if that is what Content has. The caller must not change it.
func (f *File) Masked() ([]byte, error) {
	if f.masked == nil {
		return nil, nil
	}
	content, differs, err := f.masked.read()
	if !differs {
		return nil, err
	}
	return content, nil
}

// Conceals reports whether any of the file's bytes are masked, or may be.
func (f *File) Conceals() bool {
	content, err := f.Masked()
	return content != nil || err != nil
}

// Detach gives the file up for a descriptor that reads what ReadAt does.
func (f *File) Detach() (*os.File, error) {
	content, err := f.Masked()
	if content == nil && err == nil {
		return f.Content, nil
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return nil, err
	}
	copied, err := os.CreateTemp("", "awcp-masked-")
	if err != nil {
		return nil, err
	}
	_, err = copied.WriteAt(content, 0)
	if err = errors.Join(err, os.Remove(copied.Name())); err != nil {
		return nil, errors.Join(err, copied.Close())
	}
	return copied, nil
}
