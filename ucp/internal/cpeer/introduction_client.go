package cpeer

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
)

// onPreRequest searches the server's address for an RDMA path.
func (in *introduction) onPreRequest(m *wire.CWireup) error {
	// A server that keeps the first lane ignores this one.
	_, spare, err := in.openLane(in.first.Iface, firstLaneAtC)
	if err != nil {
		return err
	}
	_, others := in.splitTCP(m.Address.Entries)
	in.searchPorts(others, func(offer []*wireup.Pair) {
		entries := []wire.Entry{spare}
		if lanes := in.offerLanes(offer); len(lanes) > 0 {
			entry := entryFor(offer[0].Iface, &offer[0].Remote)
			entry.Endpoints = lanes
			entries = append(entries, entry)
		}
		introductionStages.Move(&in.stage, awaitServerReply)
		in.first.Queue(wire.IDWireup, in.message(wire.Request, entries...))
	})
	return nil
}

func (in *introduction) onServerReply(m *wire.CWireup) error {
	e := in.Endpoint
	tcp, rdma := in.splitTCP(splitByLane(m))
	if len(tcp) > 1 || len(tcp)+len(rdma) == 0 {
		return fmt.Errorf("the server wants %d tcp lanes and %d others", len(tcp), len(rdma))
	}
	spare, offered := e.Lanes()[1], e.Lanes()[2:]
	keepsFirst := len(tcp) == 1 && in.isFirst(tcp[0].Endpoints[0].Address)
	if keepsFirst || len(tcp) == 0 {
		e.DropLane(spare)
	} else if err := wireup.ConnectPaired(spare, &tcp[0]); err != nil {
		return err
	}
	if err := in.connectChosen(offered, rdma); err != nil {
		return err
	}
	in.chooseMessages(keepsFirst)
	e.Messages().Queue(wire.IDWireup, in.message(wire.Ack))
	in.establish()
	return nil
}
