//go:build linux

package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// An heir is a world that holds what a release has stored, as testdata/stored/make.sh made it.
type heir struct {
	*harness.World
	// moves leads from the places that were to those that are.
	moves         *strings.Replacer
	plain, paired string
}

// inherit makes the edits, which are pairs of a pattern and its replacement, in each lease's record.
func inherit(t *testing.T, fixture string, edits ...string) heir {
	t.Helper()
	h := heir{World: harness.NewBareWorld(t), plain: harness.FreeAddress(), paired: harness.FreeAddress()}
	h.moves = strings.NewReplacer("/mnt/", h.Dir+"/", "127.0.0.1:10200", h.plain, "127.0.0.1:10201", h.paired)
	fixture, err := filepath.Abs(fixture)
	harness.Must(t, err)
	h.Launch(h.Command("tar", "--no-same-owner", "--xattrs", "-xpzf", fixture)).Succeeds()
	harness.Put(t, h.Path("home/peers.json"), h.read("home/peers.json"))
	h.moveRecords("home/leases.db", edits...)
	h.moveRecords("home/trust.db")
	h.StartDaemon("--retention", "876000h")
	return h
}

func (h heir) read(name string) string {
	h.T.Helper()
	text, err := os.ReadFile(h.Path(name))
	harness.Must(h.T, err)
	return h.moves.Replace(string(text))
}

func (h heir) id(project string) string { return strings.TrimSpace(h.read("said/" + project + ".id")) }

// applies expects the source to be like the folder want afterwards.
func (h heir) applies(lease, source, want string) {
	h.T.Helper()
	h.Start("apply", lease).Succeeds()
	harness.Must(h.T, harness.SameTrees(h.Path(want), h.Path(source)))
}

// undoes expects the source to be as it was before its task.
func (h heir) undoes(lease, source string) {
	h.T.Helper()
	h.Start("undo", lease).Succeeds()
	harness.Must(h.T, harness.SameTrees(h.Path(source+".before"), h.Path(source)))
}

// moveRecords changes only what no copy keeps: paths, ports, and the inodes and birth times of the sources.
func (h heir) moveRecords(name string, edits ...string) {
	h.T.Helper()
	db, err := bolt.Open(h.Path(name), 0o600, nil)
	harness.Must(h.T, err)
	defer db.Close()
	harness.Must(h.T, db.Update(func(tx *bolt.Tx) error {
		bucket, moved := tx.Bucket([]byte("records-v1")), map[string]string{}
		err := bucket.ForEach(func(id, value []byte) error {
			moved[string(id)] = h.moves.Replace(string(value))
			return nil
		})
		for id, record := range moved {
			record = withPresentSources(record)
			for edit := range slices.Chunk(edits, 2) {
				record = regexp.MustCompile(edit[0]).ReplaceAllString(record, edit[1])
			}
			err = errors.Join(err, bucket.Put([]byte(id), []byte(record)))
		}
		return err
	}))
}

var (
	lentFolder   = regexp.MustCompile(`(?:"source"|"git":\{"dir"):"([^"]+)"`)
	storedInodes = regexp.MustCompile(`"inodes":\[[\d,]+]`)
	storedBirth  = regexp.MustCompile(`"birth":\d+`)
)

// withPresentSources has a record take the folders at its paths for the very ones that it lent.
func withPresentSources(record string) string {
	var inodes, births []string
	for _, found := range lentFolder.FindAllStringSubmatch(record, -1) {
		var st unix.Statx_t
		if unix.Statx(unix.AT_FDCWD, found[1], 0, unix.STATX_INO|unix.STATX_BTIME, &st) != nil {
			return record
		}
		inodes, births = append(inodes, fmt.Sprint(st.Ino)), append(births, fmt.Sprint(st.Btime.Sec*1e9+int64(st.Btime.Nsec)))
	}
	record = storedInodes.ReplaceAllString(record, `"inodes":[`+strings.Join(inodes, ",")+`]`)
	return storedBirth.ReplaceAllStringFunc(record, func(string) string {
		birth := births[0]
		births = births[1:]
		return `"birth":` + birth
	})
}

// stillSays checks that JSON values hold all that those in the file do. They may have new fields.
func (h heir) stillSays(name, now string) {
	h.T.Helper()
	values := func(text string) (all []any) {
		for decoder := json.NewDecoder(strings.NewReader(h.moves.Replace(text))); ; {
			var value any
			err := decoder.Decode(&value)
			if errors.Is(err, io.EOF) {
				return all
			}
			harness.Must(h.T, err)
			all = append(all, value)
		}
	}
	if then := h.read("said/" + name); !covers(values(now), values(then)) {
		h.T.Errorf("%s was\n%s\nand is\n%s", name, then, now)
	}
}

func covers(now, then any) bool {
	switch then := then.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key := range then {
			if !covers(now[key], then[key]) {
				return false
			}
		}
		return true
	case []any:
		now, _ := now.([]any)
		for i := range min(len(now), len(then)) {
			if !covers(now[i], then[i]) {
				return false
			}
		}
		return len(now) == len(then)
	}
	return now == then
}
