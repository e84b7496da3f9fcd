package rc

import "github.com/ucxgo/ucxgo/uct"

// serial numbers an endpoint's send requests, and wraps around. A wide request takes two
// numbers, for the room that it takes in the ring, and has the second.
type serial uint32

func (s serial) after(other serial) bool { return int32(s-other) > 0 }

// request is what is kept of a send request, until its own or a later completion. One that
// has neither a buffer nor anybody waiting for it is not kept.
type request struct {
	serial serial
	buffer buffer
	done   uct.Completion
	// A get's reply goes to into if it is staged, or arrives in its completion.
	into   []byte
	atomic *uct.Atomic
	// A message has so many bytes in its buffer, and then the caller's payload if it is zero-copy.
	framed  int32
	payload []byte
}

// requests is a queue that grows to what an endpoint needs.
type requests struct {
	ring       []request // a power of two
	head, tail uint32
}

func (q *requests) empty() bool { return q.head == q.tail }

func (q *requests) at(n uint32) *request { return &q.ring[int(n)&(len(q.ring)-1)] }

func (q *requests) full() bool { return int(q.tail-q.head) == len(q.ring) }

// push returns a new last request, which has no buffer and no reply. The queue is not full.
func (q *requests) push(s serial, done uct.Completion) *request {
	r := q.at(q.tail)
	r.serial, r.done = s, done
	q.tail++
	return r
}

func (q *requests) grow() {
	old := *q
	q.ring = make([]request, max(2*len(old.ring), 4))
	for n := q.head; n != q.tail; n++ {
		*q.at(n) = *old.at(n)
	}
}
