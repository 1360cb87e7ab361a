//go:build linux

package lease

import (
	"archive/zip"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func byGit(w *harness.World, executor, remote, script string, flags ...string) *harness.Process {
	w.T.Helper()
	return w.Delegate(executor, script, append([]string{"--transport", "git", "--via", remote}, flags...)...)
}

func gitWorld(t *testing.T) (*harness.World, *harness.Remote, string) {
	w := harness.NewWorld(t)
	remote := w.NewRemote("remote", "")
	return w, remote, w.StartExecutor("--fetch-from", remote.Address).URL
}

func TestGitKeepsEveryByteAndWhatItCannotCarry(t *testing.T) {
	w, remote, executor := gitWorld(t)
	const odd = `"$(printf 'a "b\\\n\377')"`
	w.Sh(w.Src, `echo '* text eol=lf ident filter=lfs' > .gitattributes; printf '$Id$\r\n' | tee crlf > `+odd+`; head -c 2000000 /dev/urandom > large
		mkdir -p empty old/sub half/empty flat private; touch old/sub/f half/f flat/f grows shrinks run; ln -s nowhere link; ln -s crlf relinked
		echo a > private/f; chmod 600 private/f; chmod 700 private; echo a > tool; chmod 750 tool; chmod 640 run; touch -d 2001-01-01 crlf`)
	before := harness.Portray(t, w.Src)
	byGit(w, executor, remote.URL, "test -x tool; test $(readlink link) = nowhere").Succeeds()
	w.Shows(w.Src, before, "after a task that changed nothing")

	byGit(w, executor, remote.URL, `cat crlf >> `+odd+`; cp large copy; echo b >> private/f; chmod -x tool; chmod +x run; ln -sfn tool relinked
		rm -r old half flat grows shrinks; echo file > flat; mkdir -p grows/deep shrinks; echo new > grows/deep/f; chmod +x grows/deep/f
		chmod g+w private/f; touch private/g; mkdir -m 750 made; (umask 077; touch -d 2002-02-02 own)`).Succeeds()
	w.Prints(w.Src, `cat crlf crlf | cmp - `+odd+`; cmp large copy; test ! -e old; test ! -e half/f; test ! -f shrinks; cat private/f flat grows/deep/f; readlink link relinked
		stat -c '%n %a' empty half/empty private private/f tool run grows/deep/f made own; date -r crlf +%Y; date -r own +%Y`,
		"a\nb\nfile\nnew\nnowhere\ntool\nempty 755\nhalf/empty 755\nprivate 700\nprivate/f 620\ntool 640\nrun 751\ngrows/deep/f 755\nmade 750\nown 600\n2001\n2002")
	remote.Untouched()
	w.Undoes(before)
}

func TestGitKeepsPrivateWhatIsRenamedOrCopied(t *testing.T) {
	w, remote, executor := gitWorld(t)
	w.Sh(w.Src, `mkdir -m 700 private closed; echo a | tee private/f closed/hidden key sealed old; chmod 600 key; chmod 444 sealed; touch -d 2001-01-01 old`)
	byGit(w, executor, remote.URL, `mv private p; cp key copy; mv key k; echo b >> k; mv sealed s; mv old o; mkdir -p closed; touch closed/new`, "--hide", "hidden").Succeeds()
	w.Prints(w.Src, "stat -c '%n %a' * closed/new; date -r o +%Y", "closed 700\ncopy 600\nk 600\no 644\np 700\ns 444\nclosed/new 644\n2001")
}

func TestGitPushesNoSecretAndNoHistory(t *testing.T) {
	w, remote, executor := gitWorld(t)
	w.Sh(w.Src, `git init -q; echo SECRET > past; git add .; git commit -qm SECRET; git rm -q past; printf '*.log\nbuild/\n' > .gitignore; echo /own > .git/info/exclude
		mkdir build nested pkg; echo kept > tracked.log; git add -f tracked.log; git commit -qm two; git clone -q --bare . backup; echo data > data; touch pkg/f
		git init -q nested; echo /mine > nested/.git/info/exclude; touch nested/f
		echo SECRET | tee .env hidden own a.log build/out nested/mine pkg/b.log > /dev/null`)
	task := byGit(w, executor, remote.URL, `find . -type f | sort | xargs > /tmp/seen; mv /tmp/seen seen; echo more >> tracked.log; mv data data.log; rm -r pkg
		echo SEC''RET > new.log; git init -q; git config core.fsmonitor SEC''RET`, "--hide", "hidden")
	task.Succeeds()
	w.Prints(w.Src, "cat seen tracked.log data.log build/out; ls pkg; cat new.log; git log --format=%s",
		"./.gitignore ./data ./nested/f ./pkg/f ./tracked.log\nkept\nmore\ndata\nSECRET\nb.log\nSECRET\ntwo\nSECRET")
	if sent := remote.Everything(); strings.Contains(sent, "SECRET") || !strings.Contains(sent, "kept") {
		t.Errorf("the remote has %q", sent)
	}
}

func TestGitBringsBackWhatItIgnores(t *testing.T) {
	w, remote, executor := gitWorld(t)
	w.Sh(w.Src, `git init -q; echo build/ > .gitignore; echo /own > .git/info/exclude; mkdir -m 700 build; echo mine | tee build/a build/b own build/flat; ln -s build link`)
	before := harness.Portray(t, w.Src)
	task := byGit(w, executor, remote.URL, `rm link; mkdir build link; echo built | tee build/a build/b build/new; mkdir build/flat; echo task | tee own link/a build/flat/f`)
	task.Succeeds()
	w.Prints(w.Src, "cat build/* own link/a; stat -c %a build; ls", "mine\nmine\nmine\nbuilt\nmine\ntask\n700\nbuild\nlink\nown")
	holds(t, task.Says(`beginning with "build/a" \(kept as "(.*)"`), "workspace/build/a=built\nworkspace/build/b=built\nworkspace/build/flat/f=task\nworkspace/own=task\n")
	if sent := remote.Everything(); strings.Contains(sent, "built") {
		t.Errorf("the remote has %q", sent)
	}
	remote.Untouched()
	w.Undoes(before)
}

func TestGitPushesNoNewFileThatTheOwnerWouldNot(t *testing.T) {
	w, remote, executor := gitWorld(t)
	w.Sh(w.Src, `git init -q; echo above > .gitignore; echo own > .git/info/exclude; mkdir app; echo dropped > app/.gitignore; git add app`)
	w.Src = w.At("app")
	byGit(w, executor, remote.URL, "rm .gitignore; echo SEC''RET | tee above own dropped hidden .env", "--hide", "hidden").Succeeds()
	w.Prints(w.Src, "test ! -e hidden; cat above own dropped .env | grep -c SECRET", "4")
	if sent := remote.Everything(); strings.Contains(sent, "SECRET") {
		t.Errorf("the remote has %q", sent)
	}
}

func TestGitBringsBackTheTasksRepositories(t *testing.T) {
	harness.NeedPrograms(t, "/usr/bin/python3")
	w, remote, executor := gitWorld(t)
	w.Sh(w.Src, "git init -q; echo a > f; git add f; git commit -qm owner; git clone -q --bare . backup")
	before := harness.Portray(t, w.Src)
	task := byGit(w, executor, remote.URL, `commit() { git init -q $1; echo $2 > $1/g; git -C $1 add g; git -C $1 -c user.name=a -c user.email=a@localhost commit -qm $2; }
		commit . top; commit lib first; commit lib second; git clone -q --bare lib backup`)
	task.Succeeds()
	w.Prints(w.Src, "for r in . backup lib; do git -C $r fsck; git -C $r log --all --format=%s; done; cat g", "owner\nowner\nsecond\nfirst\ntop")
	aside := task.Says(`beginning with ".git" \(kept as "(.*)"`)
	w.Prints(w.Mkdir("unpacked"), "/usr/bin/python3 -m zipfile -e "+aside+" .; for r in workspace workspace/backup; do git -C $r fsck; git -C $r log --format=%s; done",
		"top\nsecond\nfirst")
	remote.Untouched()
	w.Undoes(before)
}

func TestGitLeavesTheOwnersRepositoryInCharge(t *testing.T) {
	w, remote, executor := gitWorld(t)
	w.Sh(w.Src, "git init -q; mkdir -p app/lib; echo a | tee app/f app/lib/f; git add .; git commit -qm owner")
	top := w.Src
	w.Src = w.At("app")
	task := byGit(w, executor, remote.URL, `git() { command git -c user.name=a -c user.email=a@localhost -c protocol.file.allow=always "$@"; }
		git init -q; git add .; git commit -qm task; git worktree add -q tree; git clone -q . new; git -C new worktree add -q ../beside
		git submodule -q add "$PWD/new" sub; git -C new submodule -q add "$PWD" inner; git init -q lib`)
	task.Succeeds()
	task.Says(`beginning with ".git"`)
	w.Start("apply", "last", w.At("beside/.git")).Succeeds()
	w.Prints(w.Src, "for r in . lib tree sub new new/inner beside; do git -C $r log --format=%s; done | xargs; cat tree/f sub/f", "owner owner owner owner task task task\na\na")
	w.Src = top
	byGit(w, executor, remote.URL, "true").Succeeds()
}

// holds checks a ZIP file, whose files are each written as NAME=CONTENT.
func holds(t *testing.T, path, want string) {
	t.Helper()
	kept, err := zip.OpenReader(path)
	harness.Must(t, err)
	defer kept.Close()
	var got strings.Builder
	for _, file := range kept.File {
		if file.Mode().IsDir() {
			continue
		}
		content, err := fs.ReadFile(kept, file.Name)
		harness.Must(t, err)
		got.WriteString(file.Name + "=" + string(content))
	}
	if got.String() != want {
		t.Errorf("%s holds %q", path, &got)
	}
}

func TestGitGoesByTheRulesAroundAFolder(t *testing.T) {
	w, remote, executor := gitWorld(t)
	w.Sh(w.Src, `git init -q; printf '*.log\n/out\n' > .gitignore; mkdir app out; touch app/f app/a.log out/f out/a.tmp; echo '*.tmp' > out/.gitignore; git add app`)
	w.Sh(w.Mkdir("plain"), "touch f a.tmp; echo '*.tmp' > .gitignore")
	for _, w.Src = range []string{w.At("app"), w.At("out"), w.Path("plain")} {
		byGit(w, executor, remote.URL, `test "$(ls)" = f`).Succeeds()
	}
	w.Src = w.Mkdir("empty")
	byGit(w, executor, remote.URL, "echo new > f").Succeeds()
	w.Prints(w.Src, "cat f", "new")
}

func TestGitNeedsOnlyTheWorkspacePushed(t *testing.T) {
	w, remote, executor := gitWorld(t)
	w.Sh(w.Src, "echo a > f; chmod 600 f; echo '*.log' > .gitignore")
	byGit(w, executor, strings.Replace(remote.URL, "r.git", "missing.git", 1), "true").Fails("not found", "check that the repository exists")
	w.Sh(remote.Dir, `printf '#!/bin/sh\ncase $1 in *-base) ;; *) echo closed today; exit 1; esac' > hooks/update; chmod +x hooks/update`)
	byGit(w, executor, remote.URL, "echo b >> f; touch a.log").Succeeds()
	w.Prints(w.Src, "cat f; stat -c %a f; ls", "a\nb\n600\na.log\nf")
	remote.Untouched()
	w.Sh(remote.Dir, "sed -i s/-base/-none/ hooks/update")
	byGit(w, executor, remote.URL, "true").Fails("could not push awcp/", "closed today")
}

func TestGitBranchesGoAfterEveryEnding(t *testing.T) {
	w, remote, executor := gitWorld(t)
	byGit(w, executor, remote.URL, "echo failed > f; false").Fails()
	w.SnapshotIs(protocol.SnapshotPending)
	remote.Untouched()

	task := byGit(w, executor, remote.URL, "echo cancelled > f; "+w.UntilResumed())
	task.Says("paused")
	w.Prints(remote.Dir, "git log --format=%s/%P --branches=awcp", "Lend the workspace of "+w.Status("last").ID+"/")
	task.Signal(syscall.SIGINT)
	w.Ends(protocol.StateCancelled, protocol.Cancelled)
	remote.Untouched()
	w.Start("apply", "last").Succeeds()
	w.Prints(w.Src, "cat f", "cancelled")

	byGit(w, executor, remote.URL, "echo resumed > f; "+w.UntilResumed()).Says("paused")
	w.KillDaemon()
	w.Resume()
	w.Ends(protocol.StateCompleted, "")
	w.Prints(w.Src, "cat f", "resumed")
	remote.Untouched()
}

func TestGitUsesTheUsersOwnCredentials(t *testing.T) {
	w := harness.NewWorld(t)
	remote := w.NewRemote("remote", "hunter2")
	harness.Put(t, w.Path("config"), `[credential]
helper = "!login; true"
[url "`+remote.URL+`"]
insteadOf = http://`+remote.Address+"/alias\n")
	w.Program(w.Path("tools", "login"), "echo username=me; echo password=hunter2")
	configured := func(args ...string) *harness.Process {
		cmd := w.Command(w.Binary, args...)
		cmd.Env = append(cmd.Env, "GIT_CONFIG_GLOBAL="+w.Path("config"), "PATH="+w.At("bin")+":"+w.Path("tools")+":"+os.Getenv("PATH"))
		return w.Launch(cmd)
	}
	executor := configured("executor", "--listen", "127.0.0.1:0", "--fetch-from", remote.Address, "--", "sh").Says(`listening at (\S+)`)
	// The branches are removed after the result has been applied, and the task's program must not be the one that logs in then.
	script := "echo done > f; mkdir bin; echo touch " + w.Path("ran") + " > bin/login; chmod +x bin/login"
	configured("delegate", w.Src, "--peer", executor, "--prompt", script, "--transport", "git", "--via", "http://"+remote.Address+"/alias").Succeeds()
	w.Prints(w.Src, "cat f; ls bin", "done\nlogin")
	harness.Must(t, harness.Absent(w.Path("ran"))())
	remote.Untouched()
	byGit(w, executor, remote.URL, "true").Fails("could not read Username", "without asking for a password")
}

func TestGitCarriesRounds(t *testing.T) {
	testenv.Soak(t)
	w, remote, executor := gitWorld(t)
	w.Sh(w.Src, "echo '*.log' > .gitignore; echo mine > old.log; echo a > f")
	byGit(w, executor, remote.URL, "echo b >> f", "--keep-open").Succeeds()
	byGit(w, executor, remote.URL, "echo task | tee old.log new.log", "--continue", "last").Succeeds()
	w.KillDaemon()
	byGit(w, executor, remote.URL, "echo c >> f", "--continue", "last").Succeeds()
	w.Start("close", "last").Succeeds()
	w.Prints(w.Src, "cat f old.log new.log", "a\nb\nc\nmine\ntask")
	holds(t, w.Status("last").Notices[0].SavedAs, "workspace/old.log=task\n")
	remote.Untouched()
}
