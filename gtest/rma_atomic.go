package gtest

import (
	"encoding/binary"
	"errors"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// apply performs an atomic of either size, by the blocking call or by its twin.
func (t *trip) apply(r *ucp.Remote, twin bool, size int, offset uint64, op ucp.Op, operand, compare uint64) (uint64, error) {
	var (
		wide   ucp.Future[uint64]
		narrow ucp.Future[uint32]
		old    uint32
		err    error
	)
	switch swap := op == ucp.OpCompareSwap; {
	case size == 8 && !twin && swap:
		return r.CompareSwap64(t.ctx, offset, compare, operand)
	case size == 8 && !twin:
		return r.Atomic64(t.ctx, offset, op, operand)
	case size == 8 && swap:
		wide, err = r.StartCompareSwap64(offset, compare, operand)
	case size == 8:
		wide, err = r.StartAtomic64(offset, op, operand)
	case !twin && swap:
		old, err = r.CompareSwap32(t.ctx, offset, uint32(compare), uint32(operand))
	case !twin:
		old, err = r.Atomic32(t.ctx, offset, op, uint32(operand))
	case swap:
		narrow, err = r.StartCompareSwap32(offset, uint32(compare), uint32(operand))
	default:
		narrow, err = r.StartAtomic32(offset, op, uint32(operand))
	}
	if err == nil && size == 8 {
		return wide.Wait(t.ctx)
	}
	if err == nil && twin {
		old, err = narrow.Wait(t.ctx)
	}
	return uint64(old), err
}

func checkEachAtomic(t *trip) {
	const start, operand = 0x1111_2222_ffff_00f0, 0x0f00_0001_0001_0f3c
	mem, remote := t.region(64, readWrite)
	for _, c := range []struct {
		op            ucp.Op
		compare, want uint64
	}{
		{ucp.OpAdd, 0, 0x2011_2224_0000_102c},
		{ucp.OpAnd, 0, 0x0100_0000_0001_0030},
		{ucp.OpOr, 0, 0x1f11_2223_ffff_0ffc},
		{ucp.OpXor, 0, 0x1e11_2223_fffe_0fcc},
		{ucp.OpSwap, 0, operand},
		{ucp.OpCompareSwap, start, operand},
		{ucp.OpCompareSwap, start + 1, start},
	} {
		for i, size := range []int{4, 8, 4, 8} {
			offset, image := 16-size, pattern(3, 64)
			storeWord(image[offset:], size, start)
			require.NoError(t, remote.Put(t.ctx, 0, image))

			_, refused := remote.Explain(c.op, make([]byte, size))
			old, err := t.apply(remote, i > 1, size, uint64(offset), c.op, operand, c.compare)
			if refused != nil {
				require.ErrorIs(t, refused, ucs.ErrNoZeroCopy)
				require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
			} else {
				require.NoError(t, err)
				require.Equal(t, start&(^uint64(0)>>(64-8*size)), old, "%v on %d bytes", c.op, size)
				storeWord(image[offset:], size, c.want)
			}
			t.holds(mem, image)
		}
	}
	for _, op := range []ucp.Op{ucp.OpPut, ucp.OpGet, ucp.OpCompareSwap, 99} {
		_, err := remote.Atomic64(t.ctx, 0, op, 1)
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
	_, err := remote.FetchAdd64(t.ctx, 4, 1)
	require.ErrorIs(t, err, ucs.ErrInvalid, "misaligned")
}

// checkCounter mixes sizes, as they may take different protocols to one word.
func checkCounter(t *trip) {
	const workers, rounds = 4, 100
	mem, first := t.region(8, readWrite)
	remotes := []*ucp.Remote{first, t.Initiator.Import(t.Initiator.Connect(t.Target), mem)}
	added := make([]uint64, workers)
	t.together(workers, func(i int) error {
		for range rounds {
			_, err := t.apply(remotes[i%2], false, 4+i/2*4, 0, ucp.OpAdd, 1, 0)
			if err == nil {
				added[i]++
			} else if !errors.Is(err, ucs.ErrNoZeroCopy) {
				return err
			}
		}
		return nil
	})
	t.holds(mem, binary.NativeEndian.AppendUint64(nil, added[0]+added[1]+added[2]+added[3]))
}
