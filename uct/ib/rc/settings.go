package rc

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
)

var (
	settings = config.NewTable("RC", "RC transport", adapter.Settings)
	tables   = map[string]*config.Table{
		"rc_verbs": config.NewTable("RC_VERBS", "rc_verbs transport", settings),
		"rc_mlx5":  config.NewTable("RC_MLX5", "rc_mlx5 transport", settings),
	}

	inlineResponseKey = adapter.InlineResponseKey.Override(settings, "64")

	segmentKey = config.Declare(settings, "SEG_SIZE", "8256", config.Size(minSegment, maxSegment),
		"Size of a send or receive buffer. C peers need at least their own.")
	buffersKey = config.Declare(settings, "TX_MAX_BUFS", "auto", config.OrAuto(config.Count(4, 65535)),
		"How many buffers a worker has on a port for what it copies. They count as locked memory.\n"+
			"auto is half of what RX_QUEUE_LEN=auto gives.")
	sharedKey = config.Declare(settings, "USE_SRQ", "y", config.Bool(),
		"Whether a worker's endpoints on a port share one receive queue, if the device can do that.\n"+
			"Otherwise each has up to a quarter of RX_QUEUE_LEN to itself, and at least 16 buffers.")
	requestsKey = config.Declare(settings, "TX_CQ_LEN", "2048", config.Count(64, 1<<20),
		"How many send requests a worker may have outstanding on a port. The default shrinks where locked memory is short.")
	moderationKey = config.Declare(settings, "TX_CQ_MODERATION", "64", config.Count(0, 65535),
		"How many sends may go by before one asks for a completion.")
	batchKey = config.Declare(settings, "TX_MAX_BATCH", "32", config.Count(1, 1024),
		"How many requests are posted in one call.")
	readsKey = config.Declare(settings, "MAX_RD_ATOMIC", "auto", config.OrAuto(config.Count(1, 255)),
		"How many gets and atomics an endpoint has on the wire. auto is the device's limit.")
	timeoutKey = config.Declare(settings, "TIMEOUT", "auto", config.OrAuto(config.Duration(time.Microsecond)),
		"How long the adapter waits before it sends a packet again.\n"+
			"auto makes the retries outlast UCX_PEER_TIMEOUT, but is at most 8.6 s.")
	retriesKey = config.Declare(settings, "RETRY_COUNT", "6", config.Count(0, 7),
		"How often the adapter sends a packet again. Soft-RoCE takes 7 to mean for ever.")
	rnrTimeoutKey = config.Declare(settings, "RNR_TIMEOUT", "1ms", config.Duration(time.Microsecond),
		"How long a peer waits before it repeats a message for which we had no buffer.")
	rnrRetriesKey = config.Declare(settings, "RNR_RETRY_COUNT", "7", config.Count(0, 7),
		"How often a message is repeated to a peer that has no buffer. 7 means for ever.")
	flowControlKey = config.Declare(settings, "FC_ENABLE", "y", config.Bool(),
		"Send messages only on credit, so that they do not stall a connection whose receiver is behind.")
	windowKey = config.Declare(settings, "FC_WND_SIZE", "512", config.Count(1, 32767),
		"How many messages a grant of credit allows. Towards ucxgo it is at most 3/8 of the peer's RX_QUEUE_LEN.")
	softKey = config.Declare(settings, "FC_SOFT_THRESH", "0.5", fraction(),
		"The part of the window that is left when the peer is asked to grant with its next message.")
	hardKey = config.Declare(settings, "FC_HARD_THRESH", "0.25", fraction(),
		"The part of the window that is left when the peer is asked to grant at once.")
)

// The exponents of 1 ms and 8.6 s. A lost packet can stall its QP for one whole wait,
// so that does not follow the peer timeout without end.
const minAutoTimeout, maxAutoTimeout = 8, 21

func fraction() config.Type[float64] {
	return config.Type[float64]{
		Syntax: "a number between 0 and 1",
		Parse: func(text string) (float64, error) {
			if f, err := strconv.ParseFloat(text, 64); err == nil && f > 0 && f < 1 {
				return f, nil
			}
			return 0, errors.New("not such a number")
		},
		Format: func(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) },
	}
}

// variant is what tells one RC transport from another.
type variant struct {
	name     string
	settings *config.Table
	overhead time.Duration
	rings    bool // it needs an SRQ, and small replies arrive in completions
}

// tuning is the settings, cut to what a device can do.
type tuning struct {
	depth      int // of a send queue
	requests   int // of all send queues together
	receives   int
	buffers    int
	segment    int
	moderation int
	maxBatch   int

	shared      bool // there is an SRQ
	receiveRoom int  // the most receives that can be posted on all queues together

	inline, inlineResponse int
	maxTransfer, maxCopy   int
	readsIn, readsOut      int
	scattered              int // the largest reply that needs a completion of its own

	timeout, retries, rnrTimer, rnrRetries uint8

	window     int // 0 without flow control
	soft, hard float64
}

