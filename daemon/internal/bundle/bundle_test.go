package bundle

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset/changesettest"
	"github.com/awcp-mount/awcp-mount/daemon/internal/zipfile"
)

type tree = changesettest.Tree

var text, link, dir = changesettest.Text, changesettest.Link, changesettest.Dir

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pack bundles the way through the trees. Checkpoints are numbered as the trees are.
func pack(t *testing.T, trees ...tree) []byte {
	var steps []changeset.Step
	for i := 1; i < len(trees); i++ {
		steps = append(steps, changeset.Step{Checkpoint: fmt.Sprint(i), Changes: changesettest.Changes(trees[i-1], trees[i])})
	}
	return packSteps(t, steps...)
}

func packSteps(t *testing.T, steps ...changeset.Step) []byte {
	var out bytes.Buffer
	must(t, Write(&out, steps))
	return out.Bytes()
}

var (
	began = tree{"d": {Mode: fs.ModeDir | 0o555}, "d/f": text("old"), "gone": dir(), "gone/x": text("x"), "l": link("d")}
	ended = tree{"d": {Mode: fs.ModeDir | 0o555}, "d/f": text("new"), "l": dir(), "l/f": text("new")}
)

func TestContentIsStoredOnce(t *testing.T) {
	content := pack(t, began, ended)
	reader, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	must(t, err)
	var names []string
	for _, entry := range reader.File {
		names = append(names, entry.Name)
	}
	if !slices.Equal(names, []string{versionName, contentName(sha256.Sum256([]byte("new"))), manifestName}) {
		t.Error(names)
	}
}

func TestOwnBundleIsNoBomb(t *testing.T) {
	const size = 1 << 20
	var out bytes.Buffer
	w := &writer{zip: zip.NewWriter(&out), stored: map[sum]bool{}, size: zipfile.FreeGrowth}
	w.limitRatio()
	zeros := make([]byte, size)
	must(t, w.store(changesettest.Changes(tree{}, tree{"f": text(string(zeros))})[0].After, sha256.Sum256(zeros)))
	if must(t, w.zip.Close()); out.Len()*zipfile.MaxRatio < size {
		t.Errorf("%d zeros were packed into %d bytes", size, out.Len())
	}
}

func TestUnavailableIsNamed(t *testing.T) {
	changes := changesettest.Changes(began, ended)
	changes[0].Before.Open = func() (io.ReadCloser, error) { return nil, changeset.ErrUnavailable }
	if err := Write(io.Discard, []changeset.Step{{Changes: changes}}); !errors.Is(err, changeset.ErrUnavailable) || !strings.Contains(err.Error(), `"d/f"`) {
		t.Errorf("got %v", err)
	}
}
