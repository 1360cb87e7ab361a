package zipfile

import (
	"archive/zip"
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
)

const ration = 8 << 10

func index(t *testing.T, content string, names ...string) ([]*zip.File, error) {
	t.Helper()
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, name := range names {
		entry, err := w.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(entry, content)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return Index(bytes.NewReader(packed.Bytes()), int64(packed.Len()), ration)
}

func TestOnlyTheIndexIsRationed(t *testing.T) {
	if _, err := index(t, "", slices.Repeat([]string{"name"}, 1000)...); err == nil || !strings.Contains(err.Error(), "too many entries") {
		t.Errorf("a long index gives %v", err)
	}
	entries, err := index(t, strings.Repeat("x", 2*ration), "name")
	if err != nil {
		t.Fatal(err)
	}
	content, err := entries[0].Open()
	if err == nil {
		_, err = io.ReadAll(content)
	}
	if err != nil {
		t.Errorf("a long entry gives %v", err)
	}
}

func TestABackslashIsALetter(t *testing.T) {
	t.Setenv("GODEBUG", "zipinsecurepath=0")
	if entries, err := index(t, "", `a\b`); err != nil || !Plain(entries[0].Name) {
		t.Errorf("got %v", err)
	}
}
