#!/bin/sh
# Delegates a small git repository to an executor on this machine, and shows the
# task's edit arriving at the source. Everything is in one temporary folder.
set -eu

awcp=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
scratch=$(mktemp -d)
executor=
finish() {
	[ -z "$executor" ] || { kill "$executor" 2>/dev/null && wait "$executor"; } || true
	# Never delete through a mount.
	mount | grep -qF "$scratch" || rm -rf "$scratch"
}
trap finish EXIT
trap 'exit 130' INT TERM
step() { printf '\n== %s\n' "$1"; }

export AWCP_HOME="$scratch/home" GIT_CONFIG_GLOBAL=/dev/null GIT_PAGER=cat
export GIT_AUTHOR_NAME=demo GIT_AUTHOR_EMAIL=demo@example.invalid GIT_COMMITTER_NAME=demo GIT_COMMITTER_EMAIL=demo@example.invalid

step "The source: a small Go project"
mkdir "$scratch/greeter"
cd "$scratch/greeter"
printf 'module greeter\n\ngo 1.21\n' >go.mod
printf 'package main\n\nimport "fmt"\n\nfunc main() { fmt.Println("hello from the source") }\n' >main.go
task='echo "working in $PWD"
sed "s/from the source/through the mount/" main.go >main.go.new && mv main.go.new main.go
go run .'
if command -v git >/dev/null; then
	git init -q && git add . && git commit -qm 'Greet' && git log --oneline
	task="$task
git commit -qam 'Greet through the mount'"
else
	echo "(git is not installed, so this is a plain directory)"
fi

step "An executor, whose agent is a shell"
start_executor() {
	"$awcp" executor --listen 127.0.0.1:0 "$@" -- sh -e 2>"$scratch/executor.log" &
	executor=$!
	until url=$(sed -n 's/.*listening at //p' "$scratch/executor.log" 2>/dev/null) && [ -n "$url" ]; do
		kill -0 "$executor" 2>/dev/null || { cat "$scratch/executor.log" >&2; return 1; }
		sleep 0.05
	done
}
if ! start_executor; then
	grep -q -e --landlock-only "$scratch/executor.log"
	echo "The demo runs only its own script, so it goes on with --landlock-only."
	start_executor --landlock-only --no-network
fi
echo "$url"

step "Delegating: edit, build, run, commit"
"$awcp" delegate --peer "$url" --prompt "$task" .

step "Back at the source"
grep 'through the mount' main.go
if [ -d .git ]; then
	git log --oneline --patch -1 && git fsck
fi
"$awcp" list
