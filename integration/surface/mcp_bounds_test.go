//go:build linux

package surface

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestMCPTermsCannotBeLoosened(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Must(t, os.Symlink(w.Mkdir("src-other"), w.At("link")))
	e := w.StartExecutor()
	m := startModel(w, e.URL, "--default-ttl", "60", "--default-access-mode", "ro", "--review", "--port", "3100", "--log-file", w.Path("log"))
	for _, c := range []struct {
		name   string
		value  any
		phrase string
	}{
		{"ttl_seconds", 61, "at most 60"},
		{"access_mode", "rw", "only be ro"},
		{"snapshot_mode", "auto", "staged"},
		{"peer_url", "http://" + harness.FreeAddress(), "--peers"},
		{"workspace_dir", "link", "--allow-dir"},
		{"workspace_dir", "../src-other", "--allow-dir"},
		{"cwd", w.Path("src-other"), "--allow-dir"},
	} {
		m.fails("delegate", toolTask("true", c.name, c.value), c.phrase)
	}
	m.fails("delegate", toolTask("touch file", "peer_url", "HTTP://"+e.Address()+"/", "auth_credential", "hunter2",
		"resources", []toolArgs{{"name": "code", "path": w.Src, "mode": "rw"}}), "TASK_FAILED")
	log, err := os.ReadFile(w.Path("log"))
	if harness.Must(t, err); !strings.Contains(string(log), "--port is ignored") || strings.Contains(string(log)+w.Start("list", "--json").Succeeds(), "hunter2") {
		t.Errorf("the log is: %s", log)
	}
	w.Start("mcp", "--peers", e.URL, "--transport", "ftp").Fails("no transport \"ftp\"")
	w.Start("mcp", "--peers", e.URL, "--daemon-url", e.URL).Fails("AWCP_HOME")
}

func TestMCPHasTheLimitsThatItsHintsName(t *testing.T) {
	w := harness.NewWorld(t)
	url := w.StartExecutor().URL
	w.Sh(w.Src, "seq 100 > a; touch b")
	for theirs, ours := range map[string]string{"--max-total-bytes": "--max-size", "--max-file-count": "--max-files", "--max-single-file-bytes": "--max-file-size"} {
		for _, flag := range []string{theirs, ours} {
			startModel(w, url, flag, "1").fails("delegate", toolTask("true"), "raise "+ours)
		}
	}
}

func TestMCPDeeperFoldersKeepTheGrants(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "mkdir -p .git/hooks app/secrets docs; touch app/main app/notes app/secrets/key; echo 'hide ./app/notes' > .awcprules")
	m := startModel(w, w.StartExecutor().URL, "--hide", "/APP/secrets/", "--protect", "docs")
	if listing := m.succeeds("delegate", toolTask("ls", "workspace_dir", "app")).Summary; strings.TrimSpace(listing) != "main" {
		t.Errorf("the task saw %q", listing)
	}
	m.fails("delegate", toolTask("ls", "workspace_dir", "app/secrets"), "hidden")
	m.fails("delegate", toolTask("ls", "workspace_dir", ".git/hooks"), "hidden")
	m.fails("delegate", toolTask("touch file", "workspace_dir", "docs"), "TASK_FAILED")
}

func TestMCPDeeperFoldersKeepTheRulesOnTheWay(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Mkdir("src/project"), `mkdir customers app; touch app/main app/notes app/a.pem; printf 'hide /customers/\nhide /app/notes\n' > .awcprules`)
	m := startModel(w, w.StartExecutor().URL, "--allow", "*.pem", "--allow", "!/project/app/a.pem")
	m.fails("delegate", toolTask("ls", "workspace_dir", "project/customers"), "hidden")
	if listing := m.succeeds("delegate", toolTask("ls", "workspace_dir", "project/app")).Summary; strings.TrimSpace(listing) != "main" {
		t.Errorf("the task saw %q", listing)
	}
	if listing := m.succeeds("delegate", toolTask("find project/* -type f; ls project")).Summary; strings.TrimSpace(listing) != "project/app/main\napp" {
		t.Errorf("from above, the task saw %q", listing)
	}
}

func TestMCPLendsAGitDirectoryOnlyWithinItsBounds(t *testing.T) {
	harness.NeedPrograms(t, "git")
	w := harness.NewWorld(t)
	w.Sh(w.Dir, "git init -q outside; git -C outside commit -qm x --allow-empty; git -C outside worktree add -q ../src/linked")
	w.Sh(w.Mkdir("src/repo"), "git init -q; mkdir app; touch app/main; git add .; git commit -qm x")
	url := w.StartExecutor().URL
	m := startModel(w, url)
	m.succeeds("delegate", toolTask("git log", "workspace_dir", "repo/app"))
	m.fails("delegate", toolTask("git log", "workspace_dir", "linked"), "status 128")
	startModel(w, url, "--no-git").fails("delegate", toolTask("git log", "workspace_dir", "repo/app"), "TASK_FAILED")
}

