package peertest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

func TestAnEndpointInheritsWhatCSentBeforeTheWireup(t *testing.T) {
	onEach(t, cNetworks, func(t *testing.T, r *rig) {
		c := r.newC().speakNameless()
		channel, tag := c.out, r.newID()
		for i := range byte(3) {
			c.send(wire.IDTag, le.AppendUint64(nil, tag), []byte{i})
		}
		c.sync()
		request := c.takeRequest()
		got := make([]byte, 3)
		posted, err := c.ep.StartRecvTag(tag, ucp.ExactMask, got[:1])
		require.NoError(t, err)
		c.out = channel
		c.reply(request, wire.Reply)

		_, err = posted.Wait(r.ctx())
		require.NoError(t, err)
		_, err = c.ep.RecvTag(r.ctx(), tag, ucp.ExactMask, got[1:2])
		require.NoError(t, err)
		m, err := r.Worker.ClaimTag(r.ctx(), tag, ucp.ExactMask)
		require.NoError(t, err)
		require.Same(t, c.ep, m.From)
		require.NoError(t, m.Read(r.ctx(), got[2:]))
		require.Equal(t, []byte{0, 1, 2}, got)
		require.Zero(t, r.Worker.Gauges().UnexpectedBytes)
	})
}
