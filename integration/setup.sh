#!/bin/sh
# Installs the programs that the tests and the benchmark run, where that takes
# no password. Otherwise it names them, and the tests that need them are skipped.
set -eu

# These are PROGRAM:PACKAGE, from conda-forge. testenv.Program looks for them in the same folder.
conda=${XDG_CACHE_HOME:-$HOME/.cache}/awcp-mount-tests/conda
missing=
for need in weed:seaweedfs etcd:etcd kube-apiserver:kubernetes-server kubectl:kubernetes-client; do
	PATH=$PATH:$conda/bin command -v "${need%:*}" >/dev/null || missing="$missing ${need#*:}"
done
if [ -n "$missing" ]; then
	[ -d "$conda/conda-meta" ] && action=install || action=create
	# shellcheck disable=SC2086 # It is a list.
	if ! command -v micromamba >/dev/null || ! { echo "Installing$missing" && micromamba $action -q -y -p "$conda" --override-channels -c conda-forge $missing; }; then
		echo "Some tests will be skipped. To run them all, install micromamba, or put on PATH (conda-forge's names):$missing"
	fi
fi

missing=
for need in cc:gcc make:make git:git fusermount3:fuse3 sshfs:sshfs bindfs:bindfs sftp:openssh-client /usr/sbin/sshd:openssh-server \
	openssl:openssl rsync:rsync sqlite3:sqlite3 npm:npm chromium:chromium \
	shasum:libdigest-sha-perl curl:curl /usr/bin/python3:python3 zsh:zsh fish:fish ip:iproute2 inotifywait:inotify-tools \
	node:nodejs /usr/sbin/nginx:nginx-light /usr/sbin/slurmctld:slurmctld /usr/sbin/slurmd:slurmd sbatch:slurm-client /usr/sbin/munged:munge; do
	command -v "${need%:*}" >/dev/null || missing="$missing ${need#*:}"
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" = 0 ] && [ -w /var/lib/dpkg ] && command -v apt-get >/dev/null; then
	echo "Installing$missing"
	# The tests run servers of their own, so a package must not start its service.
	policy=/usr/sbin/policy-rc.d
	if [ ! -e $policy ]; then
		trap 'rm -f $policy' EXIT
		trap 'exit 1' HUP INT TERM
		printf '#!/bin/sh\nexit 101\n' >$policy
		chmod 755 $policy
	fi
	# shellcheck disable=SC2086 # It is a list.
	if apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends libc6-dev $missing >/dev/null; then
		exit 0
	fi
fi
echo "Some tests will be skipped. To run them all, install (Debian's names):$missing"
