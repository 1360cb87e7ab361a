PREFIX ?= /usr/local
LINT_VERSION := v2.15.0
LINT := bin/golangci-lint-$(LINT_VERSION)

.PHONY: build demo test lint bench install

build:
	CGO_ENABLED=0 go build -o bin/awcp-mount ./cmd/awcp-mount

demo: build
	@sh integration/demo.sh bin/awcp-mount

# Most tests wait for a link or a timer, so more run at once than there are cores.
test:
	@sh integration/setup.sh
	go test -race -parallel 6 -timeout 14m $(TEST) ./...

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
