package peertest_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// expectActive takes an eager active message, in one packet or in parts.
func (p *peer) expectActive() (m wire.Eager, replyFlag bool) {
	p.t.Helper()
	first := p.expect(wire.IDActive, wire.IDActiveReply, wire.IDActiveFirst, wire.IDRTS)
	require.NotEqualValues(p.t, wire.IDRTS, first.id)
	m, ok := wire.ParseEager(first.id, first.data)
	require.True(p.t, ok)
	m.Data = slices.Clone(m.Data)
	for packet := first; ; {
		if name, id := wire.Addressee(packet.id, packet.data); name == wire.NamesEndpoint && p.c != nil {
			require.Equal(p.t, p.c.id, id)
		}
		if uint64(len(m.Data)) == m.Length {
			return m, hasReplyFlag(first)
		}
		packet = p.expect(wire.IDActiveMore)
		part, data, ok := wire.ParsePart(packet.id, packet.data)
		require.True(p.t, ok)
		require.NotEmpty(p.t, data)
		require.Equal(p.t, wire.Part{Of: m.Message, Offset: uint64(len(m.Data))}, part)
		m.Data = append(m.Data, data...)
	}
}

func hasReplyFlag(m message) bool { return m.data[2]&1 != 0 }

func (r *rig) useWorker(o ucp.WorkerOptions) {
	var err error
	r.Worker, err = r.Context.NewWorker(o)
	require.NoError(r.t, err)
}

func TestActiveMessagesToCAreEager(t *testing.T) {
	for name, o := range map[string]ucp.WorkerOptions{"reply flag": {}, "none": {CNoReplyFlag: true}} {
		t.Run(name, func(t *testing.T) {
			onEach(t, []network{cOverTCP, cOverUD, cOverRC}, func(t *testing.T, r *rig) {
				r.useWorker(o)
				c := r.newC().respond()
				packet := c.out.maxMessage()
				for _, header := range [][]byte{{}, r.randomBytes(199)} {
					whole := packet - wire.ActiveOverhead - len(header)
					for _, size := range []int{0, whole, whole + 1, 2*packet - 56 - len(header), 300_000} {
						payload := r.randomBytes(size)
						send, err := c.ep.StartPutBatch(ucp.Batch{Notice: &ucp.Notice{ID: 7, Header: header, Payload: payload}})
						require.NoError(t, err)
						m, replyFlag := c.expectActive()
						require.NoError(t, send.Wait(r.ctx()))
						require.Equal(t, wire.Envelope{Active: true, Tag: 7, Header: header, Length: uint64(size)}, m.Envelope)
						require.Equal(t, payload, m.Data)
						require.Equal(t, !o.CNoReplyFlag, replyFlag)
					}
				}
			}, "UCX_RNDV_THRESH=auto")
		})
	}
}

func TestAThresholdRulesActiveMessages(t *testing.T) {
	r := newRig(t, cOverTCP, "UCX_RNDV_THRESH=200k")
	r.useWorker(ucp.WorkerOptions{CNoReplyFlag: true})
	for _, p := range []*peer{r.newC().respond().peer, connectNative(responder)(newRig(t, network{tls: "tcp"}, "UCX_RNDV_THRESH=200k"))} {
		payload := r.randomBytes(200 << 10)
		require.NoError(t, p.ep.SendActive(r.ctx(), 7, nil, payload[1:]))
		m, _ := p.expectActive()
		require.Equal(t, payload[1:], m.Data)

		send, err := p.ep.StartSendActive(7, nil, payload)
		require.NoError(t, err)
		require.Equal(t, p.c == nil, hasReplyFlag(p.expect(wire.IDRTS)))
		p.disconnect()
		require.Error(t, send.Wait(r.ctx()))
	}
}

func TestAnActiveMessageInPartsOutlivesItsSend(t *testing.T) {
	r := newRig(t, cOverUD, "UCX_RNDV_THRESH=auto")
	c := r.newC().respond()
	header, payload := r.randomBytes(16), r.randomBytes(4<<20)
	lentHeader, lent := slices.Clone(header), slices.Clone(payload)
	var send ucp.Request
	var err error
	c.call(func() { // so that the peer acknowledges nothing meanwhile
		if send, err = c.ep.StartSendActive(7, lentHeader, lent); err == nil {
			assert.False(t, send.Ready())
			err = send.Wait(r.expired())
		}
	})
	if err != nil {
		require.ErrorIs(t, err, context.Canceled)
	}
	clear(lentHeader)
	clear(lent)
	m, _ := c.expectActive()
	require.Equal(t, header, m.Header)
	require.True(t, slices.Equal(payload, m.Data))
}

func TestUnpairedEndpointsStayApartFromCs(t *testing.T) {
	onEach(t, cNetworks, func(t *testing.T, r *rig) {
		r.useWorker(ucp.WorkerOptions{CUnpaired: true})
		c := r.newC().initiate(1)
		theirs := c.ep
		require.EqualValues(t, 0xffff, c.takeRequest().Serial)
		require.NotSame(t, theirs, c.ep)
		require.NoError(t, c.ep.Close())
		require.NoError(t, theirs.Err())
	})
}

func TestAnUnpairedEndpointSparesTheConnectionOfCsOwn(t *testing.T) {
	for _, replies := range []bool{true, false} {
		r, clock := newClockedRig(t, cOverTCP)
		r.useWorker(ucp.WorkerOptions{CUnpaired: true})
		c := r.newC()
		request := c.takeRequest()
		idle := c.out
		if replies {
			c.out = c.dial()
			c.reply(request, wire.Reply)
			require.NoError(t, c.ep.Close())
		}
		clock.Advance(5 * time.Minute)
		await(t, c.ep.Done(), "the end of the endpoint")
		c.out = idle
		c.sendWireup(wire.Check)
		c.expectWireup(wire.Removed)
		clock.Advance(10 * time.Minute)
		await(t, idle.ended, "the end of the connection")
	}
}

func TestOnlySoManyConnectionsAreSpared(t *testing.T) {
	r := newRig(t, cOverTCP)
	r.useWorker(ucp.WorkerOptions{CUnpaired: true})
	var all []*cPeer
	for range 257 {
		c := r.newC()
		c.takeRequest()
		require.NoError(t, c.ep.Close())
		all = append(all, c)
	}
	await(t, all[0].out.ended, "the end of the oldest connection")
	all[1].sendWireup(wire.Check)
	all[1].expectWireup(wire.Removed)
}
