#!/bin/sh
# Checks both ways to install: a binary of "make dist", and "make install" in a
# clone. Each must say what it is, and do the demo once its checkout is gone.
set -eu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
demo=$PWD/integration/demo.sh
export GOFLAGS=-buildvcs=true GIT_CONFIG_GLOBAL=/dev/null

# The working tree is what is under test, committed or not.
mkdir "$scratch/origin"
tar -c --exclude ./.git --exclude ./bin --exclude ./dist . | tar -x --no-same-owner -C "$scratch/origin"
cd "$scratch/origin"
git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm Tree
commit=$(git rev-parse --short=12 HEAD)

cd "$scratch"
git clone -q "file://$scratch/origin" clone
mkdir -p apparmor/abi && touch apparmor/abi/4.0
make -s -C clone dist install TARGETS="$(go env GOOS)-$(go env GOARCH) darwin-arm64" PREFIX="$scratch/prefix" APPARMOR="$scratch/apparmor"
grep -qF "\"$scratch/prefix/bin/awcp-mount\"" apparmor/awcp-mount
mv clone/dist .
rm -rf origin clone

(cd dist && shasum -a 256 --check --strict SHA256SUMS && [ "$(wc -l <SHA256SUMS)" -eq 2 ])
for binary in "dist/awcp-mount-$(go env GOOS)-$(go env GOARCH)" prefix/bin/awcp-mount; do
	"$binary" --version | grep -F "$commit"
	go version -m "$binary" | grep -q CGO_ENABLED=0
	sh "$demo" "$binary" >/dev/null
done

# The demo also works where user namespaces are refused, as they are inside this one.
unshare --user --map-root-user --mount sh -ec 'echo 0 >/proc/sys/user/max_user_namespaces; sh "$@"' sh "$demo" "$binary" >refused.log 2>&1 || cat refused.log
grep -q 'Greet through the mount' refused.log
grep -q 'goes on with --landlock-only' refused.log
