#!/bin/sh
# Usage, as root: make.sh BINARY OUTPUT.tar.gz
#
# Has BINARY store one of everything, and packs that with what BINARY said of it.
# The keys and tokens in it guard nothing.
set -eu
if [ $# = 2 ]; then
	exec unshare --mount --net --uts --pid --fork --mount-proc sh "$0" "$(realpath "$1")" "$(realpath "$2")" apart
fi
hostname example
ip link set lo up
mount -t tmpfs none /mnt
mkdir /mnt/bin /mnt/said
cp "$1" /mnt/bin/awcp-mount
cd /mnt
export AWCP_HOME=/mnt/home PATH="/mnt/bin:$PATH" GIT_CONFIG_GLOBAL=/dev/null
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
lend() {
	name=$1
	shift
	awcp-mount delegate "$name" --peer $peer --json "$@" | sed -n 's/^  "id": "\(.*\)",/\1/p' >"said/$name.id"
}

awcp-mount daemon --retention $century 2>daemon.out &
daemon=$!
awcp-mount executor --max-ttl $century --advertise 127.0.0.1:10200 -- sh -e 2>executor.out &
executor=$!
await daemon.out serving
await executor.out listening
awcp-mount executor --listen 0.0.0.0:10201 --advertise 127.0.0.1:10201 -- sh 2>tls.out &
tls=$!
await tls.out listening
sed -n "s/.*peer add NAME '.*#\(.*\)'/\1/p" tls.out >said/pairing
awcp-mount peer add build "https://127.0.0.1:10201/awcp#$(cat said/pairing)"
kill $tls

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

project shared
awcp-mount share --ticket ticket --listen 127.0.0.1:2222 shared 2>share.out &
share=$!
await share.out Sharing
kill $share
wait $share
rm -r shared.before

for name in ended archive review; do
	id=$(cat said/$name.id)
	awcp-mount status "$id" --json >said/$name.status.json
	awcp-mount log "$id" --json >said/$name.log.json
	awcp-mount diff "$id" >said/$name.diff
	curl -fsS --unix-socket home/daemon.sock -H "Authorization: Bearer $(cat home/daemon.token)" "http://daemon/delegation/$id/events" |
		sed -n 's/^data: //p' >said/$name.events.json
done
awcp-mount trust --json >said/trust.json

# Both daemons die under a running task.
project open
awcp-mount delegate open --peer $peer --ttl $century --max-deletes 9 --detach --prompt "$work; sync new; sleep 60" >said/open.id
await open/new new
sleep 3
kill -9 $daemon $executor
sleep 1
grep -o '/mnt/home/work[^ ]*' /proc/mounts | xargs umount -l

mv ticket "${2%.tar.gz}.ticket"
rm -r bin shared ./*.out
tar --format=pax --exclude='*.sock' --numeric-owner -czf "$2" .
