GO ?= go
GOLANGCI_LINT ?= golangci-lint

PERFTEST = bin/ucxgo perftest --spawn --verify --zero-copy -s 1048576 -w 100 -n 4000

.PHONY: build run test test-race lint clean

build:
	$(GO) build -o bin/ucxgo ./cmd/ucxgo

run: build
	$(PERFTEST) -t ucp_put_bw
	$(PERFTEST) -t ucp_get

test:
	$(GO) test -timeout 5m ./...

# Needs a C compiler.
test-race:
	CGO_ENABLED=1 $(GO) test -race -timeout 10m ./...

# Needs golangci-lint, at the version in .ci/run.
lint:
	$(GOLANGCI_LINT) run ./...

clean:
	rm -rf bin
