package proto

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct"
)

func TestAHeapRegionIsSentEagerlyWithinAHost(t *testing.T) {
	shm := uct.Caps{Mapped: true, Message: uct.Cost{Bandwidth: 24e9}, RMA: uct.Cost{Bandwidth: 30e9}}
	cma := uct.Caps{Transfer: uct.TransferCaps{Max: 1 << 30}, RMA: uct.Cost{Overhead: 2 * time.Microsecond, Bandwidth: 12e9}}
	r := Route{Lanes: []Lane{{Caps: &shm}, {Caps: &cma}}, RendezvousFrom: Auto, ZeroCopyFrom: Auto}
	heap, alloc := Send{Registered: true, Exported: true}, Send{Registered: true, Exported: true, Mappable: true}

	require.Equal(t, maxEager, r.SelectSend(heap).Opens(Eager))
	require.Equal(t, Rendezvous, r.SelectSend(heap).Find(maxEager+1).Protocol)
	require.Equal(t, Rendezvous, r.SelectSend(alloc).Find(64<<10).Protocol)

	r.RendezvousFrom = 1000
	require.Equal(t, Rendezvous, r.SelectSend(heap).Find(64<<10).Protocol)
}
