package rc_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/rc"
)

// The wrap falls on each request of one burst in turn. The last has a wrong address, and its
// error is the only completion of the puts before it.
func TestSerialsWrapAround(t *testing.T) {
	sizes := []int{8, 200, 1000} // inline, wide on mlx5, and staged
	r := newBareRig(t)
	source, target := r.b.register(1000, readWrite), r.b.register(3*1000, readWrite)
	copy(source.Data, bytes.Repeat([]byte("0123456789"), 100))
	for before := range uint32(9) {
		rc.SetFirstSerial(r.a.Pairer, math.MaxUint32-before)
		a, _ := r.connect()
		clear(target.Data)
		var gets, puts, failed result
		start := func(op func(*uct.Transfer, uct.Completion) (bool, error), at region, offset int, local []byte, c *result) {
			transfer := a.to(at, local)
			transfer.Address, transfer.Flags = at.Base+uint64(offset), uct.More
			_, err := op(&transfer, c)
			r.NoError(err)
		}
		var got [][]byte
		for n, size := range sizes {
			got = append(got, make([]byte, size))
			start(a.rma().Get, source, 0, got[n], &gets)
		}
		for n, size := range sizes {
			start(a.rma().Put, target, n*1000, source.Data[:size], &puts)
		}
		start(a.rma().Put, target, len(target.Data), source.Data[:200], &failed)
		r.until("the failure", a.failed)

		r.Equal(result{count: len(sizes)}, gets)
		r.Equal(result{count: len(sizes)}, puts)
		r.Equal(1, failed.count)
		r.ErrorIs(failed.err, ucs.ErrAccess)
		for n, size := range sizes {
			r.Equal(source.Data[:size], got[n])
			r.Equal(source.Data[:size], target.Data[n*1000:][:size])
		}
		r.NoError(a.Close())
	}
}
