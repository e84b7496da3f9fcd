GO ?= go
GOLANGCI_LINT ?= golangci-lint
VERSION = $(shell test -e .git && git describe --tags --match 'v[0-9]*' --always --dirty)

LAB_TESTS ?= ^TestLab
LAB_FLAGS ?= -test.v
KINDS ?= verbs mlx5
HARDWARE_TESTS ?= ^TestHardware
UCX ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ucxgo/ucx-1.22
INTEROP_TESTS ?= .
INTEROP = bin/interop/interop.test -peer bin/interop/peer -test.timeout=6m $(LAB_FLAGS)
RELEASED = bin/released/today.test -released bin/released/released.test -test.timeout=5m -test.failfast $(LAB_FLAGS)
BENCH_RDMA = scripts/rdma-lab --timeout 900 -- bin/bench -lab -ucx $(UCX)
ORACLE = SOFTNIC_LINKS=ib,roce CGO_ENABLED=1 $(GO) test -count=1 -tags mlx5oracle -exec $(CURDIR)/scripts/softnic ./uct/ib/mlx5/internal/oracle

.PHONY: api dist test-api test-dist test-install test-bench bin/lab/native.test bin/released/released.test
.PHONY: build run bench bench-rdma bin/bench bin/cost bin/load test test-grpc soak test-race test-abi test-mlx5 bench-mlx5 test-softnic test-purego test-arm64 test-hardware test-netns test-mpi test-scale test-rdma test-interop test-interop-older test-released lint clean

build:
	$(GO) build -ldflags '-X main.release=$(VERSION)' -o bin/ucxgo ./cmd/ucxgo

run: build
	@scripts/demo

bin/bench: build
	$(GO) build -o $@ ./tools/bench

bin/cost:
	CGO_ENABLED=1 $(GO) build -o $@ ./tools/bench/cost
	$(CC) -O2 -Wall -Werror -I$(UCX)/include -o $@-c tools/bench/cost/testdata/cost.c -L$(UCX)/lib -Wl,-rpath,$(UCX)/lib -lucp -lucs -ldl

bin/written.so: tools/bench/testdata/written.c
	mkdir -p bin
	$(CC) -O2 -Wall -Werror -shared -fPIC -I$(UCX)/include -o $@ $< -ldl

bin/load:
	$(GO) -C tools/bench/load build -o $(CURDIR)/$@ .

# Needs two idle cores, scripts/ucx-peer --setup, ucx-utils and what test-softnic needs. bin/bench -h lists BENCH_FLAGS.
bench: bin/bench $(if $(findstring -baseline,$(BENCH_FLAGS)),,bin/cost bin/load bin/written.so)
	@bin/bench -ucx $(UCX) $(BENCH_FLAGS)

# Also needs scripts/rdma-lab --setup.
bench-rdma: bin/bench
	@$(BENCH_RDMA) $(BENCH_FLAGS)

# make lint runs go vet, which would slow a first run here.
test:
	$(GO) test -vet=off -timeout 5m ./...
	$(GO) -C examples/transport test -vet=off -timeout 5m ./...

# Downloads gRPC, and compiling that takes far longer than the tests.
test-grpc:
	$(GO) -C examples/grpc test -timeout 5m ./...

# Needs a C compiler. By default each process, of which there are over a hundred, would sleep a second before it exits.
# With the extensions hidden on one side only, publiconly runs no code that the rest does not.
# The skipped tests count allocations and bytes, which make test does in a fraction of the time.
test-race: export GORACE = atexit_sleep_ms=20
test-race:
	CGO_ENABLED=1 $(GO) test -race -timeout 10m -skip '^Test(NoAllocationPerIteration|RingsAllocateNothing|IdleUDEndpointsAreSmall)$$' \
		$(filter-out %/publiconly,$(shell $(GO) list ./...))
	CGO_ENABLED=1 $(GO) test -race -timeout 10m ./gtest/publiconly -skip '//^(initiator|target)$$'
	CGO_ENABLED=1 $(GO) -C examples/transport test -race -timeout 10m ./...

# Each of the two tests runs for SOAK. SOAK_FLAGS may be -race.
SOAK ?= 20m
soak:
	$(GO) test $(SOAK_FLAGS) -count=1 -timeout 0 -v ./gtest/soak -soak $(SOAK)
	$(GO) test $(SOAK_FLAGS) -count=1 -timeout 0 -v ./gtest/model -soak $(SOAK)

# Needs a C compiler and libibverbs-dev.
test-abi:
	CGO_ENABLED=1 $(GO) test -count=1 -timeout 2m -tags rdmaheaders ./uct/ib/internal/native

