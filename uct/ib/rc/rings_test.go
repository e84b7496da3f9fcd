package rc_test

import (
	"bytes"
	"os"
	"runtime"
	"testing"
	"weak"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/uct"
)

// newBareRig has sides that write their rings as they do outside tests.
func newBareRig(t *testing.T, environ ...string) *rig {
	r := newRigOn(t, ibmock.RoCEHost())
	r.bare = true
	r.a, r.b = r.open(r.a.host, environ...), r.open(r.b.host, environ...)
	return r
}

// The ring has room for only half as many of these as of other requests.
func wideRequestsFitTheRing(t *testing.T) {
	const wide = 220
	r := newBareRig(t, "UCX_RC_FC_ENABLE=n")
	a, b := r.connect()
	poster := a.PairedEndpoint.(uct.Poster)
	r.Equal(wide, poster.MaxPost())
	target := r.b.register(256*wide, readWrite)
	first := a.to(target, nil)
	for round, start := range []func(address uint64, data []byte) error{
		func(address uint64, data []byte) error { return poster.PostPut(first.Key, address, data, 0) },
		func(address uint64, data []byte) error {
			_, err := a.rma().Put(&uct.Transfer{Local: data, Key: first.Key, Address: address}, &result{})
			return err
		},
		func(_ uint64, data []byte) error { return a.Send(1, nil, data[1:], 0) },
	} {
		r.fabric.Pause()
		var want []byte
		for n := 0; ; n++ {
			data := bytes.Repeat([]byte{byte(round + n)}, wide)
			if err := start(first.Address+uint64(n*wide), data); err != nil {
				r.ErrorIs(err, uct.ErrBusy)
				break
			}
			want = append(want, data...)
		}
		r.fabric.Resume()
		r.NoError(a.do(a.Flush))
		r.Len(want, 127*wide)
		if round < 2 {
			r.Equal(want, target.Data[:len(want)])
		}
	}
	r.until("the messages", func() bool { return len(b.inbox) == 127 })
	for n, message := range b.inbox {
		r.Equal(bytes.Repeat([]byte{byte(2 + n)}, wide-1), []byte(message))
	}
}

func getLetsGoOfItsBuffer(t *testing.T) {
	r := newBareRig(t)
	a, _ := r.connect()
	source := r.b.register(4096, readWrite)
	for _, size := range []int{8, 64, 4096} {
		buffer := make([]byte, 1<<20)
		held := weak.Make(&buffer[0])
		key, err := r.a.resource.Domain.Register(uct.Region{Data: buffer, Base: uint64(word.Address(buffer)) % uint64(os.Getpagesize())})
		r.NoError(err)
		get := a.to(source, buffer[:size])
		get.LocalKey = key
		r.NoError(a.get(get))
		r.NoError(key.Close(0))
		runtime.GC()
		r.Nil(held.Value(), "after a get of %d bytes", size)
	}
}

func longestSendQueue(t *testing.T) {
	a, b := newBareRig(t, "UCX_RC_TX_QUEUE_LEN=16384", "UCX_IB_TX_MIN_INLINE=256").connect()
	a.reaches(b)
}
