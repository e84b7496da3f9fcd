package cpeer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
)

// This file is what both handshakes do with RC lanes. The side that sends the Request offers
// them, and the other answers.

var (
	errNotChosen  = errors.New("the peer did not choose it")
	errNotOffered = fmt.Errorf("%w: the peer sent an address for a lane that we did not offer", ucs.ErrPeerFailed)
)

// splitByLane returns an entry for each endpoint address in a message.
func splitByLane(m *wire.CWireup) (lanes []wire.Entry) {
	for _, entry := range m.Address.Entries {
		for one := range slices.Chunk(entry.Endpoints, 1) {
			lanes = append(lanes, entry)
			lanes[len(lanes)-1].Endpoints = one
		}
	}
	return lanes
}

// offerLanes opens a lane for each pair, and returns their addresses. If one fails it leaves
// none, since C takes for granted that it gets all it chooses.
func (h *handshake) offerLanes(offer []*wireup.Pair) (addresses []wire.LaneAddress) {
	e := h.Endpoint
	before := len(e.Lanes())
	for _, pair := range offer {
		l := wireup.NewLane(e, pair)
		own, err := wireup.OpenPairedForC(l)
		if err != nil {
			h.DropLane(l, err)
			for _, opened := range e.Lanes()[before:] {
				e.DropLane(opened)
			}
			return nil
		}
		e.AddLane(l)
		addresses = append(addresses, own.Endpoints...)
	}
	return addresses
}

// connectChosen connects the offered lanes that a Reply lists, and drops the others.
func (h *handshake) connectChosen(offered []*core.Lane, chosen []wire.Entry) error {
	e := h.Endpoint
	left := slices.DeleteFunc(slices.Clone(offered), func(l *core.Lane) bool { return l == nil })
	for _, peer := range chosen {
		i := slices.IndexFunc(left, func(l *core.Lane) bool { return l.Index() == int(peer.Endpoints[0].Lane) })
		if i < 0 {
			return errNotOffered
		}
		l := left[i]
		l.RemoteDomain = peer.Domain
		if err := wireup.ConnectPaired(l, &peer); err != nil {
			return fmt.Errorf("%w: %s: %w", ucs.ErrUnreachable, l.Iface, err)
		}
		left = slices.Delete(left, i, i+1)
	}
	for _, l := range left {
		e.NoteAbsent(l.Iface.Reason(reasons.Mismatch, errNotChosen))
		e.DropLane(l)
	}
	return nil
}

// answerLanes opens and connects our end of each lane in a Request, and returns the Reply's entries.
func (h *handshake) answerLanes(ifaces []*core.Iface, request *wire.Address) (entries []wire.Entry, err error) {
	pairs, err := wireup.AnswerC(ifaces, request)
	if err != nil {
		return nil, err
	}
	for _, pair := range pairs {
		l := wireup.NewLane(h.Endpoint, pair)
		h.Endpoint.AddLane(l)
		entry, err := wireup.OpenPairedForC(l)
		if err != nil {
			return nil, err
		}
		if err := wireup.ConnectPaired(l, &pair.Remote); err != nil {
			return nil, err
		}
		entry.Device = pair.DeviceFor(&pair.Remote)
		entry.Endpoints[0].Lane = pair.Remote.Endpoints[0].Lane
		entries = append(entries, entry)
	}
	return entries, nil
}

// quickestBeside returns the best open lane for messages other than first, or nil.
func quickestBeside(first *core.Lane) (best *core.Lane) {
	for l := range first.Endpoint().OpenLanes() {
		if l != first && (best == nil || l.Iface.Caps.Message.Seconds(0) < best.Iface.Caps.Message.Seconds(0)) {
			best = l
		}
	}
	return best
}
