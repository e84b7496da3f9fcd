package cpeer

import (
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
)

// A client never sends its whole address, but only the lanes that it has chosen from a
// PreRequest, and it uses those as soon as it has our Reply. Until then it answers each further
// PreRequest with a new choice. So the first serves to learn of a port that can be probed.

// rcHandicap, in seconds, ranks RC behind UD for messages, and still far ahead of tcp.
const rcHandicap = 1e-6

// askForPorts sends the first PreRequest. It lists all our RDMA ports, so that C chooses UD if it can.
func (in *introduction) askForPorts() {
	in.offered = in.worker.rcIfaces()
	entries := []wire.Entry{in.own}
	for _, iface := range in.worker.core.Ifaces {
		entry := iface.EntryForC()
		if slices.Contains(in.offered, iface) {
			entry.Overhead += rcHandicap
			entries = append(entries, entry)
		} else if len(in.offered) > 0 && iface.Caps.Adapter && !iface.Caps.Paired {
			entries = append(entries, entry)
		}
	}
	in.first.Queue(wire.IDWireup, in.message(wire.PreRequest, entries...))
}

// askForLanes sends a PreRequest with tcp, and with RC on the port of offer unless that is empty.
func (in *introduction) askForLanes(offer []*wireup.Pair) {
	in.offered = slices.DeleteFunc(in.offered, func(iface *core.Iface) bool { return len(offer) == 0 || iface.Device != offer[0].Device })
	entries := []wire.Entry{in.own}
	for _, iface := range in.offered {
		entries = append(entries, entryFor(iface, &offer[0].Remote))
	}
	introductionStages.Move(&in.stage, awaitClientRequest)
	in.first.Queue(wire.IDWireup, in.message(wire.PreRequest, entries...))
}

func (in *introduction) onClientRequest(m *wire.CWireup) error {
	lanes := splitByLane(m)
	tcp, rdma := in.splitTCP(lanes)
	switch {
	case len(lanes) == 0 || len(lanes) >= wire.MaxLanes:
		return fmt.Errorf("the client wants %d lanes", len(lanes))
	case len(rdma) == 0:
		for _, iface := range in.offered {
			in.Endpoint.NoteAbsent(iface.Reason(reasons.Mismatch, errNotChosen))
		}
	case len(in.offered) == 0:
		return errNotOffered
	case in.stage == awaitClientPorts:
		in.searchPorts(in.likelyPorts(rdma), in.askForLanes)
		return nil
	}

	entries, err := in.answerLanes(in.offered, &wire.Address{Entries: rdma})
	if err != nil {
		in.fallBack(err)
		return nil
	}
	entry, keepsFirst, err := in.answerTCP(tcp)
	if err != nil {
		return err
	}
	in.chooseMessages(keepsFirst)
	introductionStages.Move(&in.stage, awaitClientAck)
	in.first.Queue(wire.IDWireup, in.message(wire.Reply, append(entries, entry)...))
	return nil
}

// likelyPorts is the address to search, given the RDMA lanes of the first Request. If one is on
// UD, C is taken to have RC on that port, and to choose it again.
func (in *introduction) likelyPorts(lanes []wire.Entry) []wire.Entry {
	i := slices.IndexFunc(lanes, func(lane wire.Entry) bool { return lane.Caps&wire.CapDial != 0 })
	if i < 0 {
		return lanes
	}
	ports := []wire.Entry{lanes[i]}
	for _, iface := range in.offered {
		rc := lanes[i]
		rc.Name, rc.Interface = iface.WireNameForC(), nil
		if !slices.ContainsFunc(ports, func(e wire.Entry) bool { return e.Name == rc.Name }) {
			ports = append(ports, rc)
		}
	}
	return ports
}

// fallBack has the client choose again without RDMA, as we cannot open the lanes that it wants.
func (in *introduction) fallBack(why error) {
	e := in.Endpoint
	e.Worker().Log.Warn("cannot open an RC lane to a C peer; going on without RDMA", zap.String("peer", e.PeerName()), zap.Error(why))
	e.NoteAbsent(in.offered[0].Reason(reasons.Failed, why))
	e.KeepOnly(in.first)
	in.askForLanes(nil)
}

// answerTCP is answerLanes for tcp, where one may be the first lane.
func (in *introduction) answerTCP(lanes []wire.Entry) (reply wire.Entry, keepsFirst bool, err error) {
	reply = in.own
	reply.Endpoints = nil
	for _, peer := range lanes {
		theirs, ours := peer.Endpoints[0], in.own
		if !keepsFirst && in.isFirst(theirs.Address) {
			keepsFirst = true
		} else {
			var l *core.Lane
			if l, ours, err = in.openLane(in.first.Iface, theirs.Lane); err != nil {
				return reply, false, err
			}
			if err := wireup.ConnectPaired(l, &peer); err != nil {
				return reply, false, err
			}
		}
		reply.Endpoints = append(reply.Endpoints, wire.LaneAddress{Lane: theirs.Lane, Address: ours.Endpoints[0].Address})
	}
	return reply, keepsFirst, nil
}