// tune takes the sharers of [adapter.View.Allowance].
func (v variant) tune(view *adapter.View, sharers int) (tuning, error) {
	cfg, table, attr := view.Env.Config, v.settings, &view.Device.Attr
	count := func(k config.Key[int]) int { return k.Via(table).Get(cfg) }
	size := func(k config.Key[uint64]) int { return int(k.Via(table).Get(cfg)) }
	soft, hard := softKey.Via(table), hardKey.Via(table)
	allowance := view.Allowance(table, size(segmentKey), sharers)
	t := tuning{
		depth:    min(allowance.Bound(adapter.SendQueueKey, 4*allowance.Buffers), attr.MaxQPWR),
		receives: allowance.Receives(), shared: attr.MaxSRQ > 0 && sharedKey.Via(table).Get(cfg),
		buffers: allowance.Buffers / 2, segment: size(segmentKey), maxBatch: count(batchKey),
		inline: size(adapter.InlineKey), inlineResponse: size(inlineResponseKey),
		maxTransfer: int(min(view.Port.State().Attr.MaxMessage, 1<<30)),
		readsIn:     min(attr.MaxReadsIn, 255), readsOut: min(attr.MaxReadsOut, 255),
		retries: uint8(count(retriesKey)), rnrRetries: uint8(count(rnrRetriesKey)),
		rnrTimer: rnrCode(rnrTimeoutKey.Via(table).Get(cfg)),
		soft:     soft.Get(cfg), hard: hard.Get(cfg),
	}
	switch limit := view.Device.LockedMemoryLimit(); {
	case t.shared:
		t.receives = min(t.receives, attr.MaxSRQWR, attr.MaxCQE/2)
		t.receiveRoom = t.receives
	case v.rings:
		return t, fmt.Errorf("%w: %s needs a shared receive queue, which the device or %s rules out",
			ucs.ErrUnsupported, v.name, sharedKey.Via(table).Name())
	case limit > 0:
		t.receiveRoom = int(min(limit/uint64(t.segment), maxOwnReceives, uint64(attr.MaxCQE/2)))
	default:
		t.receiveRoom = min(maxOwnReceives, attr.MaxCQE/2)
	}
	// With the receives, 14 for each stay below a power of two, to which a completion queue is rounded up.
	t.requests = min(allowance.Bound(requestsKey, 14*allowance.Buffers), attr.MaxCQE-t.receiveRoom)
	// An unsignalled tail must stay below all that makes an endpoint wait.
	t.moderation = min(count(moderationKey), t.depth/4, t.requests/8)
	if v.rings && t.inlineResponse > 0 {
		t.scattered = mlx5dv.MaxInlineResponse
	}
	t.maxCopy = min(maxCopy, t.segment, t.maxTransfer)
	if buffers := buffersKey.Via(table).Get(cfg); !buffers.Auto {
		t.buffers = buffers.Value
	}
	if reads := readsKey.Via(table).Get(cfg); !reads.Auto {
		t.readsIn, t.readsOut = min(t.readsIn, reads.Value), min(t.readsOut, reads.Value)
	}
	if timeout := timeoutKey.Via(table).Get(cfg); timeout.Auto {
		// The last retry leaves once the peer timeout has passed.
		each := view.Env.PeerTimeout / time.Duration(max(t.retries, 1))
		t.timeout = uint8(min(max(math.Ceil(timeoutExponent(each)), minAutoTimeout), maxAutoTimeout))
	} else if code := math.Round(timeoutExponent(timeout.Value)); code < 32 { // or else none
		t.timeout = uint8(max(code, 1))
	}
	if flowControlKey.Via(table).Get(cfg) {
		t.window = count(windowKey)
	}
	if t.soft <= t.hard {
		return t, fmt.Errorf("%w: %s (%v) must exceed %s (%v)", ucs.ErrInvalid, soft.Name(), t.soft, hard.Name(), t.hard)
	}
	return t, nil
}

func timeoutExponent(d time.Duration) float64 { return math.Log2(float64(d) / 4096) }

// rnrCode returns the RNR timer that is nearest to d. The codes from 1 stand for
// 10, 20, 30, 40, 60, 80, 120 µs and so on, and 0 follows 31.
func rnrCode(d time.Duration) uint8 {
	delay := func(code int) time.Duration {
		if code == 1 {
			return 10 * time.Microsecond
		}
		return time.Duration(2+code%2) * 5 * time.Microsecond << (code / 2)
	}
	code := 1
	for code < 32 && d >= (delay(code)+delay(code+1))/2 {
		code++
	}
	return uint8(code % 32)
}
