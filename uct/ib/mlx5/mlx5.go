// Package mlx5 is rc_mlx5 and ud_mlx5: the protocols of packages rc and ud, with
// Go itself posting to and polling the rings of a ConnectX adapter. Hand them to
// [ib.New] beside the verbs protocols, which remain where these cannot run.
// docs/mlx5.md describes them.
package mlx5

import (
	"time"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/rc"
	"github.com/ucxgo/ucxgo/uct/ib/ud"
)

// UCX's estimates, which rank the protocols rc_mlx5, rc_verbs, ud_mlx5, ud_verbs.
const (
	rcOverhead = 40 * time.Nanosecond
	udOverhead = 80 * time.Nanosecond
)

// RC returns the protocol rc_mlx5.
func RC() ib.Protocol { return onRings(rc.New(), "rc_mlx5", rcOverhead) }

// UD returns the protocol ud_mlx5.
func UD() ib.Protocol { return onRings(ud.New(), "ud_mlx5", udOverhead) }

func onRings(logic ib.Protocol, name string, overhead time.Duration) ib.Protocol {
	p := adapter.Unseal(logic).Variant(name, overhead)
	p.Queues = queues
	describe := p.Caps
	p.Caps = func(v *adapter.View) (uct.Caps, error) {
		caps, err := describe(v)
		if err != nil {
			return caps, err
		}
		return caps, v.Device.Direct.(*rings).check(v)
	}
	p.AdaptiveSLs = func(port *adapter.Port) (uint16, error) {
		return port.Device.Verbs.(mlx5dv.Direct).AdaptiveSLs(port.Number)
	}
	return adapter.Seal(p)
}
