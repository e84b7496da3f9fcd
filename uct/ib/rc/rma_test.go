package rc_test

import (
	"bytes"
	"testing"

	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func TestSmallGets(t *testing.T) {
	for _, limit := range []string{"0", "32", "64"} {
		r := newRig(t, "UCX_IB_TX_INLINE_RESP="+limit)
		a, _ := r.connect()
		source, local := r.b.register(130, uct.RemoteRead), r.a.register(130, 0)
		for size := 1; size <= 130; size++ {
			copy(source.Data, bytes.Repeat([]byte{byte(size)}, size))
			for _, key := range []uct.Registration{nil, local.Registration} {
				clear(local.Data)
				get := a.to(source, local.Data[:size])
				get.LocalKey = key
				r.NoError(a.get(get))
				r.Equal(source.Data, local.Data)
			}
		}
	}
}

func TestFlushReadsAfterPuts(t *testing.T) {
	r := newRig(t)
	a, _ := r.connect()
	target := r.b.register(4, uct.RemoteWrite)
	r.NoError(a.put(a.to(target, []byte("seen"))))
	r.a.record = true
	r.NoError(a.do(a.Flush))
	r.Equal("seen", string(target.Data))
	r.NoError(a.do(a.Flush)) // with nothing to do
	r.Len(r.a.requests, 1)
	r.Equal(verbs.OpRead, r.a.requests[0].Op)
	r.Len(r.a.requests[0].Local[0].Data, 8, "an empty read does not reach memory")

	r.NoError(a.put(a.to(target, []byte("gone"))))
	r.NoError(target.Close(0))
	r.NoError(a.do(a.Flush))
}

// A C peer's second key names the region at an offset.
func TestAtomicKeyOfUCX(t *testing.T) {
	r := newRig(t)
	a, b := r.a.newEnd(), r.b.newEnd()
	r.NoError(a.Connect(r.b.Address(), bytes.Join([][]byte{{1}, b.Address()[1:4], {2, 0, 0}}, nil)))
	r.NoError(b.Connect(r.a.Address(), a.Address()))
	target := r.b.register(24, readWrite)
	key, _, err := a.PairedEndpoint.(uct.Importer).Import(uct.RemoteRegion{Key: append(make([]byte, 4), target.Key()[:4]...)}, nil)
	r.NoError(err)
	add := uct.Atomic{Op: uct.AtomicAdd, Size: 8, Operand: 7, Key: key, Address: target.Base}
	r.NoError(a.do(func(c uct.Completion) (bool, error) { return a.PairedEndpoint.(uct.AtomicEndpoint).Atomic(&add, c) }))
	r.Equal(byte(7), target.Data[16])
}
