package rc_test

import (
	"cmp"
	"slices"
	"sync"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// spy watches the calls that one side makes on its queues.
type spy struct {
	verbs.Queues
	posts, polls, refills int
	signaled              int

	record   bool
	requests []verbs.SendRequest // while record is set, with all their data in Local[0]
	attr     verbs.QPAttr        // of the last step to RTS

	rewrite func(*verbs.SendRequest) // if not nil, edits what is posted

	postError, pollError error
	receiveError         error
	bellError            error // after all requests were taken
	// If resolve is not nil, each step to RTR waits for its result from there.
	resolve chan error

	// With reuse, a new QP seems to have the number of the one closed last.
	reuse          bool
	closed, newest uint32
	shown          map[uint32]uint32 // by true number
	showing        sync.Mutex        // events read shown too
}

type (
	spyCQ struct {
		verbs.CQ
		*spy
	}
	spySRQ struct {
		verbs.SRQ
		*spy
	}
	spyQP struct {
		verbs.QP
		*spy
	}
)

func (s *spy) CreateCQ(entries int, notify func()) (verbs.CQ, error) {
	cq, err := s.Queues.CreateCQ(entries, notify)
	return spyCQ{cq, s}, err
}

func (s *spy) CreateSRQ(entries int) (verbs.SRQ, error) {
	srq, err := s.Queues.CreateSRQ(entries)
	return spySRQ{srq, s}, err
}

func (s *spy) CreateQP(init verbs.QPInit) (verbs.QP, error) {
	init.SendCQ, init.RecvCQ = init.SendCQ.(spyCQ).CQ, init.RecvCQ.(spyCQ).CQ
	if shared, ok := init.SRQ.(spySRQ); ok {
		init.SRQ = shared.SRQ
	}
	qp, err := s.Queues.CreateQP(init)
	if err == nil {
		if s.newest = qp.Number(); s.reuse {
			s.showing.Lock()
			s.shown[s.newest] = s.closed
			s.showing.Unlock()
		}
	}
	return spyQP{qp, s}, err
}

func (s *spy) show(number uint32) uint32 {
	s.showing.Lock()
	defer s.showing.Unlock()
	return cmp.Or(s.shown[number], number)
}

func (q spyQP) Number() uint32 { return q.show(q.QP.Number()) }

func (q spyQP) Close() error {
	q.closed = q.Number()
	return q.QP.Close()
}

func (q spyCQ) Poll(into []verbs.Completion) (int, error) {
	if q.polls++; q.pollError != nil {
		return 0, q.pollError
	}
	n, err := q.CQ.Poll(into)
	for i, c := range into[:n] {
		into[i].QP = q.show(c.QP)
	}
	return n, err
}

func (q spySRQ) PostRecv(requests []verbs.RecvRequest) (int, error) {
	q.refills++
	return q.SRQ.PostRecv(requests)
}

func (q spyQP) PostRecv(requests []verbs.RecvRequest) (int, error) {
	if q.receiveError != nil {
		return 0, q.receiveError
	}
	return q.QP.PostRecv(requests)
}

func (q spyQP) Modify(attr *verbs.QPAttr, mask verbs.QPMask) error {
	if attr.State == verbs.StateRTR && q.resolve != nil {
		if err := <-q.resolve; err != nil {
			return err
		}
	}
	if attr.State == verbs.StateRTS {
		q.attr = *attr
	}
	return q.QP.Modify(attr, mask)
}

func (q spyQP) PostSend(requests []verbs.SendRequest) (int, error) {
	if q.posts++; q.postError != nil {
		return 0, q.postError
	}
	for i, r := range requests {
		if q.rewrite != nil {
			q.rewrite(&requests[i])
		}
		if r.Flags&verbs.Signaled != 0 {
			q.signaled++
		}
		if q.record {
			r.Local[0].Data = slices.Concat(r.Local[0].Data, r.Local[1].Data)
			q.requests = append(q.requests, r)
		}
	}
	n, err := q.QP.PostSend(requests)
	return n, cmp.Or(err, q.bellError)
}
