package ucp

import (
	"log/slog"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/node"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/ucs/job"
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
	// WithholdKeys keeps the key of a [Memory] out of all messages. Otherwise a large send
	// from one, or a large receive into one, gives the peer the whole Memory with its rights.
	// With it, an adapter still reads a payload in place, by a key for those bytes and that send
	// alone, and shared memory takes two copies where one would do. The peer needs no option.
	WithholdKeys bool
	// Config says where settings come from, and holds the program's own.
	Config config.Options
	// Transports, if not nil, replaces [DefaultTransports].
	Transports []uct.Transport
	// Logger, if not nil, replaces that of UCX_LOG_LEVEL and UCX_LOG_FILE. Once there is
	// a worker, it is called from a goroutine that holds no lock of the library.
	Logger *zap.Logger
	// Slog is Logger for log/slog. It is an error to set both. A change of its handler's
	// level shows within 100 ms.
	Slog *slog.Logger
	// Clock, if not nil, replaces the system's for all timeouts.
	Clock ucs.Clock
	// Job, if not nil, replaces what [job.Read] finds with Config's environment.
	Job *job.Job
}

func (o *Options) internal() *node.Options {
	transports := o.Transports
	if transports == nil {
		transports = DefaultTransports()
	}
	return &node.Options{
		Program: settings.Program{AllowEmulation: o.AllowEmulation, AllowCPeers: o.AllowCPeers, WithholdKeys: o.WithholdKeys, Secret: o.Secret},
		Sources: o.Config, Transports: transports, Logger: o.Logger, Slog: o.Slog, Clock: o.Clock, Job: o.Job,
	}
}

// LoadConfig reads the settings as [NewContext] would, and opens nothing.
func LoadConfig(o Options) (*config.Config, error) { return o.internal().LoadConfig() }

// Inventory is what the transports found on this machine.
type Inventory struct {
	// Resources can be used. Their domains have been closed, and Open is nil.
	Resources []uct.Resource
	Dropped   []uct.Dropped
	// Usage is [Context.Usage] with one worker and no endpoint.
	Usage []uct.Usage
}

// Survey reports what a context and worker with these options would use, even
// if that is nothing.
func Survey(o Options) (Inventory, error) {
	inventory, err := node.Survey(o.internal())
	return Inventory(inventory), err
}
