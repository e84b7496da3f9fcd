package rc_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// One driver drops the completions of a destroyed QP, and the other keeps them.
func TestClose(t *testing.T) {
	for _, driver := range []string{"mlx5", "rxe"} {
		t.Run(driver, func(t *testing.T) { checkClose(t, driver) })
	}
}

func checkClose(t *testing.T, driver string) {
	d := ibmock.RoCEHost()
	d.Devices[0].Driver = driver
	r := newRigOn(t, d, "UCX_IB_RX_QUEUE_LEN=16", "UCX_RC_TX_CQ_LEN=64", "UCX_RC_TX_MAX_BUFS=4")
	kept, keptPeer := r.connect()
	for round := range 100 {
		a, b := r.connect()
		r.until("credit", func() bool { return kept.sent(fmt.Append(nil, round), 0) })
		r.True(a.sent([]byte("stale"), 0) && a.sent([]byte("too"), 0))
		r.NoError(a.do(a.Flush))
		r.True(b.sent(make([]byte, 4000), 0) && b.sent(nil, uct.More))
		number := b.Address()[1:4]
		r.NoError(b.Close())
		r.NoError(a.Close())

		r.b.reuse = true
		c, d := r.a.newEnd(), r.b.newEnd()
		r.b.reuse = false
		address := d.Address()
		binary.LittleEndian.PutUint32(address, r.b.newest<<8|uint32(address[0]))
		r.NoError(c.Connect(r.b.Address(), address))
		r.NoError(d.Connect(r.a.Address(), c.Address()))
		r.Equal(number, d.Address()[1:4], "the test needs a reused QP number")
		c.reaches(d)
		r.Equal([]string{"ping"}, d.inbox)
		r.Empty(b.inbox)
		r.until("the bystander's message", func() bool { return len(keptPeer.inbox) > round })
		r.Equal(fmt.Sprint(round), keptPeer.inbox[round])
		r.NoError(d.do(d.Flush))
		r.NoError(c.Close())
		r.NoError(d.Close())
	}
	// All 16 buffers are there, but for one that may wait to be posted.
	r.b.Progress()
	for range 3 {
		a, _ := r.connect()
		for range 5 {
			r.True(a.sent(nil, 0))
		}
		r.NoError(a.do(a.Flush))
	}
}

func TestMisuse(t *testing.T) {
	r := newRig(t)
	r.ErrorIs(r.a.newEnd().Send(0, nil, nil, 0), ucs.ErrInvalid)
	a, b := r.connect()
	r.ErrorIs(a.Connect(r.b.Address(), b.Address()), ucs.ErrInvalid)
	r.ErrorIs(a.Send(32, nil, nil, 0), ucs.ErrInvalid)
	r.ErrorIs(a.Send(0, []byte{0}, make([]byte, a.MaxMessage()), 0), ucs.ErrInvalid)

	put := a.to(r.b.register(1<<14, readWrite), make([]byte, 8<<10+1))
	r.ErrorIs(a.put(put), ucs.ErrInvalid)
	put.LocalKey = r.a.register(8, 0).Registration
	r.ErrorIs(a.put(put), ucs.ErrInvalid)
	for atomic, want := range map[uct.Atomic]error{
		{Op: uct.AtomicXor, Size: 8, Key: put.Key}: ucs.ErrUnsupported,
		{Size: 4, Key: put.Key}:                    ucs.ErrUnsupported,
		{Size: 8, Key: put.Key, Address: 4}:        ucs.ErrInvalid,
		{Size: 8}:                                  ucs.ErrInvalid,
	} {
		_, err := a.PairedEndpoint.(uct.AtomicEndpoint).Atomic(&atomic, nil)
		r.ErrorIs(err, want)
	}
	a.reaches(b)

	r.NoError(r.a.Close())
	r.ErrorIs(a.Send(0, nil, nil, 0), ucs.ErrClosed)
	_, err := r.a.NewEndpoint(a)
	r.ErrorIs(err, ucs.ErrClosed)
}

func TestSidesWithDifferentSettings(t *testing.T) {
	r := newRig(t)
	small := r.open(r.b.host, "UCX_RC_SEG_SIZE=1k", "UCX_RC_MAX_RD_ATOMIC=2", "UCX_IB_TX_MIN_INLINE=0")
	a, b := r.a.connect(small)
	r.Equal(1023, a.MaxMessage())
	r.Equal(2, r.a.attr.ReadsOut)
	for range 100 {
		a.reaches(b)
		b.reaches(a)
	}
}

func TestLittleInlineData(t *testing.T) {
	d := ibmock.RoCEHost()
	d.Devices[0].Limits.MaxInline = 20
	r := newRigOn(t, d)
	a, b := r.connect()
	for size := range 70 {
		r.until("credit", func() bool { return a.sent(make([]byte, size), 0) })
	}
	r.until("the messages", func() bool { return len(b.inbox) == 70 })
}
