GO ?= go
GOLANGCI_LINT ?= golangci-lint

PERFTEST = bin/ucxgo perftest --spawn --zero-copy -f -s 1M -w 100

.PHONY: build run test test-race lint clean

build:
	$(GO) build -o bin/ucxgo ./cmd/ucxgo

# Checking every byte takes longer than moving it, so the speed has a run of its own.
run: build
	$(PERFTEST) -t ucp_put_bw -n 1000 --verify
	$(PERFTEST) -t ucp_get -n 1000 --verify
	$(PERFTEST) -t ucp_put_bw -n 10000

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