# These three need a C compiler, libibverbs-dev, ibverbs-providers, iproute2, and root or user namespaces.
test-mlx5:
	$(ORACLE) -timeout 5m $(MLX5_FLAGS)

bench-mlx5:
	$(ORACLE) -timeout 5m -run '^$$' -bench . -benchtime 2000x $(MLX5_FLAGS)

# Each case is a link layer, and 1 for no write combining. The hardware suite mostly waits, so its cases run side by side.
# FAULTS are the values of SOFTNIC_FAULT under which the self-check is tried.
CASES ?= ib-0 roce-1
FAULTS ?= none short-read atomic-order
MODEL_SOAK ?= 8s
PORTS = mlx5_0:1 mlx5_0:2
ON_SOFTNIC = SOFTNIC_LINKS=$(word 1,$(subst -, ,$*)),$(word 1,$(subst -, ,$*)) SOFTNIC_NO_WC=$(word 2,$(subst -, ,$*)) scripts/softnic
test-softnic:
	CGO_ENABLED=1 $(GO) test -c -tags rdmalab -o bin/lab/ ./gtest ./gtest/model
	CGO_ENABLED=1 $(GO) build -o bin/lab/ ./cmd/ucxgo
	$(MAKE) --no-print-directory -j1 $(FAULTS:%=softnic-fault-%)
	$(MAKE) --no-print-directory -j --output-sync $(CASES:%=softnic-hardware-%)
	$(MAKE) --no-print-directory -j1 $(CASES:%=softnic-model-%)

softnic-fault-%:
	SOFTNIC_FAULT=$* scripts/softnic bin/lab/gtest.test -test.timeout=2m -test.run=^TestSoftnic

softnic-hardware-%:
	GTEST_DEVICES='$(PORTS)' GTEST_KINDS='$(KINDS)' $(ON_SOFTNIC) bin/lab/gtest.test -test.timeout=5m -test.run='$(HARDWARE_TESTS)'

softnic-model-%:
	$(ON_SOFTNIC) bin/lab/model.test -devices '$(PORTS)' -soak $(MODEL_SOAK) $(MODEL_FLAGS)

# The packages that the tag changes, and the suites of messages and RMA on top of them.
test-purego:
	$(GO) test -tags purego -timeout 5m $(sort $(dir $(shell grep -rl --include='*.go' '^//go:build.*purego' .))) ./uct/sm/... ./uct/ib/mlx5
	$(GO) test -tags purego -timeout 5m -run '^Test(Messages|RMA|AtomicsOrderTheHeap)$$' ./ucp
	$(GO) run -tags purego ./cmd/ucxgo perftest -l -f --verify -t ucp_put_lat -n 100 -w 10

# Needs qemu-user, which lacks the system calls of cma and ignores MADV_REMOVE. The first line has every package with assembly.
ON_ARM64 = CGO_ENABLED=0 GOARCH=arm64 $(GO) test -trimpath -exec qemu-aarch64 -timeout 10m
test-arm64:
	$(ON_ARM64) -skip TestTrimmingLosesNothingAndLeavesLittle $(sort $(dir $(shell find . -name '*.s'))) ./uct/ib/mlx5 ./contrib/ibmock
	$(ON_ARM64) -run '^TestRMA|TestAtomicsOrderTheHeap' -skip 'TestRMA$$/cma' ./ucp

# Needs a C compiler, and in DEVICES two ports that reach each other. LAUNCH may be a command such as srun.
test-hardware:
	CGO_ENABLED=1 $(GO) test -c -tags rdmalab -o bin/lab/ ./gtest
	$(LAUNCH) env GTEST_DEVICES='$(DEVICES)' GTEST_KINDS='$(KINDS)' bin/lab/gtest.test -test.timeout=20m -test.run='$(HARDWARE_TESTS)' $(LAB_FLAGS)

bin/lab/native.test:
	CGO_ENABLED=1 GOEXPERIMENT=cgocheck2 $(GO) test -c -tags rdmalab -o $@ ./uct/ib/internal/native

# Needs a C compiler and scripts/rdma-lab --setup. Builds here, and runs in one guest.
test-rdma: export CGO_ENABLED = 1
test-rdma: bin/lab/native.test
	$(GO) test -c -tags rdmalab -o bin/lab/ ./gtest ./examples/kvcache
	$(GO) build -o bin/lab/ ./cmd/ucxgo
	scripts/rdma-lab --out bin/lab/out --timeout 720 -- sh -c \
		'for t in native gtest kvcache; do bin/lab/$$t.test -test.timeout=10m -test.run="$(LAB_TESTS)" $(LAB_FLAGS) || failed=1; done; exit $${failed-0}'

