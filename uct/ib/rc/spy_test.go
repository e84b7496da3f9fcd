package rc_test

import (
	"slices"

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

	postError, pollError error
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
	init.SendCQ, init.RecvCQ, init.SRQ = init.SendCQ.(spyCQ).CQ, init.RecvCQ.(spyCQ).CQ, init.SRQ.(spySRQ).SRQ
	qp, err := s.Queues.CreateQP(init)
	return spyQP{qp, s}, err
}

func (q spyCQ) Poll(into []verbs.Completion) (int, error) {
	if q.polls++; q.pollError != nil {
		return 0, q.pollError
	}
	return q.CQ.Poll(into)
}

func (q spySRQ) PostRecv(requests []verbs.RecvRequest) (int, error) {
	q.refills++
	return q.SRQ.PostRecv(requests)
}

func (q spyQP) Modify(attr *verbs.QPAttr, mask verbs.QPMask) error {
	if attr.State == verbs.StateRTS {
		q.attr = *attr
	}
	return q.QP.Modify(attr, mask)
}

func (q spyQP) PostSend(requests []verbs.SendRequest) (int, error) {
	if q.posts++; q.postError != nil {
		return 0, q.postError
	}
	for _, r := range requests {
		if r.Flags&verbs.Signaled != 0 {
			q.signaled++
		}
		if q.record {
			r.Local[0].Data = slices.Concat(r.Local[0].Data, r.Local[1].Data)
			q.requests = append(q.requests, r)
		}
	}
	return q.QP.PostSend(requests)
}
