//go:build linux

package surface

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestMCPElicitsDecisions(t *testing.T) {
	t.Parallel()
	for name, version := range map[string]string{"latest": "", "older": "2025-06-18"} {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorld(t)
			w.Sh(w.Src, "touch a b c")
			w.Elicit = func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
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
			m := connectModel(w, w.Command(w.Binary, "mcp", "--peers", w.StartExecutor().URL, "--ask", "?"), version, "file://"+w.Src)
			r, text := m.call("delegate", toolTask(`echo once >> runs; rm a; rm b || awcp-mount ask "Which port?" > port; rm c`), false)
			if r.State != protocol.StateRunning || !strings.Contains(text, "only the user can decide") {
				t.Fatalf("after a form was closed: %s", text)
			}
			harness.Eventually(t, m.progress.Mentions(`remove "c"`))
			for i, step := range strings.Fields(m.steps.String()) {
				if step != strconv.Itoa(i+1) {
					t.Fatalf("the progress does not keep rising: %q", &m.steps)
				}
			}
			w.Start("approve", w.Asked("remove", "c")).Succeeds()
			w.Ends(protocol.StateCompleted, "")
			w.Prints(w.Src, "ls; cat port runs", "b\nport\nruns\n8080\nonce")
		})
	}
}

func TestMCPShowsNoDiffOfALeaseThatHidLess(t *testing.T) {
	w := harness.NewWorld(t)
	url := w.StartExecutor().URL
	m := startModel(w, url, "--hide", "private")
	w.Delegate(url, "echo secret > private").Succeeds()
	m.fails("delegate_diff", toolArgs{"delegation_id": w.Status("last").ID}, "did not hide")
	harness.Put(t, w.At(".env"), "secret\n")
	for _, flags := range [][]string{{"--hide", "private", "--allow", ".env"}, {"--hide", "private", "--hide", "!private"}} {
		w.Delegate(url, "echo more | tee -a private .env || :", flags...).Succeeds()
		m.fails("delegate_diff", toolArgs{"delegation_id": w.Status("last").ID}, "did not hide")
	}
	harness.Put(t, w.At(".awcprules"), "allow .env.example\nhide *.log\nhide !keep.log\n")
	m.succeeds("delegate_diff", m.succeeds("delegate", toolTask("echo x > public")).args())
}
