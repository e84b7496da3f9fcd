package adapter

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const cacheLine = 64

// Buffers is registered memory, cut into numbered buffers of one size.
type Buffers struct {
	Region              verbs.Segment
	Count, Size, Stride int
}

// Bytes returns buffer i.
func (b *Buffers) Bytes(i int) []byte { return b.Region.Data[i*b.Stride:][:b.Size:b.Size] }

// Segment names the first n bytes of buffer i in a work request.
func (b *Buffers) Segment(i, n int) (s verbs.Segment) {
	b.SetSegment(&s, i, n)
	return s
}

// SetSegment is Segment in place. A copy of the struct would stall on the stores that have filled it.
func (b *Buffers) SetSegment(s *verbs.Segment, i, n int) {
	offset := i * b.Stride
	s.Data, s.Address, s.Key = b.Region.Data[offset:offset+n], b.Region.Address+uint64(offset), b.Region.Key
}

// Pool is buffers outside Go's heap, that the device can read and write and no peer can
// name. It takes one call at a time.
//
// All of it is locked memory, of which a user may have only 8 MiB for every
// port and worker together.
type Pool struct {
	Buffers
	registration *Registration
	free         []int32
}

// NewPool makes count buffers of size bytes, each starting on a cache line.
func (d *Device) NewPool(count, size int) (*Pool, error) {
	stride := (size + cacheLine - 1) &^ (cacheLine - 1)
	memory, err := unix.Mmap(-1, 0, count*stride, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, mmap.Limit(fmt.Sprintf("map %d buffers of %d bytes", count, size), err)
	}
	registration, err := d.register(memory, uint64(word.Address(memory)), verbs.LocalWrite)
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(memory))
	}
	p := &Pool{Buffers{registration.whole, count, size, stride}, registration, make([]int32, count)}
	for i := range p.free {
		p.free[i] = int32(count - 1 - i)
	}
	return p, nil
}

// Get takes the free buffer that was used last. An owner that keeps track of
// the numbers itself need not call Get and Put.
func (p *Pool) Get() (i int, ok bool) {
	last := len(p.free) - 1
	if last < 0 {
		return 0, false
	}
	i, p.free = int(p.free[last]), p.free[:last]
	return i, true
}

// Put gives buffer i back.
func (p *Pool) Put(i int) { p.free = append(p.free, int32(i)) }

// Free returns how many buffers Get can give.
func (p *Pool) Free() int { return len(p.free) }

// Close frees the buffers, after the queues that name them. A nil or closed
// pool is left alone.
func (p *Pool) Close() error {
	if p == nil || p.registration == nil {
		return nil
	}
	if err := p.registration.Close(0); err != nil {
		return err
	}
	memory := p.Region.Data
	*p = Pool{}
	return mmap.Limit("unmap buffers", unix.Munmap(memory))
}
