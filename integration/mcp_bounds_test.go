//go:build linux

package integration

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestMCPTermsCannotBeLoosened(t *testing.T) {
	w := newWorld(t)
	must(t, os.Symlink(w.mkdir("src-other"), w.at("link")))
	e := w.startExecutor()
	m := w.startModel(e.url, "--default-ttl", "60", "--default-access-mode", "ro", "--review", "--port", "3100", "--log-file", w.path("log"))
	for _, c := range []struct {
		name   string
		value  any
		phrase string
	}{
		{"ttl_seconds", 61, "at most 60"},
		{"access_mode", "rw", "only be ro"},
		{"snapshot_mode", "auto", "staged"},
		{"peer_url", "http://" + freeAddress(), "--peers"},
		{"workspace_dir", "link", "--allow-dir"},
		{"workspace_dir", "../src-other", "--allow-dir"},
		{"cwd", w.path("src-other"), "--allow-dir"},
	} {
		m.fails("delegate", toolTask("true", c.name, c.value), c.phrase)
	}
	m.fails("delegate", toolTask("touch file", "peer_url", "HTTP://"+e.address()+"/", "auth_credential", "hunter2",
		"resources", []toolArgs{{"name": "code", "path": w.src, "mode": "rw"}}), "TASK_FAILED")
	log, err := os.ReadFile(w.path("log"))
	if must(t, err); !strings.Contains(string(log), "--port is ignored") || strings.Contains(string(log)+w.start("list", "--json").succeeds(), "hunter2") {
		t.Errorf("the log is: %s", log)
	}
	w.start("mcp", "--peers", e.url, "--transport", "git").fails("no transport \"git\"")
	w.start("mcp", "--peers", e.url, "--daemon-url", e.url).fails("AWCP_HOME")
}

func TestMCPHasTheLimitsThatItsHintsName(t *testing.T) {
	w := newWorld(t)
	url := w.startExecutor().url
	w.sh(w.src, "seq 100 > a; touch b")
	for theirs, ours := range map[string]string{"--max-total-bytes": "--max-size", "--max-file-count": "--max-files", "--max-single-file-bytes": "--max-file-size"} {
		for _, flag := range []string{theirs, ours} {
			w.startModel(url, flag, "1").fails("delegate", toolTask("true"), "raise "+ours)
		}
	}
}

func TestMCPDeeperFoldersKeepTheGrants(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "mkdir -p .git/hooks app/secrets docs; touch app/main app/notes app/secrets/key; echo 'hide ./app/notes' > .awcprules")
	m := w.startModel(w.startExecutor().url, "--hide", "/APP/secrets/", "--protect", "docs")
	if listing := m.succeeds("delegate", toolTask("ls", "workspace_dir", "app")).Summary; strings.TrimSpace(listing) != "main" {
		t.Errorf("the task saw %q", listing)
	}
	m.fails("delegate", toolTask("ls", "workspace_dir", "app/secrets"), "hidden")
	m.fails("delegate", toolTask("ls", "workspace_dir", ".git/hooks"), "hidden")
	m.fails("delegate", toolTask("touch file", "workspace_dir", "docs"), "TASK_FAILED")
}

func TestMCPDeeperFoldersKeepTheRulesOnTheWay(t *testing.T) {
	w := newWorld(t)
	w.sh(w.mkdir("src/project"), `mkdir customers app; touch app/main app/notes app/a.pem; printf 'hide /customers/\nhide /app/notes\n' > .awcprules`)
	m := w.startModel(w.startExecutor().url, "--allow", "*.pem", "--allow", "!/project/app/a.pem")
	m.fails("delegate", toolTask("ls", "workspace_dir", "project/customers"), "hidden")
	if listing := m.succeeds("delegate", toolTask("ls", "workspace_dir", "project/app")).Summary; strings.TrimSpace(listing) != "main" {
		t.Errorf("the task saw %q", listing)
	}
}

func TestMCPCannotApplyWhatNeedsTheOwner(t *testing.T) {
	w := newWorld(t)
	url := w.startExecutor().url
	w.mkdir("src/app")
	for flag, value := range map[string]string{"--max-write": "10", "--ask": "/app/file"} {
		m := w.startModel(url, "--transport", "archive", flag, value)
		r := m.succeeds("delegate", toolTask("seq 100 > file", "workspace_dir", "app"))
		must(t, absent(w.at("app/file"))())
		m.fails("delegate_apply_snapshot", r.args("snapshot_id", r.Snapshots[0].ID), flag)
	}
}

