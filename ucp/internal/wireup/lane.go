package wireup

import (
	"fmt"

	"github.com/ucxgo/ucxgo/internal/uctext/cform"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// NewLane returns a lane for a pair, as [core.Endpoint.NewLane] does.
func NewLane(e *core.Endpoint, pair *Pair) *core.Lane {
	l := e.NewLane(pair.Iface, pair.Remote.Domain)
	l.RemoteBandwidth = float64(pair.Remote.Bandwidth)
	return l
}

// dial opens a lane that needs nothing from the peer but its interface's address.
func dial(l *core.Lane, pair *Pair) error {
	var conn uct.Endpoint
	var err error
	if pair.dial != nil {
		conn, err = pair.dial(l)
	} else {
		conn, err = l.Iface.Interface.(uct.Dialer).Dial(pair.Peer(), l)
	}
	if err != nil {
		return err
	}
	return l.Attach(conn)
}

// OpenPaired opens our end of a lane whose ends must learn each other's addresses. It
// returns the entry that tells the peer ours.
func OpenPaired(l *core.Lane) (wire.Entry, error) {
	return openPaired(l, l.Iface.Interface.(uct.Pairer).NewEndpoint, l.Iface.Entry())
}

// OpenPairedForC is OpenPaired for a C peer.
func OpenPairedForC(l *core.Lane) (wire.Entry, error) {
	if form, ok := l.Iface.Interface.(cform.Interface); ok {
		return openPaired(l, form.NewEndpointForC, l.Iface.EntryForC())
	}
	return OpenPaired(l)
}

func openPaired(l *core.Lane, open func(uct.Handler) (uct.PairedEndpoint, error), entry wire.Entry) (wire.Entry, error) {
	conn, err := open(l)
	if err != nil {
		return wire.Entry{}, err
	}
	entry.Endpoints = []wire.LaneAddress{{Lane: uint8(l.Index()), Address: conn.Address()}}
	return entry, l.Attach(conn)
}

// openWithinShare is OpenPaired, unless the rank's share of the device is too small and
// messages can fall back on another lane.
func openWithinShare(l *core.Lane, canFallBack bool) (wire.Entry, error) {
	if err := l.Endpoint().Worker().Placement.CheckShare(l.Iface.Resource); canFallBack && err != nil {
		return wire.Entry{}, err
	}
	return OpenPaired(l)
}

// ConnectPaired connects a lane from OpenPaired to the end in the peer's entry.
func ConnectPaired(l *core.Lane, peer *wire.Entry) error {
	address := uct.Address{Device: peer.Device, Interface: peer.Interface}
	if err := l.Iface.Reachable(address); err != nil {
		return err
	}
	if len(peer.Endpoints) != 1 {
		return fmt.Errorf("%w: the peer sent no endpoint address", ucs.ErrInvalid)
	}
	if err := l.Conn().(uct.PairedEndpoint).Connect(address, peer.Endpoints[0].Address); err != nil {
		return err
	}
	l.Admit()
	return nil
}
