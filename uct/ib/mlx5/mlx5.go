// Package mlx5 is rc_mlx5 and ud_mlx5: the protocols of packages rc and ud, with
// Go itself posting to and polling the rings of a ConnectX adapter. Hand them to
// [ib.New] beside the verbs protocols, which remain where these cannot run.
// docs/mlx5.md describes them.
package mlx5

import (
	"fmt"
	"time"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/mlx5/internal/direct"
	"github.com/ucxgo/ucxgo/uct/ib/rc"
	"github.com/ucxgo/ucxgo/uct/ib/ud"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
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
	p.AdaptiveSLs = func(port *adapter.Port) (uint16, error) {
		return port.Device.Verbs.(mlx5dv.Direct).AdaptiveSLs(port.Number)
	}
	return adapter.Seal(p)
}

func queues(d *adapter.Device) (verbs.Queues, error) {
	if d.Direct != nil {
		return d.Direct, nil
	}
	device, ok := d.Verbs.(mlx5dv.Direct)
	if !ok || d.Attr.Driver != "mlx5" {
		return nil, fmt.Errorf("%w: %s is not an mlx5 device that hands over its rings", ucs.ErrUnsupported, d.Name)
	}
	q, err := direct.New(device)
	if err == nil {
		err = direct.Probe(q)
	}
	if err != nil {
		return nil, fmt.Errorf("%s falls back to the verbs transports: %w%.0w", d.Name, err, ucs.ErrUnsupported)
	}
	d.Direct = q
	return q, nil
}
