PREFIX ?= /usr/local
LINT_VERSION := 2.12.2
LINT := bin/golangci-lint-$(LINT_VERSION)

TARGETS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
BUILD := CGO_ENABLED=0 go build -trimpath
# Go's own stamp is missing in a linked worktree. "make VERSION=v1.2.0" names a tree that has no .git.
VERSION = $(if $(wildcard .git),$(DESCRIBED)$(shell git diff --quiet HEAD || echo +dirty))
DESCRIBED = $(shell git describe --tags --match 'v[0-9]*' --abbrev=12 2>/dev/null || \
	echo v0.0.0-$$(git rev-list --count HEAD)-g$$(git rev-parse --short=12 HEAD))
STAMP = -X main.release=$(VERSION)
SOURCES := go.mod go.sum $(shell find cmd daemon fusefs mux protocol sshca)

.PHONY: build demo test test-race test-plain soak lint bench install dist

build: bin/awcp-mount

# It is a file target, so that "sudo make install" needs no Go on root's PATH.
bin/awcp-mount: $(SOURCES)
	$(BUILD) -ldflags='$(STAMP)' -o $@ ./cmd/awcp-mount
	@touch $@

# The packages take their completions from the binary that runs here.
dist: build
	rm -rf dist
	for target in $(TARGETS); do \
		GOOS=$${target%-*} GOARCH=$${target#*-} $(BUILD) -ldflags='-s $(STAMP)' -o dist/awcp-mount-$$target ./cmd/awcp-mount || exit; \
	done
	for target in $(filter linux-%,$(TARGETS)); do \
		sh cmd/awcp-mount/debian/build.sh dist/awcp-mount-$$target '$(VERSION)' || exit; \
	done
	cd dist && shasum -a 256 awcp-mount-* >SHA256SUMS

demo: build
	@sh integration/demo.sh bin/awcp-mount

# Most tests wait for a link or a timer, so more run at once than there are cores. The longest packages start first.
QUICK := go test -short -vet=off -parallel 3 -timeout 15m
PLAIN := $(addprefix ./integration/,mount lease journal surface peers slurm sandbox)

test:
	@sh integration/setup.sh
	@$(MAKE) --no-print-directory -k -j2 test-race test-plain

test-race:
	@echo "Testing with the race detector"
	@CGO_ENABLED=1 $(QUICK) -race -p 2 $(TEST) ./integration/faults $$(go list ./... | grep -vxF "$$(go list $(PLAIN))")

# A test of faults or of concurrency in these runs a binary that has the race detector. The flags are those of BUILD.
test-plain:
	CGO_ENABLED=0 $(QUICK) -trimpath -p 2 $(TEST) $(PLAIN)

SOAK := go test -race -count=1 -parallel 4 -timeout 12h
FUZZTIME ?= 1m

soak:
	@sh integration/setup.sh
	$(SOAK) $(TEST) ./...
	$(SOAK) ./daemon/internal/undo -sequences 1500
	$(SOAK) ./integration/mount -run 'LikeADisk|BothSidesConverge' -sequences 2500
	$(SOAK) ./integration/faults -run UntarThroughCutsAndKills -storms 10
	$(SOAK) ./integration/lease -run LeakNothing -leases 1000
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		$(SOAK) $${file%/*} -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) || exit; \
	done

# With the flags of BUILD, the checks share what it has compiled.
lint: export CGO_ENABLED := 0
lint: export GOFLAGS += -trimpath
# A shared cache would give findings by another checkout's paths, and miss their nolint comments once that has gone.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: $(LINT)
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	go vet ./...
	go vet -tags likemacos ./fusefs/...
	GOOS=darwin GOARCH=arm64 go vet ./...
	$(LINT) run

# Compiling it takes minutes, so conda-forge's build comes first.
$(LINT):
	rm -rf bin/lint
	command -v micromamba >/dev/null && micromamba create -q -y -p $(CURDIR)/bin/lint --override-channels -c conda-forge golangci-lint=$(LINT_VERSION) || \
		GOBIN=$(CURDIR)/bin/lint/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
	cp bin/lint/bin/golangci-lint $@
	rm -rf bin/lint

bench: build
	@sh integration/setup.sh
	go run ./integration/bench -binary bin/awcp-mount $(BENCH)

# AppArmor 4 is the first that can refuse user namespaces, and that understands the profile.
APPARMOR ?= /etc/apparmor.d

install: build
	install -d $(DESTDIR)$(PREFIX)/bin
	install -m 755 bin/awcp-mount $(DESTDIR)$(PREFIX)/bin/awcp-mount
	@if [ ! -e $(APPARMOR)/abi/4.0 ]; then :; \
	elif mkdir -p $(DESTDIR)$(APPARMOR) && [ -w $(DESTDIR)$(APPARMOR) ]; then \
		echo "Installing the AppArmor profile $(DESTDIR)$(APPARMOR)/awcp-mount"; \
		sed 's|/usr/local/bin/|'"$$(echo $(PREFIX))"'/bin/|' docs/awcp-mount.apparmor >$(DESTDIR)$(APPARMOR)/awcp-mount; \
		[ -n "$(DESTDIR)" ] || ! aa-enabled --quiet 2>/dev/null || apparmor_parser --replace $(APPARMOR)/awcp-mount; \
	else \
		echo 'The sandbox may need an AppArmor profile, which only root can install. If "awcp-mount doctor" says so, run this with sudo.'; \
	fi