func TestMCPCannotApplyWhatNeedsTheOwner(t *testing.T) {
	w := harness.NewWorld(t)
	url := w.StartExecutor().URL
	w.Mkdir("src/app")
	for flag, value := range map[string]string{"--max-write": "10", "--ask": "/app/file"} {
		m := startModel(w, url, "--transport", "archive", flag, value)
		r := m.succeeds("delegate", toolTask("seq 100 > file", "workspace_dir", "app"))
		harness.Must(t, harness.Absent(w.At("app/file"))())
		m.fails("delegate_apply_snapshot", r.args("snapshot_id", r.Snapshots[0].ID), flag)
	}
}

func TestMCPRoots(t *testing.T) {
	w := harness.NewWorld(t)
	url, root := w.StartExecutor().URL, w.Mkdir("a root")
	connectModel(w, w.Command(w.Binary, "mcp", "--peers", url), "").fails("delegate", toolTask("true", "workspace_dir", w.Src), "--allow-dir")
	for _, version := range []string{"2025-06-18", "2026-07-28"} {
		m := connectModel(w, w.Command(w.Binary, "mcp", "--peers", url), version, "file://"+strings.ReplaceAll(root, " ", "%20"))
		m.succeeds("delegate", toolTask("touch "+version))
		harness.Must(t, harness.Exists(w.Path("a root", version))())
		m.fails("delegate", toolTask("true", "workspace_dir", w.Src), "--allow-dir")
	}
}

func TestMCPReachesOnlyItsOwnFolders(t *testing.T) {
	w := harness.NewWorld(t)
	url := w.StartExecutor().URL
	outside := toolResult{ID: strings.TrimSpace(w.Start("delegate", w.Mkdir("other"), "--peer", url, "--prompt", w.UntilResumed(), "--detach").Succeeds())}
	m := startModel(w, url)
	for _, tool := range []string{"output", "cancel", "snapshots", "recover", "diff", "undo"} {
		m.fails("delegate_"+tool, outside.args(), "allowed folders")
	}
	for _, tool := range []string{"apply", "discard"} {
		m.fails("delegate_"+tool+"_snapshot", outside.args("snapshot_id", "last"), "allowed folders")
	}
	w.Start("share", w.Src, "--listen", "127.0.0.1:0", "--ticket", w.Path("ticket"))
	harness.Eventually(t, harness.Exists(w.Path("ticket")))
	r := m.succeeds("delegate", toolTask(w.UntilResumed(), "background", true))
	if n := m.succeeds("delegate_cancel", toolArgs{"all": true}).Count; n != 1 || w.Status(r.ID).State != protocol.StateCancelled || w.Status(outside.ID).State.Final() {
		t.Errorf("%d were cancelled: %s", n, w.Start("list").Succeeds())
	}
	w.Start("cancel", outside.ID).Succeeds()
}

func TestMCPFailover(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	busy, free := w.StartExecutor("--max-tasks", "1"), w.StartExecutor("--work-dir", w.Mkdir("work"))
	w.Start("peer", "add", "free", free.URL).Succeeds()
	m := startModel(w, harness.FreeAddress()+","+busy.URL+",free")
	m.fails("delegate", toolTask("echo once >> file; false"), "TASK_FAILED")
	harness.Must(t, harness.Holds(w.At("file"), "once\n")())
	held := m.succeeds("delegate", toolTask(w.UntilResumed(), "background", true))
	if next := m.succeeds("delegate", toolTask("true")); held.PeerURL != busy.URL || next.PeerURL != free.URL {
		t.Errorf("the tasks went to %s and %s", held.PeerURL, next.PeerURL)
	}
	m.fails("delegate", toolTask("true", "peer_url", busy.URL), "DECLINED")
	m.fails("delegate", toolTask("true", "auth_credential", "hunter2"), "one peer only")
	m.succeeds("delegate_cancel", held.args())
}

func TestMCPDiscovery(t *testing.T) {
	w := harness.NewWorld(t)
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
		w.AtEnd(server.Close)
		return server.URL + "#token=hunter2"
	}
	m := startModel(w, strings.Join([]string{
		serve("/.well-known/agent-card.json", `{"name":"Two\nlines","description":"`+strings.Repeat("long ", 9999)+`","skills":[{"name":"Review"}]}`, started),
		serve("/.well-known/agent.json", `{"name":"Earlier"}`, started),
		serve("/.well-known/agent-card.json", "", nil),
	}, ","))
	close(started)
	harness.Eventually(t, func() error {
		tools, err := m.ListTools(t.Context(), nil)
		harness.Must(t, err)
		var text harness.Transcript
		if fmt.Fprint(&text, tools.Tools[0].Description); len(text.String()) > 2000 || text.Mentions("hunter2")() == nil {
			t.Fatalf("the description is: %s", &text)
		}
		return errors.Join(text.Mentions(`"Two\nlines"`)(), text.Mentions("Review")(), text.Mentions("Earlier")())
	})
}
