package peertest_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// reveals reports whether a message has an address in the region at any offset. Its key has one too.
func reveals(message []byte, region ucp.CRegion) bool {
	for ; len(message) >= 8; message = message[1:] {
		if le.Uint64(message)-region.Address <= region.Length {
			return true
		}
	}
	return false
}

// rendezvousInPool plays a send from a pool and a receive into it, and returns the worker's RTS and RTR.
func rendezvousInPool(t *testing.T, on *path, withhold bool) (pool ucp.CRegion, rts, rtr []byte) {
	const size = 1 << 20
	n := on.network
	n.withholdKeys = withhold
	r := newRig(t, n)
	p, memory := on.complete[0](r), r.Alloc(3*size, readWrite)
	defer p.disconnect()

	_, err := p.ep.StartSendTag(1, memory.Bytes()[size:][:size])
	require.NoError(t, err)
	rts = p.expect(wire.IDRTS).data
	_, err = r.Worker.StartRecvTag(2, ucp.ExactMask, memory.Bytes()[2*size:])
	require.NoError(t, err)
	p.send(wire.IDRTS, (&wire.RTS{Envelope: wire.Envelope{Tag: 2, Length: size}, Endpoint: p.epID, Request: r.newID()}).Append(nil))
	return memory.ExportC(), rts, p.expect(wire.IDRTR).data
}

func TestWithheldKeysStayOffTheWire(t *testing.T) {
	adapters := []string{"rc_verbs", "rc_mlx5", "c_rc_verbs"}
	onPaths(t, paths, func(t *testing.T, on *path) {
		pool, rts, rtr := rendezvousInPool(t, on, true)
		require.False(t, reveals(rts, pool))
		require.False(t, reveals(rtr, pool))
		asked, _ := wire.ParseRTR(rtr)
		require.Empty(t, asked.Key)

		offer, _ := wire.ParseRTS(rts)
		if !slices.Contains(adapters, on.name) {
			require.Empty(t, offer.Key)
		} else { // the payload can still be read in place
			key, err := wire.ParseKey(offer.Key)
			require.NoError(t, err)
			require.Equal(t, []any{offer.Address, offer.Length, ucp.RemoteRead}, []any{key.Base, key.Length, key.Access})
			require.False(t, bytes.Contains(pool.Key, key.Domains[0].Key))
		}

		if on.name == "shm" || slices.Contains(adapters, on.name) { // the control
			pool, rts, rtr = rendezvousInPool(t, on, false)
			require.True(t, reveals(rts, pool))
			require.True(t, reveals(rtr, pool))
		}
	})
}
