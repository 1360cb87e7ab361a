//go:build linux

package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// An heir is a world that holds what a release has stored, as testdata/stored/make.sh made it.
type heir struct {
	*world
	// moves leads from the places that were to those that are.
	moves         *strings.Replacer
	plain, paired string
}

func inherit(t *testing.T, fixture string) heir {
	t.Helper()
	h := heir{world: newBareWorld(t), plain: freeAddress(), paired: freeAddress()}
	h.moves = strings.NewReplacer("/mnt/", h.dir+"/", "127.0.0.1:10200", h.plain, "127.0.0.1:10201", h.paired)
	fixture, err := filepath.Abs(fixture)
	must(t, err)
	h.launch(h.command("tar", "--no-same-owner", "-xpzf", fixture)).succeeds()
	put(t, h.path("home/peers.json"), h.read("home/peers.json"))
	h.moveRecords("home/leases.db")
	h.moveRecords("home/trust.db")
	h.startDaemon("--retention", "876000h")
	return h
}

func (h heir) read(name string) string {
	h.t.Helper()
	text, err := os.ReadFile(h.path(name))
	must(h.t, err)
	return h.moves.Replace(string(text))
}

func (h heir) id(project string) string { return strings.TrimSpace(h.read("said/" + project + ".id")) }

// moveRecords changes only what no copy keeps: paths, ports and the inodes of the sources.
func (h heir) moveRecords(name string) {
	h.t.Helper()
	db, err := bolt.Open(h.path(name), 0o600, nil)
	must(h.t, err)
	defer db.Close()
	source, inodes := regexp.MustCompile(`"source":"([^"]+)"`), regexp.MustCompile(`"inodes":\[\d+]`)
	must(h.t, db.Update(func(tx *bolt.Tx) error {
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
			err = errors.Join(err, bucket.Put([]byte(id), []byte(record)))
		}
		return err
	}))
}

// stillSays checks that JSON values hold all that those in the file do. They may have new fields.
func (h heir) stillSays(name, now string) {
	h.t.Helper()
	values := func(text string) (all []any) {
		for decoder := json.NewDecoder(strings.NewReader(h.moves.Replace(text))); ; {
			var value any
			err := decoder.Decode(&value)
			if errors.Is(err, io.EOF) {
				return all
			}
			must(h.t, err)
			all = append(all, value)
		}
	}
	if then := h.read("said/" + name); !covers(values(now), values(then)) {
		h.t.Errorf("%s was\n%s\nand is\n%s", name, then, now)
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

func (h heir) readsHistory() {
	daemon, err := client.New(h.home, h.binary)
	must(h.t, err)
	for _, project := range []string{"ended", "archive", "review"} {
		id := h.id(project)
		h.stillSays(project+".status.json", h.start("status", id, "--json").succeeds())
		h.stillSays(project+".log.json", h.start("log", id, "--json").succeeds())
		h.start("log", id, "--verify").succeeds()
		if diff := h.start("diff", id).succeeds(); diff != h.read("said/"+project+".diff") {
			h.t.Errorf("the diff of %s is now\n%s", project, diff)
		}
		var events strings.Builder
		_, err := daemon.Wait(h.t.Context(), id, func(event protocol.Event) { must(h.t, json.NewEncoder(&events).Encode(event)) })
		must(h.t, err)
		h.stillSays(project+".events.json", events.String())
	}
	h.stillSays("trust.json", h.start("trust", "--json").succeeds())
}

func (h heir) usesWork() {
	for _, project := range []string{"archive", "review"} {
		h.start("apply", h.id(project)).succeeds()
		must(h.t, sameTrees(h.path("after"), h.path(project)))
	}
	h.start("undo", h.id("ended")).succeeds()
	must(h.t, sameTrees(h.path("ended.before"), h.path("ended")))
	h.start("replay", "bundle.awcp", "ended", "--to", "half").succeeds()
	must(h.t, sameTrees(h.path("after"), h.path("ended")))
}

func (h heir) keepsKeys() {
	ca := h.read("home/ca.key")
	h.start("executor", "--listen", strings.Replace(h.paired, "127.0.0.1", "0.0.0.0", 1), "--", "sh").
		says(regexp.QuoteMeta(strings.TrimSpace(h.read("said/pairing"))) + `(?s:.*)listening`)
	h.delegate("build", "echo paired > note").succeeds()
	must(h.t, errors.Join(holds(h.path("src/note"), "paired\n")(), holds(h.path("home/ca.key"), ca)()))
}

// recoversLease has both daemons take up a task that they were killed under.
func (h heir) recoversLease() {
	h.startExecutor("--listen", h.plain, "--work-dir", h.path("home/work/10200"))
	h.ends(protocol.StateError, protocol.TaskFailed)
	h.start("undo", h.id("open")).succeeds()
	must(h.t, sameTrees(h.path("open.before"), h.path("open")))
}
