//go:build linux

package journal

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// storedFixtures returns one for each release, the oldest first.
func storedFixtures(t *testing.T) []string {
	t.Helper()
	fixtures, _ := filepath.Glob("testdata/stored/*.tar.gz")
	if len(fixtures) < 2 {
		t.Fatalf("fixtures are missing: there are only %q", fixtures)
	}
	return fixtures
}

func TestWhatEachReleaseStoredStillOpens(t *testing.T) {
	t.Parallel()
	for _, fixture := range storedFixtures(t) {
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
	statuses, _ := filepath.Glob(h.Path("said/*.status.json"))
	if len(statuses) < 3 {
		h.T.Fatalf("the fixture tells only of %q", statuses)
	}
	for _, status := range statuses {
		project := strings.TrimSuffix(filepath.Base(status), ".status.json")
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
		h.applies(h.id(project), project, "after")
		h.undoes(h.id(project), project)
	}
	h.undoes(h.id("ended"), "ended")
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
	h.undoes(h.id("open"), "open")
}
