package ud_test

import (
	"cmp"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// spy stands between an interface and its device. It counts calls, and can spoil
// the sends to one QP, so that the device itself reports an error.
type spy struct {
	verbs.Queues
	posts, polls int
	spoil        uint32
	sourceQP     uint32 // if not 0, where all packets seem to come from
	pollErr      error
	bellErr      error // after all requests were taken
	// If resolve is set, each new address handle waits for its result from there.
	resolve atomic.Pointer[neighbour]
}

// neighbour is a look-up of a MAC address.
type neighbour struct {
	calls      atomic.Int32
	missedOnce bool // only the first call waits
	answered   chan struct{}
	err        error
}

type spyCQ struct {
	verbs.CQ
	*spy
}

type spyQP struct {
	verbs.QP
	*spy
}

func (s *spy) CreateCQ(entries int, notify func()) (verbs.CQ, error) {
	cq, err := s.Queues.CreateCQ(entries, notify)
	return spyCQ{cq, s}, err
}

func (s *spy) CreateQP(attr verbs.QPInit) (verbs.QP, error) {
	attr.SendCQ, attr.RecvCQ = attr.SendCQ.(spyCQ).CQ, attr.RecvCQ.(spyCQ).CQ
	qp, err := s.Queues.CreateQP(attr)
	return spyQP{qp, s}, err
}

func (s *spy) CreateAH(attr verbs.AHAttr) (verbs.AH, error) {
	if n := s.resolve.Load(); n != nil && (n.calls.Add(1) == 1 || !n.missedOnce) {
		if <-n.answered; n.err != nil {
			return nil, n.err
		}
	}
	return s.Queues.CreateAH(attr)
}

func (c spyCQ) Poll(into []verbs.Completion) (int, error) {
	if c.polls++; c.pollErr != nil {
		return 0, c.pollErr
	}
	n, err := c.CQ.Poll(into)
	for i := range n {
		into[i].SourceQP = cmp.Or(c.sourceQP, into[i].SourceQP)
	}
	return n, err
}

func (q spyQP) PostSend(requests []verbs.SendRequest) (int, error) {
	q.posts++
	for n := range requests {
		if r := &requests[n]; r.DestQP == q.spoil {
			r.Flags &^= verbs.Inline
			r.Local[0].Key = ^r.Local[0].Key
		}
	}
	n, err := q.QP.PostSend(requests)
	return n, cmp.Or(err, q.bellErr)
}
