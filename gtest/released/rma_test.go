//go:build released

package released_test

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/ucp"
)

// checkRMA has the owner check what a put wrote, and write what a get reads. Its
// regions are one from Alloc and one from Register.
func (s *side) checkRMA(transport string, lanes int) {
	const offset = 3
	for i, memory := range []*ucp.Memory{s.Alloc(offset+large, readWrite), s.Register(make([]byte, offset+large), readWrite)} {
		remote, err := s.ep.Import(s.ctx, s.swap(memory.Export()))
		s.NoError(err)
		if i == 0 {
			plan, err := remote.Explain(ucp.OpPut, make([]byte, large))
			s.NoError(err)
			s.uses(transport, plan)
			s.Len(plan.Lanes, lanes)
		}
		for _, size := range sizes {
			s.bothWays(func() { s.putAndGet(remote, offset, size) }, func() { s.serve(memory.Bytes()[offset:][:size]) })
		}
		s.checkAtomics(memory, remote)
		s.NoError(remote.Close())
	}
}

func (s *side) putAndGet(remote *ucp.Remote, offset uint64, size int) {
	buf := pattern(size, 1)
	s.NoError(remote.Put(s.ctx, offset, buf))
	s.NoError(s.ep.Flush(s.ctx))
	s.barrier()
	s.barrier()
	s.NoError(remote.Get(s.ctx, offset, buf))
	s.verify(buf, size, 2)
	s.NoError(s.ep.PutBatch(s.ctx, ucp.Batch{
		Blocks: []ucp.Block{{Remote: remote, Offset: offset, Data: fill(buf, 3)}}, Notice: &ucp.Notice{ID: noticeID},
	}))
}

func (s *side) serve(target []byte) {
	s.barrier()
	s.verify(target, len(target), 1)
	fill(target, 2)
	s.barrier()
	_, err := s.Worker.RecvActive(s.ctx, noticeID, nil, nil)
	s.NoError(err)
	s.verify(target, len(target), 3)
}

// checkAtomics takes a word of 64 bits, and one of 32 behind it, through every operation.
func (s *side) checkAtomics(memory *ucp.Memory, remote *ucp.Remote) {
	const high = 0xa5 << 40
	words := memory.Bytes()[:16]
	clear(words)
	s.barrier()
	var value uint32
	for _, step := range []struct {
		op              ucp.Op
		operand, result uint32
	}{{ucp.OpSwap, 5, 5}, {ucp.OpAdd, 7, 12}, {ucp.OpOr, 5, 13}, {ucp.OpAnd, 7, 5}, {ucp.OpXor, 3, 6}} {
		old64, err := remote.Atomic64(s.ctx, 0, step.op, uint64(step.operand))
		s.NoError(err)
		s.Equal(uint64(value), old64, "before %v", step.op)
		old32, err := remote.Atomic32(s.ctx, 8, step.op, step.operand)
		s.NoError(err)
		s.Equal(value, old32, "before %v", step.op)
		value = step.result
	}
	wide, err := remote.CompareSwap64(s.ctx, 0, uint64(value), high)
	s.NoError(err)
	s.Equal(uint64(value), wide)
	old, err := remote.CompareSwap32(s.ctx, 8, value, 9)
	s.NoError(err)
	s.Equal(value, old)
	s.NoError(s.ep.Flush(s.ctx))
	s.barrier()
	s.Equal(uint64(high), binary.NativeEndian.Uint64(words))
	s.Equal(uint32(9), binary.NativeEndian.Uint32(words[8:]))
}