func TestMCPRoots(t *testing.T) {
	w := newWorld(t)
	url, root := w.startExecutor().url, w.mkdir("a root")
	w.connectModel(w.command(w.binary, "mcp", "--peers", url), "").fails("delegate", toolTask("true", "workspace_dir", w.src), "--allow-dir")
	for _, version := range []string{"2025-06-18", "2026-07-28"} {
		m := w.connectModel(w.command(w.binary, "mcp", "--peers", url), version, "file://"+strings.ReplaceAll(root, " ", "%20"))
		m.succeeds("delegate", toolTask("touch "+version))
		must(t, exists(w.path("a root", version))())
		m.fails("delegate", toolTask("true", "workspace_dir", w.src), "--allow-dir")
	}
}

func TestMCPReachesOnlyItsOwnFolders(t *testing.T) {
	w := newWorld(t)
	url := w.startExecutor().url
	outside := toolResult{ID: strings.TrimSpace(w.start("delegate", w.mkdir("other"), "--peer", url, "--prompt", w.archivePause(), "--detach").succeeds())}
	m := w.startModel(url)
	for _, tool := range []string{"output", "cancel", "snapshots", "recover", "diff", "undo"} {
		m.fails("delegate_"+tool, outside.args(), "allowed folders")
	}
	for _, tool := range []string{"apply", "discard"} {
		m.fails("delegate_"+tool+"_snapshot", outside.args("snapshot_id", "last"), "allowed folders")
	}
	w.start("share", w.src, "--listen", "127.0.0.1:0", "--ticket", w.path("ticket"))
	eventually(t, exists(w.path("ticket")))
	r := m.succeeds("delegate", toolTask(w.archivePause(), "background", true))
	if n := m.succeeds("delegate_cancel", toolArgs{"all": true}).Count; n != 1 || w.status(r.ID).State != protocol.StateCancelled || w.status(outside.ID).State.Final() {
		t.Errorf("%d were cancelled: %s", n, w.start("list").succeeds())
	}
	w.start("cancel", outside.ID).succeeds()
}

func TestMCPFailover(t *testing.T) {
	w := newWorld(t)
	busy, free := w.startExecutor("--max-tasks", "1"), w.startExecutor("--work-dir", w.mkdir("work"))
	w.start("peer", "add", "free", free.url).succeeds()
	m := w.startModel(freeAddress() + "," + busy.url + ",free")
	m.fails("delegate", toolTask("echo once >> file; false"), "TASK_FAILED")
	must(t, holds(w.at("file"), "once\n")())
	held := m.succeeds("delegate", toolTask(w.archivePause(), "background", true))
	if next := m.succeeds("delegate", toolTask("true")); held.PeerURL != busy.url || next.PeerURL != free.url {
		t.Errorf("the tasks went to %s and %s", held.PeerURL, next.PeerURL)
	}
	m.fails("delegate", toolTask("true", "peer_url", busy.url), "DECLINED")
	m.fails("delegate", toolTask("true", "auth_credential", "hunter2"), "one peer only")
	m.succeeds("delegate_cancel", held.args())
}

func TestMCPDiscovery(t *testing.T) {
	w := newWorld(t)
	started := make(chan struct{})
	serve := func(path, card string, ready <-chan struct{}) string {
		server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
			if r.URL.Path != path || r.Header.Get("Authorization") != "Bearer hunter2" {
				http.NotFound(reply, r)
				return
			}
			select {
			case <-ready:
				_, _ = io.WriteString(reply, card)
			case <-r.Context().Done():
			}
		}))
		w.atEnd(server.Close)
		return server.URL + "#token=hunter2"
	}
	m := w.startModel(strings.Join([]string{
		serve("/.well-known/agent-card.json", `{"name":"Two\nlines","description":"`+strings.Repeat("long ", 9999)+`","skills":[{"name":"Review"}]}`, started),
		serve("/.well-known/agent.json", `{"name":"Earlier"}`, started),
		serve("/.well-known/agent-card.json", "", nil),
	}, ","))
	close(started)
	eventually(t, func() error {
		tools, err := m.ListTools(t.Context(), nil)
		must(t, err)
		var text transcript
		if fmt.Fprint(&text, tools.Tools[0].Description); len(text.String()) > 2000 || text.mentions("hunter2")() == nil {
			t.Fatalf("the description is: %s", &text)
		}
		return errors.Join(text.mentions(`"Two\nlines"`)(), text.mentions("Review")(), text.mentions("Earlier")())
	})
}
