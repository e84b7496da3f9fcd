// Package rc is rc_verbs: messages, RDMA and atomics on reliable connected queue
// pairs, in UCX's wire format.
//
// An interface has one completion queue, one shared receive queue and one set of
// buffers, which it makes with its first endpoint. An endpoint adds only its QP, and
// on a device without shared receive queues its own receive buffers.
package rc

import (
	"fmt"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
)

// maxCopy is the most that a put or get stages, by ucp's rule on emulation.
const maxCopy = 8 << 10

// New returns rc_verbs, for [ib.New].
func New() ib.Protocol { return adapter.Seal(protocol("rc_verbs", 75*time.Nanosecond)) }

func protocol(name string, overhead time.Duration) adapter.Protocol {
	v := variant{name: name, settings: tables[name], overhead: overhead, rings: name == "rc_mlx5"}
	return adapter.Protocol{
		Name: name, Settings: v.settings, Caps: v.caps, Variant: protocol,
		Open: func(view *adapter.View, params uct.Params) (uct.Interface, error) {
			return &iface{view: view, wake: params.Wake, variant: v}, nil
		},
	}
}

func (v variant) caps(view *adapter.View) (uct.Caps, error) {
	attr := &view.Device.Attr
	if attr.MaxReadsIn == 0 || attr.MaxReadsOut == 0 {
		return uct.Caps{}, fmt.Errorf("%w: the device lacks RC queue pairs with RDMA reads", ucs.ErrUnsupported)
	}
	t, err := v.tune(view, 1)
	if err != nil {
		return uct.Caps{}, err
	}
	cost := view.Cost(v.overhead)
	caps := uct.Caps{
		Network: true, Breakable: true, Paired: true, UCXWire: v.name == "rc_verbs", // rc_mlx5 has C's form only towards C
		Message: cost, ZeroCopySend: true, RMA: cost, FaultSafe: true,
		Transfer: uct.TransferCaps{
			Max: t.maxTransfer, NeedsKey: true, MaxCopy: t.maxCopy, Posted: true,
			Register: uct.Cost{Overhead: 16 * time.Microsecond, Bandwidth: 16e9}, // UCX's estimate
		},
		DeviceAtomics: attr.Atomics, EndpointUses: adapter.QueuePairs,
	}
	if attr.Atomics {
		caps.Atomic64 = 1<<uct.AtomicAdd | 1<<uct.AtomicCompareSwap
	}
	return caps, nil
}
