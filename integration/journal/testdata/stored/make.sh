#!/bin/sh
# Usage, as root: make.sh BINARY OUTPUT.tar.gz
#
# Has BINARY store one of everything, and packs that with what BINARY said of it.
# The keys and tokens in it guard nothing. It needs Linux 6.6, for extended attributes on tmpfs.
set -eu
if [ $# = 2 ]; then
	exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin unshare --mount --net --uts --pid --fork --mount-proc sh "$0" "$(realpath "$1")" "$(realpath "$2")" apart
fi
hostname example
ip link set lo up
mount -t tmpfs none /mnt
mkdir /mnt/bin /mnt/said /mnt/user
cp "$1" /mnt/bin/awcp-mount
cd /mnt
export HOME=/mnt/user AWCP_HOME=/mnt/home PATH="/mnt/bin:$PATH" GIT_CONFIG_GLOBAL=/dev/null
century=876000h peer=http://127.0.0.1:10200

# await FILE PATTERN
await() { timeout 20 sh -c 'until grep -qs "$1" "$0"; do sleep 0.1; done' "$@"; }

# project NAME: makes /mnt/NAME, and a copy as /mnt/NAME.before.
project() {
	mkdir -p "$1/dir"
	for name in edited removed moved dir/inner; do echo "$name" >"$1/$name"; done
	ln -s edited "$1/link"
	cp -a "$1" "$1.before"
}
work='echo more >>edited; rm removed link; mv moved dir/; echo new >new; chmod 755 new; ln -s new link'

# repository NAME: commits all that /mnt/NAME has.
repository() {
	git init -q --template= --initial-branch main "$1"
	git -C "$1" config user.name owner
	git -C "$1" config user.email owner@example.invalid
	git -C "$1" add -A
	git -C "$1" commit -qm First
}

# note NAME: writes down the id of the lease whose JSON is on standard input. Its task must not have failed.
note() {
	lease=$(cat)
	case $lease in *'"error": {'* | '') exit 1 ;; esac
	printf '%s\n' "$lease" | sed -n 's/^  "id": "\(.*\)",/\1/p' >"said/$1.id"
}

# lend NAME FLAG...
lend() {
	name=$1
	shift
	awcp-mount delegate "$name" --peer $peer --json "$@" | note "${name##*/}"
}

# mark FILE VALUE, for this shell and for a task's.
mark='mark() { python3 -c "import os, sys; os.setxattr(sys.argv[1], \"user.note\", sys.argv[2].encode())" "$@"; }'
eval "$mark"

awcp-mount daemon --retention $century 2>daemon.out &
daemon=$!
# A follow-up's prompt goes on in prose.
awcp-mount executor --max-ttl $century --advertise 127.0.0.1:10200 -- sh -c 'head -n 1 | sh -e' 2>executor.out &
executor=$!
await daemon.out serving
await executor.out listening
awcp-mount executor --listen 0.0.0.0:10201 --advertise 127.0.0.1:10201 -- sh 2>tls.out &
tls=$!
await tls.out listening
sed -n "s/.*peer add NAME '.*#\(.*\)'/\1/p" tls.out >said/pairing
awcp-mount peer add build "https://127.0.0.1:10201/awcp#$(cat said/pairing)"
kill $tls
awcp-mount peer add host 'ssh://me@127.0.0.1:2200?agent=codex'

project after
(cd after && eval "$work")
rm -r after.before

project ended
lend ended --prompt "$work; awcp-mount report --checkpoint half 'Half way'; echo later >later; echo done"
awcp-mount export last --output bundle.awcp
awcp-mount undo last later --reason 'Not wanted'

project archive
lend archive --transport archive --snapshot-mode staged --prompt "$work"
project review
lend review --review --prompt "$work"

project fork
repository fork
mark fork/dir/inner owner
lend fork --review --prompt "$mark; $work; git add -A; git commit -qm Second; mark dir/inner task; echo loose >loose"

project outer/subfolder
mv outer/subfolder.before .
repository outer
lend outer/subfolder --prompt "$work; git add -A; git commit -qm Second"

project held
lend held --prompt "$work; echo 'echo hello' >.envrc"

project undone
lend undone --name regret --prompt "$work"
awcp-mount undo regret --reason 'Not wanted'

project attempts
awcp-mount delegate attempts --peer $peer --attempts 2 --name fix --check 'cat attempt' --prompt "$work; echo \$AWCP_ATTEMPT >attempt"
awcp-mount status fix-1 --json | note rival
awcp-mount status fix-2 --json | note continued
awcp-mount delegate --continue fix-2 --json --prompt 'echo again >>attempt' | note follow-up

project rounds
lend rounds --keep-open --transport archive --snapshot-mode staged --prompt "$work; echo 1 >round"
awcp-mount delegate --continue "$(cat said/rounds.id)" --prompt 'echo 2 >>round'
awcp-mount close "$(cat said/rounds.id)"

project shared
awcp-mount share --ticket ticket --listen 127.0.0.1:2222 shared 2>share.out &
share=$!
await share.out Sharing
kill $share
wait $share
rm -r shared.before

for name in ended archive review fork subfolder held undone rival continued follow-up rounds; do
	id=$(cat said/$name.id)
	awcp-mount status "$id" --json >said/$name.status.json
	awcp-mount log "$id" --json >said/$name.log.json
	awcp-mount diff "$id" >said/$name.diff
	curl -fsS --unix-socket home/daemon.sock -H "Authorization: Bearer $(cat home/daemon.token)" "http://daemon/delegation/$id/events" |
		sed -n 's/^data: //p' >said/$name.events.json
done
awcp-mount trust --json >said/trust.json
awcp-mount peer list --json >said/peers.json

# Both daemons die under a running task.
project open
awcp-mount delegate open --peer $peer --ttl $century --max-deletes 9 --detach --prompt "$work; sync new; sleep 60" >said/open.id
await open/new new
sleep 3
kill -9 $daemon $executor
sleep 1
grep -o '/mnt/home/work[^ ]*' /proc/mounts | xargs umount -l

mv ticket "${2%.tar.gz}.ticket"
rm -r bin shared user ./*.out
# These were for the task alone, and tell of this machine's programs and package registries.
rm -r home/work/*/*/.awcp/home home/work/*/*/.awcp/manifest.json
# The logs are then from another boot on every machine, also on this one.
boot=$(cat /proc/sys/kernel/random/boot_id)
grep -rl "$boot" home | xargs sed -i "s/$boot/00000000-0000-0000-0000-000000000000/g"
tar --format=pax --xattrs --xattrs-include='user.*' --exclude='*.sock' --numeric-owner -czf "$2" .
