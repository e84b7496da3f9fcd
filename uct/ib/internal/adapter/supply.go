package adapter

import "github.com/ucxgo/ucxgo/uct/ib/verbs"

// Supply keeps a receive queue supplied with buffers. A receive's ID has [ReceiveID], the
// supply's tag from bit 32 on, and the buffer's number below that.
type Supply struct {
	queue   verbs.Receiver
	buffers *Buffers
	firstID uint64
	spent   []verbs.RecvRequest
}

// NewSupply returns a supply whose buffers are all yet to be posted. tag has 31 bits.
func NewSupply(queue verbs.Receiver, buffers *Buffers, tag uint32) Supply {
	s := Supply{queue, buffers, ReceiveID | uint64(tag)<<32, make([]verbs.RecvRequest, 0, buffers.Count)}
	for buffer := range buffers.Count {
		s.Recycle(buffer)
	}
	return s
}

// Recycle takes back the buffer of a receive that has completed. It is good until Refill.
func (s *Supply) Recycle(buffer int) {
	s.spent = s.spent[:len(s.spent)+1]
	request := &s.spent[len(s.spent)-1]
	request.ID = s.firstID | uint64(buffer)
	s.buffers.SetSegment(&request.Local, buffer, s.buffers.Size)
}

// Spent returns how many buffers wait for Refill.
func (s *Supply) Spent() int { return len(s.spent) }

// Refill posts them.
func (s *Supply) Refill() error {
	_, err := s.queue.PostRecv(s.spent)
	s.spent = s.spent[:0]
	return Limit("post receive buffers", err)
}
