// Package ud is ud_verbs: reliable, ordered messages over the unreliable datagrams
// of InfiniBand and RoCE, in UCX's packet format. One queue pair serves all of a
// worker's peers on a port, so an endpoint costs little memory and needs no other
// transport to connect. It has no RMA. Hand [New]'s result to [ib.New].
//
// Its interfaces are [uct.Counted]. docs/ud.md describes counters and settings.
package ud

import (
	"errors"
	"strconv"
	"time"

	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
)

var (
	settings = config.NewTable("UD", "UD transports", adapter.Settings)
	tables   = map[string]*config.Table{
		"ud_verbs": config.NewTable("UD_VERBS", "UD verbs transport", settings),
		"ud_mlx5":  config.NewTable("UD_MLX5", "UD mlx5 transport", settings),
	}

	// Each place in the send queue has a buffer in locked memory.
	sendQueueKey = adapter.SendQueueKey.Override(settings, "32")

	tickKey = config.Declare(settings, "TIMER_TICK", "10ms", config.Duration(100*time.Microsecond),
		"How long a packet may go unacknowledged before it is first sent again.")
	backoffKey = config.Declare(settings, "TIMER_BACKOFF", "2", factor(),
		"What each resend multiplies that time by, up to a second or 1/32 of the peer timeout.")
	windowKey = config.Declare(settings, "MAX_WINDOW", "65", config.Int(2, 1025),
		"One more than the most packets that an endpoint has on their way.\n"+
			"Keep it below the peer's RX_QUEUE_LEN. The default shrinks where locked memory is short.")
	backlogKey = config.Declare(settings, "TX_MAX_BUFS", "512", config.Count(2*ownShare, 1<<16),
		"How many unacknowledged packets a worker's endpoints share on a port, beyond 4 each.")
	checkGIDKey = config.Declare(settings, "ETH_DGID_CHECK", "y", config.Bool(),
		"Drop RoCE packets whose destination GID is not in the port's GID hash.")
)

func factor() config.Type[float64] {
	return config.Type[float64]{
		Syntax: "a number from 1 to 1000",
		Parse: func(text string) (float64, error) {
			if f, err := strconv.ParseFloat(text, 64); err == nil && f >= 1 && f <= 1000 {
				return f, nil
			}
			return 0, errors.New("not such a number")
		},
		Format: func(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) },
	}
}

// New returns the protocol ud_verbs.
func New() ib.Protocol { return adapter.Seal(protocol("ud_verbs", 105*time.Nanosecond)) }

func protocol(name string, overhead time.Duration) adapter.Protocol {
	table := tables[name]
	return adapter.Protocol{
		Name: name, Settings: table, Variant: protocol,
		Caps: func(v *adapter.View) (uct.Caps, error) {
			cost := v.Cost(overhead)
			cost.Latency = time.Microsecond
			return uct.Caps{Network: true, Breakable: true, UCXWire: true, Message: cost}, nil
		},
		Open: func(v *adapter.View, params uct.Params) (uct.Interface, error) { return open(v, table, params) },
	}
}
