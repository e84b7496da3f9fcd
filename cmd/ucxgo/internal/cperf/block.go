// Package cperf has the formats in which C UCX's ucx_perftest 1.22 sets up a run over TCP.
//
// The client opens with a [Block]. After that both sides take the same [Step]s:
//
//	offer, status
//	for each round of warm-up: barrier, the iterations, barrier, barrier, status
//	barrier, the timed iterations, barrier, barrier
//	barrier, C closes its endpoint, barrier
//
// Nothing has a magic number or a version. The formats are C's structs as they lie in the memory
// of a little-endian machine with 64-bit pointers, and they change from release to release.
package cperf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"
)

var le = binary.LittleEndian

// What the messages of a run carry.
const (
	Tag      = 0x1337a880
	ActiveID = 1
)

// The offsets in a block, which is perftest_params_t of UCX's src/tools/perf/perftest_context.h.
const (
	atAPI          = 0
	atCommand      = 4
	atPattern      = 8
	atThreadMode   = 12
	atThreads      = 16
	atAsyncMode    = 20
	atWait         = 24
	atSendMemory   = 28
	atRecvMemory   = 32
	atSendDevice   = 36
	atRecvDevice   = 44
	atFlags        = 56
	atSizeCount    = 72
	atAlignment    = 88
	atWindow       = 96
	atWarmup       = 104
	atWarmupTime   = 112
	atIterations   = 120
	atInterval     = 136
	atPercentile   = 144
	atDeviceName   = 216
	atTransport    = 248
	atSendLayout   = 296
	atRecvLayout   = 300
	atHeader       = 304
	atDaemon       = 312
	atDaemonFamily = 320
	atTest         = 576
	blockSize      = 584
)

const (
	apiUCP   = 1
	noDevice = 10 // the number of memory types
	noTest   = math.MaxUint32
	maxSizes = 1 << 16

	pingPong = 0
	oneWay   = 2

	// WarmupTime is when both sides want the warm-up to end. No flag changes it.
	WarmupTime = 100 * time.Millisecond
)

// A test's number in a block is its index in uctTests followed by ucpTests.
var uctTests = [...]string{"am_lat", "put_lat", "add_lat", "get", "fadd", "swap", "cswap", "am_bw", "put_bw", "get_bw", "add_mr"}

const firstUCP = uint32(len(uctTests))

type test struct {
	name             string
	command, pattern uint32
}

var ucpTests = []test{
	{"tag_lat", 7, pingPong},
	{"tag_bw", 7, oneWay},
	{"tag_sync_lat", 8, pingPong},
	{"tag_sync_bw", 8, oneWay},
	{"ucp_put_lat", 1, pingPong},
	{"ucp_put_bw", 1, oneWay},
	{"ucp_get", 2, oneWay},
	{"ucp_add", 3, oneWay},
	{"ucp_fadd", 4, oneWay},
	{"ucp_swap", 5, oneWay},
	{"ucp_cswap", 6, oneWay},
	{"stream_bw", 9, oneWay},
	{"stream_lat", 9, pingPong},
	{"ucp_am_lat", 0, pingPong},
	{"ucp_am_bw", 0, oneWay},
}

// Flags are the switches of a run, each named for its letter on the command line.
type Flags uint32

// The flags that matter to the other side.
const (
	OneSided   Flags = 1 << 2  // -o
	Wildcard   Flags = 1 << 4  // -C
	Unexpected Flags = 1 << 5  // -U
	Verbose    Flags = 1 << 7  // without -q
	WakeUp     Flags = 1 << 10 // -I
	PeerErrors Flags = 1 << 11 // -e
	Registered Flags = 1 << 13 // -z
	CopyActive Flags = 1 << 14 // -y
)

// Wait is the value of -E.
type Wait uint32

// The ways to wait.
const (
	WaitPoll  Wait = 0
	WaitSleep Wait = 1
	WaitUnset Wait = 3
)

// Block is the run that a client asks for.
type Block struct {
	Test       string
	Size       uint64 // the sum of the list in -s
	Header     uint64
	Window     uint32 // 0 for the test's own
	Warmup     uint64
	Iterations uint64 // 0 for no end
	Flags      Flags
	Wait       Wait
	Vectors    bool // -D iov, which Encode leaves out
}

// ErrRelease means that a client is a ucx_perftest whose formats are not those of 1.22.
var ErrRelease = errors.New("the client is not ucx_perftest 1.22, the release that --ucx works with")

