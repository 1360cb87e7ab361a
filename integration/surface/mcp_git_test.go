//go:build linux

package surface

import (
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func TestMCPTakesTheReferencesGitFlags(t *testing.T) {
	w := harness.NewWorld(t)
	remote := w.NewRemote("remote", "hunter2")
	flags := []string{"--transport", "git", "--git-remote-url", remote.URL, "--git-auth-type", "token", "--git-token", "hunter2", "--git-delete-remote-branch", "false"}
	url := w.StartExecutor("--fetch-from", remote.Address).URL
	// The token logs the delegator in, and does not reach the executor.
	startModel(w, url, flags...).fails("delegate", toolTask("true"), "could not fetch")
	w.Prints(remote.Dir, "git branch --list --format='%(refname:short)' 'awcp/*'", "awcp/"+w.Status("last").ID+"-base")
	if shown := w.Start("list", "--json").Succeeds(); strings.Contains(shown, "hunter2") {
		t.Errorf("the token shows in %s", shown)
	}
	w.Start("mcp", "--peers", url, "--transport", "git", "--git-remote-url", remote.URL, "--git-auth-type", "token").Fails("--git-token")
}

func TestMCPKeepsTheResultsBranchIfAsked(t *testing.T) {
	w := harness.NewWorld(t)
	remote := w.NewRemote("remote", "")
	model := startModel(w, w.StartExecutor("--fetch-from", remote.Address).URL, "--transport", "git", "--git-remote-url", remote.URL, "--git-delete-remote-branch", "false")
	model.succeeds("delegate", toolTask("echo out > .gitignore; echo built > out"))
	w.Prints(remote.Dir, "git ls-tree -r --name-only awcp/"+w.Status("last").ID+" workspace", "workspace/.gitignore")
	w.Prints(w.Src, "cat out", "built")

	w.Program(remote.Dir+"/hooks/update", "case $1 in *-base) ;; *) echo closed today; exit 1; esac")
	model.succeeds("delegate", toolTask("echo kept > f"))
	w.Prints(w.Src, "cat f; grep -c 'closed today' "+w.Path("home", "leases", w.Status("last").ID, "events.jsonl"), "kept\n1")
}
