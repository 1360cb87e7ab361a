//go:build linux

package integration

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/internal/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestMCPDelegateDiffUndo(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "echo old > file; echo secret > .env")
	m := w.startModel(w.startExecutor().url)
	r := m.succeeds("delegate", toolTask("echo new > file; echo done"))
	if r.Transport != protocol.Mount || strings.TrimSpace(r.Summary) != "done" || r.Changes.Modified != 1 || len(r.Notices) != 1 {
		t.Errorf("the result is %+v", r)
	}
	must(t, holds(w.at("file"), "new\n")())
	if patch := m.succeeds("delegate_diff", r.args()).Patch; !strings.Contains(patch, "-old\n+new\n") {
		t.Errorf("the patch is %q", patch)
	}
	m.succeeds("delegate_undo", r.args())
	must(t, holds(w.at("file"), "old\n")())

	if r = m.fails("delegate", toolTask("echo half > file; exit 3"), "TASK_FAILED"); r.Changes.Modified != 1 {
		t.Errorf("the failed task's result is %+v", r)
	}
	put(t, w.at("file"), "the owner's")
	m.fails("delegate_undo", r.args(), "were left")
}

func TestMCPResultsComeInPages(t *testing.T) {
	w := newWorld(t)
	m := w.startModel(w.startExecutor().url)
	r := m.succeeds("delegate", toolTask("touch $(seq 60); yes '€€€€€€' | head -2000 | tee big"))
	if r.NextOffset == 0 || r.Changes.Added != 61 || len(r.Changes.Paths) != 50 {
		t.Errorf("the next offset is %d, and the changes are %+v", r.NextOffset, r.Changes)
	}
	for tool, want := range map[string]string{"delegate_output": w.status(r.ID).Result.Summary, "delegate_diff": w.start("diff", r.ID).succeeds()} {
		got, pages := "", 0
		for offset := 0; pages == 0 || offset > 0; pages++ {
			page := m.succeeds(tool, r.args("offset", offset))
			got, offset = got+page.Summary+page.Patch, page.NextOffset
		}
		if got != want || pages < 3 {
			t.Errorf("%s gave %d bytes in %d pages, want %d", tool, len(got), pages, len(want))
		}
	}
}

func TestMCPSnapshots(t *testing.T) {
	w := newWorld(t)
	m := w.startModel(w.startExecutor().url)
	for tool, check := range map[string]func() error{
		"delegate_apply_snapshot":   exists(w.at("delegate_apply_snapshot")),
		"delegate_discard_snapshot": absent(w.at("delegate_discard_snapshot")),
	} {
		r := m.succeeds("delegate", toolTask("touch "+tool, "snapshot_mode", "staged"))
		must(t, absent(w.at(tool))())
		id := m.succeeds("delegate_snapshots", r.args()).Snapshots[0].ID
		m.fails(tool, r.args("snapshot_id", "snap_other"), "NOT_FOUND")
		m.succeeds(tool, r.args("snapshot_id", id))
		must(t, check())
		m.fails(tool, r.args("snapshot_id", id), "already")
	}
}

func TestMCPIntroducesItself(t *testing.T) {
	w := newBareWorld(t)
	server := w.startModel(w.startExecutor().url).InitializeResult()
	w.start("--version").says("version " + regexp.QuoteMeta(server.ServerInfo.Version) + ",")
	if able, _ := json.Marshal(server.Capabilities); string(able) != `{"tools":{"listChanged":true}}` {
		t.Errorf("its capabilities are %s", able)
	}
}

func TestMCPProgressAndCancellation(t *testing.T) {
	w := newWorld(t)
	m := w.startModel(w.startExecutor().url)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _, _ = m.send(ctx, "delegate", toolTask(w.archivePause())) }()
	eventually(t, m.progress.mentions("paused"))
	cancel()
	w.ends(protocol.StateCancelled, protocol.Cancelled)

	r := m.succeeds("delegate", toolTask(w.archivePause(), "background", true))
	m.succeeds("delegate_cancel", r.args())
	m.fails("delegate_output", r.args(), "CANCELLED")
}

func TestMCPLeaseOutlivesTheProcess(t *testing.T) {
	w := newWorld(t)
	url := w.startExecutor().url
	first := w.startModel(url)
	r := first.succeeds("delegate", toolTask(w.archivePause()+"; echo late > file", "background", true))
	must(t, first.Close())
	second := w.startModel(url)
	if state := second.succeeds("delegate_output", r.args("block", true, "timeout", 1)).State; state.Final() {
		t.Fatalf("the lease is %s", state)
	}
	w.archiveResume()
	second.succeeds("delegate_output", r.args("block", true))
	must(t, holds(w.at("file"), "late\n")())
}

func TestMCPEndsWithItsInputAndLeavesTheTask(t *testing.T) {
	w := newWorld(t)
	cmd := w.command(w.binary, "mcp", "--peers", w.startExecutor().url, "--allow-dir", w.src)
	input, err := cmd.StdinPipe()
	must(t, err)
	server := w.launch(cmd)
	task, _ := json.Marshal(toolTask("touch begun; " + w.archivePause()))
	_, err = input.Write([]byte(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"delegate","arguments":` + string(task) + "}}\n"))
	must(t, err)
	eventually(t, exists(w.at("begun")))
	must(t, input.Close())
	for line := range strings.Lines(server.succeeds()) {
		if !strings.HasPrefix(line, `{"jsonrpc"`) {
			t.Errorf("on standard output: %s", line)
		}
	}
	w.archiveResume()
	w.ends(protocol.StateCompleted, "")
}

func TestMCPReadmeSnippet(t *testing.T) {
	w := newWorld(t)
	var config struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	must(t, json.Unmarshal([]byte(quoted(t, "../README.md", "json")[0]), &config))
	// The snippet leads to the default port, so it is used only once this test's executor holds that.
	executor := w.start("executor", "--", "sh")
	eventually(t, func() error {
		if executor.running() {
			return executor.stderr.mentions("listening at")()
		}
		return nil
	})
	if !executor.running() {
		testenv.Skip(t, "the executor's default port is taken: "+executor.stderr.String())
	}
	entry := config.MCPServers["awcp"]
	must(t, os.Symlink("src", w.path("project")))
	cmd := w.command("env", append([]string{"PATH=" + binDir, "HOME=" + w.dir, entry.Command}, entry.Args...)...)
	m := w.connectModel(cmd, "")
	m.succeeds("delegate", toolTask("echo read > review", "workspace_dir", "./"))
	tools, err := m.ListTools(t.Context(), nil)
	must(t, errors.Join(err, holds(w.at("review"), "read\n")()))
	for _, tool := range tools.Tools {
		reads := regexp.MustCompile(`_(output|snapshots|diff)$`).MatchString(tool.Name)
		if len(tools.Tools) != 9 || tool.OutputSchema == nil || tool.Annotations.ReadOnlyHint != reads {
			t.Errorf("one of %d tools is %+v", len(tools.Tools), tool)
		}
	}
}
