PREFIX ?= /usr/local
LINT_VERSION := v2.15.0
LINT := bin/golangci-lint-$(LINT_VERSION)

TARGETS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
BUILD := CGO_ENABLED=0 go build -trimpath
SOURCES := go.mod go.sum $(shell find cmd daemon fusefs mux protocol sshca)

.PHONY: build demo test lint bench install dist

build: bin/awcp-mount

# It is a file target, so that "sudo make install" needs no Go on root's PATH.
bin/awcp-mount: $(SOURCES)
	$(BUILD) -o $@ ./cmd/awcp-mount
	@touch $@

dist:
	rm -rf dist
	for target in $(TARGETS); do \
		GOOS=$${target%-*} GOARCH=$${target#*-} $(BUILD) -ldflags=-s -o dist/awcp-mount-$$target ./cmd/awcp-mount || exit; \
	done
	cd dist && shasum -a 256 awcp-mount-* >SHA256SUMS

demo: build
	@sh integration/demo.sh bin/awcp-mount

# Most tests wait for a link or a timer, so more run at once than there are cores.
test:
	@sh integration/setup.sh
	go test -race -parallel 6 -timeout 45m $(TEST) ./...

# With the flags of BUILD, the checks share what it has compiled.
lint: export CGO_ENABLED := 0
lint: export GOFLAGS += -trimpath
lint: $(LINT)
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	go vet ./...
	go vet -tags likemacos ./fusefs/...
	GOOS=darwin go vet ./...
	$(LINT) run

$(LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@

bench: build
	@sh integration/setup.sh
	go run ./integration/bench -binary bin/awcp-mount $(BENCH)

install: build
	install -d $(DESTDIR)$(PREFIX)/bin
	install -m 755 bin/awcp-mount $(DESTDIR)$(PREFIX)/bin/awcp-mount
