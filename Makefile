GO ?= go
GOLANGCI_LINT ?= golangci-lint

PERFTEST = bin/ucxgo perftest --spawn --zero-copy -f -s 1M -w 100
LAB_TESTS ?= ^TestLab
LAB_FLAGS ?= -test.v

.PHONY: build run test test-race test-abi test-rdma lint clean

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

# Needs a C compiler and libibverbs-dev.
test-abi:
	CGO_ENABLED=1 $(GO) test -count=1 -timeout 2m -tags rdmaheaders ./uct/ib/internal/native

# Needs a C compiler and scripts/rdma-lab --setup. Builds here, and runs in one guest.
test-rdma: export CGO_ENABLED = 1
test-rdma:
	GOEXPERIMENT=cgocheck2 $(GO) test -c -tags rdmalab -o bin/lab/ ./uct/ib/internal/native
	$(GO) test -c -tags rdmalab -o bin/lab/ ./gtest
	$(GO) build -o bin/lab/ ./cmd/ucxgo
	scripts/rdma-lab --out bin/lab/out --timeout 720 -- sh -c \
		'for t in native gtest; do bin/lab/$$t.test -test.timeout=10m -test.run="$(LAB_TESTS)" $(LAB_FLAGS) || failed=1; done; exit $${failed-0}'

# Needs golangci-lint, at the version in .ci/run.
lint:
	$(GOLANGCI_LINT) run --build-tags rdmaheaders,rdmalab ./...

clean:
	rm -rf bin
