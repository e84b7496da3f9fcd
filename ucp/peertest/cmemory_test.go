package peertest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

const cudaMemory uct.MemoryType = 1

func TestEmulationTellsCTheTypeOfEachRegion(t *testing.T) {
	onEach(t, []network{cOverTCP, cOverUD}, func(t *testing.T, r *rig) {
		c := r.newC().initiate(0)
		types := []uct.MemoryType{cudaMemory, uct.HostMemory, 3}
		var batch ucp.Batch
		for _, memory := range types {
			region := c.memory
			region.Key = (&wire.Key{Type: memory}).EncodeC()
			remote, err := c.ep.ImportC(region)
			require.NoError(t, err)
			batch.Blocks = append(batch.Blocks, ucp.Block{Remote: remote, Data: make([]byte, 8)})
		}
		put, err := c.ep.StartPutBatch(batch)
		require.NoError(t, err)
		for _, memory := range types {
			m, _, _ := wire.ParsePut(c.expect(wire.IDPut).data)
			require.Equal(t, memory, m.Memory)
			c.send(wire.IDCompletion, wire.Completion{Endpoint: c.epID}.Append(nil))
		}
		require.NoError(t, put.Wait(r.ctx()))

		get, err := c.ep.StartGetBatch(batch)
		require.NoError(t, err)
		for _, memory := range types {
			m := expectParsed(c.peer, wire.IDGet, wire.ParseGet)
			require.Equal(t, memory, m.Memory)
			c.send(wire.IDGetReply, wire.Part{Of: m.Request}.Append(nil), make([]byte, 8))
		}
		require.NoError(t, get.Wait(r.ctx()))

		device := batch.Blocks[0].Remote
		_, err = device.FetchAdd64(r.ctx(), 0, 1)
		require.ErrorIs(t, err, ucs.ErrUnsupported)
		require.ErrorIs(t, device.PostAtomic32(r.ctx(), 0, ucp.OpAdd, 1), ucs.ErrUnsupported)
		_, err = device.Explain(ucp.OpAdd, make([]byte, 8))
		require.ErrorIs(t, err, ucs.ErrUnsupported)
		require.NoError(t, device.PostPut(r.ctx(), 0, []byte{1}))
		m, _, _ := wire.ParsePut(c.expect(wire.IDPut).data)
		require.Equal(t, cudaMemory, m.Memory)
		c.send(wire.IDCompletion, wire.Completion{Endpoint: c.epID}.Append(nil))
		require.NoError(t, c.ep.Flush(r.ctx()))
		require.Empty(t, c.unread())
	})
}

// A rendezvous is never emulated RMA, so the type in its key is C's own affair.
func TestARendezvousWithDeviceMemoryTravelsAsData(t *testing.T) {
	r := newRig(t, cOverTCP)
	c := r.newC().initiate(0)
	key, data := (&wire.Key{Type: cudaMemory}).EncodeC(), r.randomBytes(largeSize)

	send, err := c.ep.StartSendTag(2, data)
	require.NoError(t, err)
	rts := expectParsed(c.peer, wire.IDRTS, wire.ParseRTS)
	c.send(wire.IDRTR, (&wire.RTR{Sender: rts.Request, Receiver: 6, Address: c.memory.Address, Length: largeSize, Key: key}).Append(nil))
	require.Equal(t, data, c.expectParts(wire.IDData, 6, largeSize))
	require.NoError(t, send.Wait(r.ctx()))

	offer := wire.RTS{Envelope: wire.Envelope{Tag: 1, Length: 8}, Endpoint: c.epID, Request: 5, Address: c.memory.Address, Key: key}
	c.send(wire.IDRTS, offer.Append(nil))
	receive, err := r.Worker.StartRecvTag(1, ucp.ExactMask, make([]byte, 8))
	require.NoError(t, err)
	c.send(wire.IDData, wire.Part{Of: expectParsed(c.peer, wire.IDRTR, wire.ParseRTR).Receiver}.Append(nil), data[:8])
	_, err = receive.Wait(r.ctx())
	require.NoError(t, err)
	require.Empty(t, c.unread())
}
