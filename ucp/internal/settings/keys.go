// Package settings declares ucp's UCX_ variables, and holds their values for one context.
package settings

import (
	"math"
	"time"

	"github.com/ucxgo/ucxgo/internal/configtype"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// The values of [AtomicMode].
const (
	AtomicsOnCPU    = "cpu"
	AtomicsOnDevice = "device"
	atomicsGuessed  = "guess"
)

const (
	// MaxHeader is the longest header of an active message.
	MaxHeader = 32 << 10
	// MaxWindow is the largest value of [MaxUnexpected].
	MaxWindow = 1 << 31
)

// The table, and the keys that other packages read or name in their errors.
var (
	Table = config.NewTable("", "UCP context", nil)

	NumEndpoints = config.Declare(Table, "NUM_EPS", "auto", config.OrAuto(config.Count(0, math.MaxInt32)),
		"How many endpoints to expect. If a rank's share of queue pairs is smaller, messages use\n"+
			"datagrams. auto is one for each other rank of the job.")
	RanksOnNode = config.Declare(Table, "NUM_PPN", "auto", config.OrAuto(config.Count(0, math.MaxInt32)),
		"How many processes share this node's devices and CPUs. auto asks the launcher.")
	Transports = config.Declare(Table, "TLS", "all", configtype.Transports(),
		"Transports to use, or with a leading ^ to leave out. UCX's aliases work, such as sm, rc and ud_x.")
	Devices = config.Declare(Table, "NET_DEVICES", "all", configtype.DevicesOrNone(),
		"Network devices to use, such as mlx5_0:1 or eth0, or with a leading ^ to leave out.")
	emulation = config.Declare(Table, "PROTO_EMULATION_ENABLE", "n", config.Bool(),
		"n forbids emulated put, get and atomics even in a program that allows them.\n"+
			"y cannot allow them: only the program can. Left unset, the program decides.")
	AtomicMode = config.Declare(Table, "ATOMIC_MODE", atomicsGuessed,
		config.Enum(AtomicsOnCPU, AtomicsOnDevice, atomicsGuessed),
		"Who performs atomics on our memory: the CPU, or the widest adapter that has them.\n"+
			"guess takes the adapter if there is one.")
	PeerTimeout = config.Declare(Table, "PEER_TIMEOUT", "10s", config.Duration(10*time.Millisecond),
		"How long a peer may stay silent while we wait for its software.")
	rails = config.Declare(Table, "MAX_RMA_RAILS", "1", config.Count(1, 16),
		"How many network devices share a large put or get.")
	minStripe = config.Declare(Table, "MIN_RMA_CHUNK_SIZE", "8K", config.Size(1, 1<<30),
		"The least of a put or get that one of several rails carries.")
	rendezvous = config.Declare(Table, "RNDV_THRESH", "auto", configtype.Keyed(thresholdType, "intra", "inter"),
		"The size from which a message waits for its receive before the payload moves,\n"+
			"over shared memory (intra) and over a network (inter).")
	zeroCopy = config.Declare(Table, "ZCOPY_THRESH", "auto", thresholdType,
		"The size from which an adapter uses the caller's buffer and not a copy.\n"+
			"A put or get of more than 8K is never copied.")
	MaxUnexpected = config.Declare(Table, "MAX_UNEXPECTED", "32M", config.Size(8*MaxHeader, MaxWindow),
		"How many bytes of unmatched messages we hold for each endpoint, in at most one message\n"+
			"for each 256 bytes. Beyond that the sender waits.")
	backlog = config.Declare(Table, "LISTENER_BACKLOG", "auto", config.OrAuto(config.Count(1, 1<<20)),
		"How many connections a listener holds that the program has not accepted. auto is 1024.")
)

var thresholdType = config.OrAuto(config.Size(0, math.MaxInt))
