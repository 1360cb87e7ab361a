package bundle

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/awcp-mount/awcp-mount/daemon/internal/zipfile"
)

// A bundle is one whose names and sizes have been checked.
type bundle struct {
	entries map[string]*zip.File
	steps   []step
}

func damaged(cause error) error {
	return fmt.Errorf("the bundle is damaged (%w); copy or export it again", cause)
}

func read(source *os.File) (*bundle, error) {
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; name the bundle first, and then the directory", source.Name())
	}
	entries, err := zipfile.Index(source, info.Size(), maxIndex)
	if err != nil {
		return nil, fmt.Errorf("%s is not a bundle, or is cut short or damaged (%w); copy or export it again", source.Name(), err)
	}
	b := &bundle{entries: map[string]*zip.File{}}
	for _, entry := range entries {
		b.entries[entry.Name] = entry
	}
	if b.entries[versionName] == nil {
		return nil, fmt.Errorf("%s is a ZIP file but not a bundle; name a file that awcp-mount has exported", source.Name())
	}
	if err := b.checkVersion(); err != nil {
		return nil, err
	}
	if err := zipfile.CheckSize(entries, info.Size(), min(maxSize+maxManifest, zipfile.FreeGrowth+zipfile.MaxRatio*info.Size())); err != nil {
		return nil, damaged(err)
	}
	if err := b.readManifest(min(maxManifest, info.Size())); err != nil {
		return nil, damaged(err)
	}
	return b, nil
}

func (b *bundle) checkVersion() error {
	text, err := b.readAll(versionName, 16)
	if err != nil {
		return damaged(err)
	}
	switch n, _ := strconv.Atoi(strings.TrimSpace(string(text))); {
	case n > version:
		return fmt.Errorf("the bundle has format %d, and this program reads %d; upgrade awcp-mount", n, version)
	case n != version:
		return damaged(fmt.Errorf("%q is no version", text))
	}
	return nil
}

func (b *bundle) readAll(name string, limit int64) ([]byte, error) {
	entry := b.entries[name]
	if entry == nil || entry.UncompressedSize64 > uint64(limit) {
		return nil, fmt.Errorf("its entry %q is missing or too large", name)
	}
	content, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

func (b *bundle) readManifest(limit int64) error {
	encoded, err := b.readAll(manifestName, limit)
	if err != nil {
		return err
	}
	decoding, _ := cbor.DecOptions{ByteStringToString: cbor.ByteStringToStringAllowed, MaxArrayElements: maxChanges}.DecMode()
	// Steps are decoded one by one, so that the count is known before memory runs out.
	var steps []cbor.RawMessage
	if err := decoding.Unmarshal(encoded, &steps); err != nil {
		return err
	}
	count := 0
	for _, raw := range steps {
		var s step
		if err := decoding.Unmarshal(raw, &s); err != nil {
			return err
		}
		if count += len(s.Changes); count > maxChanges {
			return errors.New("it has too many changes")
		}
		for _, c := range s.Changes {
			if err := c.check(); err != nil {
				return err
			}
		}
		b.steps = append(b.steps, s)
	}
	return nil
}