# Needs iproute2, and root or user namespaces.
test-netns:
	$(GO) test -count=1 -timeout 3m -tags netns -run '^TestNetns' ./gtest/tcpnet ./gtest/confined

# Needs C UCX installed under UCX, user namespaces, what test-softnic needs, and scripts/rdma-lab --setup.
test-interop: export CGO_ENABLED = 1
test-interop:
	CC='$(CC)' scripts/c-peers $(UCX) bin/interop
	$(GO) build -o bin/interop/ ./cmd/ucxgo && ln -sf $(abspath $(UCX))/bin/ucx_perftest bin/interop/
	$(GO) test -c -tags interop -o bin/interop/ ./gtest/interop
	$(INTEROP) -test.run='$(INTEROP_TESTS)' -test.skip='^Test(Lab|Softnic)'
	SOFTNIC_LINKS=ib,roce scripts/softnic $(INTEROP) -test.run=^TestSoftnic
	scripts/rdma-lab --out bin/interop/out --timeout 400 -- $(INTEROP) -test.run='$(LAB_TESTS)'

# A part of that over tcp, with another release. The default needs Debian's libucx-dev and ucx-utils.
OLDER_UCX ?= /usr
OLDER_TESTS ?= TestAddress$$/Loopback/(GoFirst|CAlone)|TestListener$$/Loopback|TestDatatypes/Default|Hello|ClientServer|IODemo
test-interop-older:
	CC='$(CC)' scripts/c-peers $(OLDER_UCX) bin/interop/older
	CGO_ENABLED=1 $(GO) test -c -tags interop -o bin/interop/ ./gtest/interop
	$(INTEROP) -peer bin/interop/older/peer -test.run='$(OLDER_TESTS)' -test.skip='^Test(Lab|Softnic)'

bin/released/released.test:
	CGO_ENABLED=1 GO='$(GO)' scripts/released build $@

# Needs git with the project's history, what test-softnic needs, and scripts/rdma-lab --setup.
test-released: export CGO_ENABLED = 1
test-released: bin/released/released.test
	GO='$(GO)' scripts/released test-transport
	$(GO) test -c -tags released -o bin/released/today.test ./gtest/released
	$(RELEASED) -test.skip='^Test(Lab|Softnic)'
	SOFTNIC_LINKS=ib,ib scripts/softnic $(RELEASED) -test.run=^TestSoftnic
	scripts/rdma-lab --out bin/released/out --timeout 330 -- $(RELEASED) -test.run='$(LAB_TESTS)'

# Needs Open MPI, iproute2, and root or user namespaces. Of 16 ranks on two nodes, each has 7 neighbours and 8 far peers.
test-mpi:
	$(GO) build -o bin/alltoall ./examples/alltoall
	scripts/mpi-lab bin/alltoall -root 192.0.2.1:13337 -bytes 100000 >bin/alltoall.out
	echo '16 ranks verified all blocks of 100000 bytes, 112 over shm, 128 over tcp' | diff - bin/alltoall.out

# Needs 4 GB of memory.
test-scale:
	$(GO) test -count=1 -timeout 10m ./examples/alltoall -v -run TestOverRC -hosts 256
	$(GO) test -count=1 -timeout 10m ./examples/alltoall -v -run TestTooFewQueuePairsForRC -hosts 128

# Needs what bench needs, but for idle cores. Its figures mean nothing.
test-bench:
	$(MAKE) bench BENCH_FLAGS="-rows '^shm tag_bw 4 KiB|^rc_mlx5 .* 8 B|^(rc|ud)_.* tag 8 B x32|^sweep tcp ucp_get 600|^load shm (cpu .* 100\b|busy p|late max|rings|latency .* p50)' -pairs 1 -time 20ms"

test-api:
	$(GO) run ./tools/apicheck

# Records additions to the API in api.txt, and breaks only with API_FLAGS=-break.
api:
	$(GO) run ./tools/apicheck -write $(API_FLAGS)

# Needs a C compiler for amd64 and one for arm64; see docs/installing.md.
dist:
	GO='$(GO)' scripts/dist '$(VERSION)'

# Also needs qemu-user and scripts/rdma-lab --setup.
test-dist: dist
	scripts/check-dist '$(VERSION)'

# Needs git. Tries the last commit, not the working tree.
test-install:
	GO='$(GO)' scripts/check-install

# Needs golangci-lint, at the version in .ci/run.
lint:
	$(GOLANGCI_LINT) run --build-tags netns,rdmaheaders,rdmalab,mlx5oracle,interop,released ./...
	cd examples/transport && $(GOLANGCI_LINT) run ./...
	cd examples/grpc && $(GOLANGCI_LINT) run ./...
	cd tools/bench/load && $(GOLANGCI_LINT) run ./...

clean:
	rm -rf bin dist