// Encode returns the block and its list of sizes. The test must be a UCP test.
func (b *Block) Encode() []byte {
	i := slices.IndexFunc(ucpTests, func(t test) bool { return t.name == b.Test })
	const serialized, spinlock = 1, 1 // C's defaults
	raw := make([]byte, blockSize)
	for at, value := range map[int]uint32{
		atAPI: apiUCP, atCommand: ucpTests[i].command, atPattern: ucpTests[i].pattern, atTest: firstUCP + uint32(i),
		atThreadMode: serialized, atThreads: 1, atAsyncMode: spinlock, atWait: uint32(b.Wait),
		atSendDevice: noDevice, atRecvDevice: noDevice, atFlags: uint32(b.Flags), atWindow: b.Window,
	} {
		le.PutUint32(raw[at:], value)
	}
	for at, value := range map[int]uint64{
		atSizeCount: 1, atAlignment: 4096, atHeader: b.Header, atWarmup: b.Warmup, atIterations: b.Iterations,
		atWarmupTime: math.Float64bits(WarmupTime.Seconds()), atInterval: oneSecond, atPercentile: math.Float64bits(50),
	} {
		le.PutUint64(raw[at:], value)
	}
	copy(raw[atTransport:], "<none>")
	sign(raw)
	return le.AppendUint64(raw, b.Size)
}

// ReadBlock reads what a client that [Identify] calls [Current] opens with. It refuses, by the
// client's flag, a run that needs something other than one worker and host memory.
func ReadBlock(r io.Reader) (Block, error) {
	raw := make([]byte, blockSize)
	if _, err := io.ReadFull(r, raw); err != nil {
		return Block{}, fmt.Errorf("read the client's test: %w", err)
	}
	if err := check(raw); err != nil {
		return Block{}, err
	}
	size, err := readSizes(r, le.Uint64(raw[atSizeCount:]))
	if err != nil {
		return Block{}, err
	}
	return Block{
		Test: ucpTests[le.Uint32(raw[atTest:])-firstUCP].name, Size: size, Header: le.Uint64(raw[atHeader:]),
		Window: le.Uint32(raw[atWindow:]), Warmup: le.Uint64(raw[atWarmup:]), Iterations: le.Uint64(raw[atIterations:]),
		Flags: Flags(le.Uint32(raw[atFlags:])), Wait: Wait(le.Uint32(raw[atWait:])),
		Vectors: le.Uint32(raw[atSendLayout:])|le.Uint32(raw[atRecvLayout:]) != 0,
	}, nil
}

func check(raw []byte) error {
	word := func(at int) uint32 { return le.Uint32(raw[at:]) }
	refuse := func(flag, lack string) error { return fmt.Errorf("the client has %s: %s", flag, lack) }
	number := word(atTest)
	switch {
	case number == noTest:
		return refuse("-b, or no -t", "--ucx serves one test, which -t must name")
	case number < firstUCP && word(atAPI) != apiUCP:
		return refuse("-t "+uctTests[number], "perftest lacks UCT tests, and serves those that begin with tag_, ucp_ or stream_")
	case number < firstUCP, number-firstUCP >= uint32(len(ucpTests)), word(atAPI) != apiUCP,
		word(atCommand) != ucpTests[number-firstUCP].command, word(atPattern) != ucpTests[number-firstUCP].pattern,
		word(atSendDevice) > noDevice:
		return ErrRelease
	case word(atSendMemory) != 0, word(atRecvMemory) != 0:
		return refuse("-m", "ucxgo lacks GPU and device memory, and tests only host memory")
	case word(atSendDevice) != noDevice, word(atRecvDevice) != noDevice:
		return refuse("-a", "ucxgo lacks tests that run on a GPU")
	case word(atThreads) != 1:
		return refuse(fmt.Sprint("-T ", word(atThreads)), "--ucx lacks runs with a worker for each thread")
	case le.Uint16(raw[atDaemonFamily:]) != 0:
		return refuse("-g or -G", "ucxgo lacks the daemon that offloads operations")
	case word(atDaemon) != 0: // with no daemon's address, this is a field that came after 1.22
		return ErrRelease
	}
	return nil
}

func readSizes(r io.Reader, count uint64) (sum uint64, err error) {
	if count > maxSizes {
		return 0, fmt.Errorf("the client has %d sizes in -s, and the limit is %d", count, maxSizes)
	}
	sizes := make([]uint64, count)
	if err := binary.Read(r, le, sizes); err != nil {
		return 0, fmt.Errorf("read the client's sizes: %w", err)
	}
	for _, size := range sizes {
		sum += min(size, math.MaxUint64-sum)
	}
	return sum, nil
}
