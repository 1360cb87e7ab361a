//go:build linux

package lease

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// cloningExecutor works as the reference's does, in a clone. The prompt is a script that runs there before the commit.
func cloningExecutor(w *harness.World) string {
	var prompt string
	var events [2]protocol.Event
	started := make(chan struct{})
	routes := http.NewServeMux()
	routes.HandleFunc("POST /awcp", func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch message, _ := protocol.Decode(body); message := message.(type) {
		case *protocol.Invite:
			prompt = message.Task.Prompt
			_ = json.NewEncoder(out).Encode(protocol.Accept{Header: protocol.NewHeader(protocol.TypeAccept, message.DelegationID)})
		case *protocol.Start:
			h, branch := message.Handle, "awcp/"+message.DelegationID
			commit, _ := w.Command("sh", "-ec", `git clone -q --branch $1 --single-branch $0 $2; cd $2; `+prompt+`
				git add -A; git commit -qm done; git push -q origin HEAD:refs/heads/$2; git rev-parse HEAD`, h.RepoURL, h.BaseBranch, branch).Output()
			pointer := fmt.Sprintf(`{"branch":%q,"commitHash":"%.40s","baseCommit":%q}`, branch, commit, h.BaseCommit)
			events = [2]protocol.Event{{Type: protocol.EventSnapshot, Pointer: pointer}, {Type: protocol.EventDone}}
			close(started)
			fmt.Fprint(out, `{"ok":true}`)
		}
	})
	routes.HandleFunc("GET /awcp/tasks/{id}/events", func(out http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(out).Flush()
		select {
		case <-started:
			for _, event := range events {
				text, _ := json.Marshal(event)
				fmt.Fprintf(out, "data: %s\n\n", text)
			}
		case <-r.Context().Done():
		}
	})
	server := httptest.NewServer(routes)
	w.AtEnd(server.Close)
	return server.URL
}

func TestGitWithAnExecutorThatClones(t *testing.T) {
	w := harness.NewWorld(t)
	remote := w.NewRemote("remote", "")
	w.Sh(w.Src, `echo '*.bat text eol=crlf' > .gitattributes; printf 'a\r\n' > f.bat; mkdir empty`)
	byGit(w, cloningExecutor(w), remote.URL, `printf 'b\r\n' >> workspace/f.bat; ln -s workspace beside`).Succeeds()
	w.Prints(w.Src, "cat f.bat; ls -A", "a\r\nb\r\n.gitattributes\nempty\nf.bat")
	remote.Untouched()

	w.Sh(w.Src, "echo a > key; echo b > run; chmod 600 key; chmod 640 run")
	byGit(w, cloningExecutor(w), remote.URL, "cd workspace; echo c | tee new >> key; chmod +x run").Succeeds()
	w.Prints(w.Src, "stat -c %a key new run", "600\n644\n750")
	byGit(w, cloningExecutor(w), remote.URL, "cd workspace; cp key copy").Succeeds()
	byGit(w, cloningExecutor(w), remote.URL, "cd workspace; mv run moved; echo d >> moved").Succeeds()
	w.Prints(w.Src, "stat -c %a copy moved", "600\n750")

	before := harness.Portray(t, w.Src)
	byGit(w, cloningExecutor(w), remote.URL, "git checkout -q --orphan other; echo work > workspace/f.bat").Fails("another base", "the branch \"awcp/")
	w.Shows(w.Src, before, "after a result on another base")
	w.Prints(remote.Dir, "git show awcp/"+w.Status("last").ID+":workspace/f.bat", "work")
}

// outcomeOf gives an executor a task as the reference's delegator does, and returns its result.
func outcomeOf(t *testing.T, executor, id, script string, handle protocol.Handle) (result string) {
	t.Helper()
	handle.Transport = protocol.Git
	harness.Call(t, http.MethodPost, executor, harness.Invitation(id, script, protocol.Git, protocol.ReadWrite))
	start := protocol.Start{Header: protocol.NewHeader(protocol.TypeStart, id), Handle: handle}
	start.Lease = protocol.Lease{ExpiresAt: protocol.Now(), Remaining: 60_000, AccessMode: protocol.ReadWrite}
	if status, answer := harness.Call(t, http.MethodPost, executor, start); status != http.StatusOK {
		return answer
	}
	harness.Eventually(t, func() error {
		if _, result = harness.Call(t, http.MethodGet, executor+"/tasks/"+id+"/result", ""); strings.Contains(result, `"running"`) {
			return fmt.Errorf("the result is %s", result)
		}
		return nil
	})
	return result
}

func TestGitHandlesOfOtherDelegators(t *testing.T) {
	w := harness.NewBareWorld(t)
	remote, executor := w.NewRemote("remote", "hunter2"), w.StartExecutor("--no-auth").URL
	base := w.Sh(w.Src, `git init -q; mkdir workspace; echo a > workspace/f; touch workspace/gone; git add .; git commit -qm base; git push -q `+remote.Dir+` HEAD:refs/heads/base
		git push -q `+remote.Dir+` $(git commit-tree -m theirs HEAD^{tree}):refs/heads/awcp/taken; git rev-parse HEAD`)
	token, ran := &protocol.GitAuth{Type: "token", Token: "hunter2"}, w.Path("ran")
	for _, c := range []struct{ id, url, branch, commit, want string }{
		{"http", remote.URL, "base", base, `\"changedFiles\":[\"workspace/f\",\"workspace/gone\"]`},
		{"path", remote.Dir, "base", base, `{\"branch\":\"awcp/path\"`},
		{"taken", remote.URL, "base", base, "it is kept in"},
		{"replaced", remote.URL, "main", base, "does not have the commit"},
		{"moved", strings.Replace(remote.URL, "r.git", "moved.git", 1), "base", base, "302"},
		{"command", "ext::touch " + ran, "base", base, "not a git remote"},
		{"option", remote.Dir, "--upload-pack=touch " + ran, base, "not a branch"},
	} {
		if c.id == "path" {
			w.Sh(remote.Dir, "printf '#!/bin/sh\ntouch "+ran+"' > hooks/update; chmod +x hooks/update")
		}
		handle := protocol.Handle{RepoURL: c.url, BaseBranch: c.branch, BaseCommit: c.commit, Auth: token}
		if result := outcomeOf(t, executor, c.id, "echo b >> f; rm gone", handle); !strings.Contains(result, c.want) {
			t.Errorf("%s gives %s", c.id, result)
		}
		w.Sh(remote.Dir, "rm -f hooks/update")
	}
	harness.Must(t, harness.Absent(ran)())
	result := outcomeOf(t, executor, "ignored", "echo out > .gitignore; echo built > out; mkdir .hg; echo past > .hg/store", protocol.Handle{RepoURL: remote.Dir, BaseBranch: "base", BaseCommit: base})
	_, kept, _ := strings.Cut(result, "They are kept in ")
	kept, _, _ = strings.Cut(kept, " on the executor")
	holds(t, kept, "workspace/.hg/store=past\nworkspace/out=built\n")
	w.Prints(remote.Dir, "git diff --name-only base awcp/ignored", "workspace/.gitignore")
	w.Prints(remote.Dir, "git show awcp/http:workspace/f awcp/path:workspace/f; git log --format=%s awcp/taken", "a\nb\na\nb\ntheirs")
}

func TestGitOnlyWhereTheOperatorAllows(t *testing.T) {
	w, _, executor := gitWorld(t)
	other := w.NewRemote("other", "")
	byGit(w, executor, other.URL, "true").Fails("--fetch-from " + other.Address)
	byGit(w, executor, other.Dir, "true").Fails("only with --no-auth")
	other.Untouched()
}
