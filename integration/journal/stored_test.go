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
	"syscall"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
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
	h.Launch(h.Command("tar", "--no-same-owner", "-xpzf", fixture)).Succeeds()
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

// moveRecords changes only what no copy keeps: paths, ports and the inodes of the sources.
func (h heir) moveRecords(name string, edits ...string) {
	h.T.Helper()
	db, err := bolt.Open(h.Path(name), 0o600, nil)
	harness.Must(h.T, err)
	defer db.Close()
	source, inodes := regexp.MustCompile(`"source":"([^"]+)"`), regexp.MustCompile(`"inodes":\[\d+]`)
	harness.Must(h.T, db.Update(func(tx *bolt.Tx) error {
		bucket, moved := tx.Bucket([]byte("records-v1")), map[string]string{}
		err := bucket.ForEach(func(id, value []byte) error {
			moved[string(id)] = h.moves.Replace(string(value))
			return nil
		})
		for id, record := range moved {
			var st syscall.Stat_t
			if found := source.FindStringSubmatch(record); found != nil && syscall.Stat(found[1], &st) == nil {
				record = inodes.ReplaceAllString(record, fmt.Sprintf(`"inodes":[%d]`, st.Ino))
			}
			for edit := range slices.Chunk(edits, 2) {
				record = regexp.MustCompile(edit[0]).ReplaceAllString(record, edit[1])
			}
			err = errors.Join(err, bucket.Put([]byte(id), []byte(record)))
		}
		return err
	}))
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

func TestWhatEachReleaseStoredStillOpens(t *testing.T) {
	t.Parallel()
	fixtures, _ := filepath.Glob("testdata/stored/*.tar.gz")
	if len(fixtures) == 0 {
		t.Fatal("no fixtures")
	}
	for _, fixture := range fixtures {
		for name, check := range map[string]func(heir){
			"history": heir.readsHistory, "work": heir.usesWork, "keys": heir.keepsKeys, "open lease": heir.recoversLease,
		} {
			t.Run(filepath.Base(fixture)+"/"+name, func(t *testing.T) { check(inherit(t, fixture)) })
		}
	}
}

func TestStoredWorkFindsRestoredSources(t *testing.T) {
	inherit(t, "testdata/stored/v1.tar.gz", `"inodes":\[\d+]`, `"inodes":[1]`).usesWork()
}

// That release left a review so if it could not pack the copy.
func TestStoredReviewThatWasNeverPacked(t *testing.T) {
	h := inherit(t, "testdata/stored/v1.tar.gz", `("review":true.*)"snapshots":`, `$1"unstaged":true,"dropped":`, `"snapshots":(.*"review":true)`, `"unstaged":true,"dropped":$1`)
	harness.Must(t, harness.Exists(filepath.Join(h.Home, "leases", h.id("review"), "review.zip"))())
	h.usesWork()
}

func (h heir) readsHistory() {
	daemon, err := client.New(h.Home, h.Binary)
	harness.Must(h.T, err)
	for _, project := range []string{"ended", "archive", "review"} {
		id := h.id(project)
		h.stillSays(project+".status.json", h.Start("status", id, "--json").Succeeds())
		h.stillSays(project+".log.json", h.Start("log", id, "--json").Succeeds())
		h.Start("log", id, "--verify").Succeeds()
		if diff := h.Start("diff", id).Succeeds(); diff != h.read("said/"+project+".diff") {
			h.T.Errorf("the diff of %s is now\n%s", project, diff)
		}
		var events strings.Builder
		_, err := daemon.Wait(h.T.Context(), id, func(event protocol.Event) { harness.Must(h.T, json.NewEncoder(&events).Encode(event)) })
		harness.Must(h.T, err)
		h.stillSays(project+".events.json", events.String())
	}
	h.stillSays("trust.json", h.Start("trust", "--json").Succeeds())
}

func (h heir) usesWork() {
	for _, project := range []string{"archive", "review"} {
		h.Start("apply", h.id(project)).Succeeds()
		harness.Must(h.T, harness.SameTrees(h.Path("after"), h.Path(project)))
		h.Start("undo", h.id(project)).Succeeds()
		harness.Must(h.T, harness.SameTrees(h.Path(project+".before"), h.Path(project)))
	}
	h.Start("undo", h.id("ended")).Succeeds()
	harness.Must(h.T, harness.SameTrees(h.Path("ended.before"), h.Path("ended")))
	h.Start("replay", "bundle.awcp", "ended", "--to", "half").Succeeds()
	harness.Must(h.T, harness.SameTrees(h.Path("after"), h.Path("ended")))
}

func (h heir) keepsKeys() {
	ca := h.read("home/ca.key")
	h.Start("executor", "--listen", strings.Replace(h.paired, "127.0.0.1", "0.0.0.0", 1), "--", "sh").
		Says(regexp.QuoteMeta(strings.TrimSpace(h.read("said/pairing"))) + `(?s:.*)listening`)
	h.Delegate("build", "echo paired > note").Succeeds()
	harness.Must(h.T, errors.Join(harness.Holds(h.Path("src/note"), "paired\n")(), harness.Holds(h.Path("home/ca.key"), ca)()))
}

// recoversLease has both daemons take up a task that they were killed under.
func (h heir) recoversLease() {
	h.StartExecutor("--listen", h.plain, "--work-dir", h.Path("home/work/10200"))
	h.Ends(protocol.StateError, protocol.TaskFailed)
	h.Start("undo", h.id("open")).Succeeds()
	harness.Must(h.T, harness.SameTrees(h.Path("open.before"), h.Path("open")))
}
