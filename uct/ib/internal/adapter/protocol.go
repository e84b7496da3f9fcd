// Package adapter is what the RDMA protocols share: an open [Device] and its
// memory, each [Port]'s validated GID table, and a protocol's [View] of a port,
// which turns settings and a peer's address into a [Path].
package adapter

import (
	"time"

	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Protocol is a transport that runs on a port, such as rc_verbs.
type Protocol struct {
	Name string
	// Settings descends from the package's [Settings].
	Settings *config.Table
	// Variant returns the same logic as another transport, with its overhead for
	// each operation. Its Settings are a sibling table, named after it.
	Variant func(name string, overhead time.Duration) Protocol
	// AdaptiveSLs, if not nil, makes the protocol heed AR_ENABLE on InfiniBand.
	// It is [mlx5dv.Direct.AdaptiveSLs], and is called after Queues.
	AdaptiveSLs func(p *Port) (uint16, error)
	// Queues makes what becomes [View.Queues], or says why the protocol cannot
	// run on the device. If it is nil, the device's own are used.
	Queues func(d *Device) (verbs.Queues, error)
	// Caps describes the protocol on a port, or says why it cannot run there.
	Caps func(v *View) (uct.Caps, error)
	// Open makes an interface for one worker, from any goroutine.
	Open func(v *View, p uct.Params) (uct.Interface, error)
}

// Sealed is a [Protocol] as users hold it, with no field that they can reach.
type Sealed struct{ protocol Protocol }

// Seal hides p's fields.
func Seal(p Protocol) Sealed { return Sealed{p} }

// Unseal undoes [Seal]. It is no method, since users could call that.
func Unseal(s Sealed) Protocol { return s.protocol }
