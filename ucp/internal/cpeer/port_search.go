package cpeer

import (
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/uct"
)

// portSearch is the part of an [introduction] that looks for an RDMA path. Its probes are
// channels. The first lane stands for tcp, which therefore has answered as soon as it is tried.
type portSearch struct {
	introduction *introduction
	prober       *wireup.CProber
	probes       map[*channel]*wireup.Pair
	found        func(offer []*wireup.Pair)
}

// rcIfaces returns the interfaces to which an introduction can move.
func (w *Worker) rcIfaces() []*core.Iface {
	return slices.DeleteFunc(slices.Clone(w.core.Ifaces), func(iface *core.Iface) bool {
		return !iface.Caps.Adapter || !iface.Caps.Paired || iface.WireupOnly
	})
}

// entryFor describes an interface to one of C's.
func entryFor(iface *core.Iface, peer *wire.Entry) wire.Entry {
	entry := iface.EntryForC()
	entry.Device = iface.DeviceFor(peer)
	return entry
}

// searchPorts probes the paths to C's ports. Now or later, it calls found with the RC lanes
// to offer, which are none if the endpoint is to stay on tcp.
func (in *introduction) searchPorts(ports []wire.Entry, found func(offer []*wireup.Pair)) {
	introductionStages.Move(&in.stage, searchingPorts)
	if len(in.worker.rcIfaces()) == 0 {
		found(nil)
		return
	}
	ifaces := slices.DeleteFunc(slices.Clone(in.worker.core.Ifaces), func(iface *core.Iface) bool {
		return !iface.Caps.Adapter && iface != in.first.Iface
	})
	peer := &wire.WorkerAddress{Address: wire.Address{Entries: append(ports, in.peer)}}
	s := &portSearch{introduction: in, probes: map[*channel]*wireup.Pair{}, found: found}
	in.search, s.prober = s, wireup.NewCProber(&in.Attempt, ifaces, peer, in.worker.history, s)
	s.prober.BePatient()
	s.prober.Start()
}

// Dial implements [wireup.CClient].
func (s *portSearch) Dial(pair *wireup.Pair) (uct.Endpoint, error) {
	in := s.introduction
	if !pair.Caps.Adapter {
		return in.first.Conn(), nil
	}
	c, err := in.worker.dial(pair)
	if err != nil {
		return nil, err
	}
	s.probes[c], c.search = pair, s
	return c.conn, nil
}

// Found implements [wireup.CClient].
func (s *portSearch) Found(path *wireup.CPath) {
	s.end()
	s.found(path.Offer)
}

func (s *portSearch) end() {
	s.introduction.search = nil
	s.prober.Stop()
	for c := range s.probes {
		c.search = nil
		c.discard()
	}
}
