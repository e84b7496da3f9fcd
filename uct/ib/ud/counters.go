package ud

import "github.com/ucxgo/ucxgo/uct"

type counter int

const (
	txPackets    counter = iota // resends and acks included
	txResends                   // packets transmitted again
	rxPackets                   // dropped ones included
	rxForeignGID                // for a GID that is not in the port's hash
	rxMalformed
	rxStale // for no endpoint, or from someone who is not its peer
	rxDuplicates
	rxOutOfOrder
	rxRefused // connection requests
	timeouts  // endpoints whose peer fell silent
	qpResets
	counterCount
)

var counterNames = [counterCount]string{
	txPackets: "tx_packets", txResends: uct.CounterResends, rxPackets: "rx_packets", rxForeignGID: uct.CounterDroppedGIDs,
	rxMalformed: "rx_malformed", rxStale: "rx_stale", rxDuplicates: "rx_duplicates", rxOutOfOrder: "rx_out_of_order",
	rxRefused: "rx_refused", timeouts: "timeouts", qpResets: "qp_resets",
}

func (i *iface) Counters() []uct.Counter {
	all := make([]uct.Counter, counterCount)
	for c, name := range counterNames {
		all[c] = uct.Counter{Name: name, Value: i.counts[c]}
	}
	return all
}

func (e *endpoint) Counters() []uct.Counter {
	return []uct.Counter{{Name: uct.CounterResends, Value: e.resends}}
}
