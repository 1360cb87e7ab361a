//go:build linux

package integration

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestMCPElicitsDecisions(t *testing.T) {
	t.Parallel()
	for name, version := range map[string]string{"latest": "", "older": "2025-06-18"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh(w.src, "touch a b c")
			w.elicit = func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				switch message := r.Params.Message; {
				case strings.Contains(message, `remove "a"`):
					return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"decision": "approve once"}}, nil
				case strings.Contains(message, `remove "b"`):
					return &mcp.ElicitResult{Action: "decline"}, nil
				case strings.Contains(message, "Which port?"):
					return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"answer": "8080"}}, nil
				}
				return &mcp.ElicitResult{Action: "cancel"}, nil
			}
			m := w.connectModel(w.command(w.binary, "mcp", "--peers", w.startExecutor().url, "--ask", "?"), version, "file://"+w.src)
			r, text := m.call("delegate", toolTask(`echo once >> runs; rm a; rm b || awcp-mount ask "Which port?" > port; rm c`), false)
			if r.State != protocol.StateRunning || !strings.Contains(text, "only the user can decide") {
				t.Fatalf("after a form was closed: %s", text)
			}
			eventually(t, m.progress.mentions(`remove "c"`))
			for i, step := range strings.Fields(m.steps.String()) {
				if step != strconv.Itoa(i+1) {
					t.Fatalf("the progress does not keep rising: %q", &m.steps)
				}
			}
			w.start("approve", w.asked("remove", "c")).succeeds()
			w.ends(protocol.StateCompleted, "")
			w.prints(w.src, "ls; cat port runs", "b\nport\nruns\n8080\nonce")
		})
	}
}

func TestMCPShowsNoDiffOfALeaseThatHidLess(t *testing.T) {
	w := newWorld(t)
	url := w.startExecutor().url
	m := w.startModel(url, "--hide", "private")
	w.delegate(url, "echo secret > private").succeeds()
	m.fails("delegate_diff", toolArgs{"delegation_id": w.status("last").ID}, "did not hide")
	put(t, w.at(".env"), "secret\n")
	for _, flags := range [][]string{{"--hide", "private", "--allow", ".env"}, {"--hide", "private", "--hide", "!private"}} {
		w.delegate(url, "echo more | tee -a private .env || :", flags...).succeeds()
		m.fails("delegate_diff", toolArgs{"delegation_id": w.status("last").ID}, "did not hide")
	}
	put(t, w.at(".awcprules"), "allow .env.example\nhide *.log\nhide !keep.log\n")
	m.succeeds("delegate_diff", m.succeeds("delegate", toolTask("echo x > public")).args())
}
