package ucp

import (
	"math"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/configtype"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/ucs/job"
	"github.com/ucxgo/ucxgo/ucs/log"
	"github.com/ucxgo/ucxgo/uct"
)

// Options configure a [Context]. The zero value reads ucx.conf and the UCX_
// variables, and forbids emulation.
type Options struct {
	// AllowEmulation lets puts, gets and atomics that have no zero-copy path
	// travel as messages, unless UCX_PROTO_EMULATION_ENABLE=n. No setting can
	// allow that without this option.
	AllowEmulation bool
	// AllowCPeers admits workers of C UCX, which cannot prove that they were given
	// our address. It is an error together with Secret.
	AllowCPeers bool
	// Secret, if not empty, must be the same on both sides of a connection.
	Secret []byte
	// Config says where settings come from, and holds the program's own.
	Config config.Options
	// Transports, if not nil, replaces [DefaultTransports].
	Transports []uct.Transport
	// Logger, if not nil, replaces that of UCX_LOG_LEVEL and UCX_LOG_FILE. Once there is
	// a worker, it is called from a goroutine that holds no lock of the library.
	Logger *zap.Logger
	// Clock, if not nil, replaces the system's for all timeouts.
	Clock ucs.Clock
	// Job, if not nil, replaces what [job.Read] finds with Config's environment.
	Job *job.Job
}

const (
	atomicsOnCPU    = "cpu"
	atomicsOnDevice = "device"
	atomicsGuessed  = "guess"
)

var (
	settings = config.NewTable("", "UCP context", nil)

	transportsKey = config.Declare(settings, "TLS", "all", configtype.Transports(),
		"Transports to use, or with a leading ^ to leave out. UCX's aliases work, such as sm, rc and ud_x.")
	devicesKey = config.Declare(settings, "NET_DEVICES", "all", configtype.Devices(),
		"Network devices to use, such as mlx5_0:1 or eth0, or with a leading ^ to leave out.")
	emulationKey = config.Declare(settings, "PROTO_EMULATION_ENABLE", "n", config.Bool(),
		"n forbids emulated put, get and atomics even in a program that allows them.\n"+
			"y cannot allow them: only the program can. Left unset, the program decides.")
	atomicModeKey = config.Declare(settings, "ATOMIC_MODE", atomicsGuessed,
		config.Enum(atomicsOnCPU, atomicsOnDevice, atomicsGuessed),
		"Who performs atomics on our memory: the CPU, or the first adapter that has them.\n"+
			"guess takes the adapter if there is one.")
	peerTimeoutKey = config.Declare(settings, "PEER_TIMEOUT", "10s", config.Duration(10*time.Millisecond),
		"How long a peer may stay silent while we wait for its software.")
	railsKey = config.Declare(settings, "MAX_RMA_RAILS", "1", config.Count(1, 16),
		"How many network devices share a large put or get.")
	minStripeKey = config.Declare(settings, "MIN_RMA_CHUNK_SIZE", "8K", config.Size(1, 1<<30),
		"The least of a put or get that one of several rails carries.")
	rendezvousKey = config.Declare(settings, "RNDV_THRESH", "auto", configtype.Keyed(thresholdType, "intra", "inter"),
		"The size from which a message waits for its receive before the payload moves,\n"+
			"over shared memory (intra) and over a network (inter).")
	zeroCopyKey = config.Declare(settings, "ZCOPY_THRESH", "auto", thresholdType,
		"The size from which an adapter uses the caller's buffer and not a copy.\n"+
			"A put or get of more than 8K is never copied.")
	unexpectedKey = config.Declare(settings, "MAX_UNEXPECTED", "32M", config.Size(8*maxHeader, maxWindow),
		"How many bytes of unmatched messages we hold for each endpoint, in at most one message\n"+
			"for each 256 bytes. Beyond that the sender waits.")
	backlogKey = config.Declare(settings, "LISTENER_BACKLOG", "auto", config.OrAuto(config.Count(1, 1<<20)),
		"How many connections a listener holds that the program has not accepted. auto is 1024.")

	thresholdType = config.OrAuto(config.Size(0, math.MaxInt))
)

const (
	maxHeader = 32 << 10 // of an active message
	maxWindow = 1 << 31
)

func (o *Options) transports() []uct.Transport {
	if o.Transports == nil {
		return DefaultTransports()
	}
	return o.Transports
}

// LoadConfig reads the settings as [NewContext] would, and opens nothing.
func LoadConfig(o Options) (*config.Config, error) {
	tables := []*config.Table{log.Settings(), settings}
	for _, t := range o.transports() {
		tables = append(tables, t.Settings()...)
	}
	return config.Load(o.Config, tables...)
}
