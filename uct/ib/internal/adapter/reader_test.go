package adapter

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// scriptedCQ gives the completions that a test has put in it, and then err.
type scriptedCQ struct {
	verbs.CQ
	waiting []verbs.Completion
	err     error
}

func (*scriptedCQ) Arm() error { return nil }

func (q *scriptedCQ) Poll(into []verbs.Completion) (int, error) {
	n := copy(into, q.waiting)
	q.waiting = q.waiting[n:]
	return n, q.err
}

type scriptedSRQ struct {
	verbs.SRQ
	posted []verbs.RecvRequest
	err    error
}

func (q *scriptedSRQ) PostRecv(requests []verbs.RecvRequest) (int, error) {
	q.posted = append(q.posted, requests...)
	return len(requests), q.err
}

// readerBench is a reader of 2 completions at a time with 4 buffers, and its [Handler].
type readerBench struct {
	*require.Assertions
	Reader
	cq    scriptedCQ
	srq   scriptedSRQ
	heard []string
}

func (r *readerBench) Sent(id uint64, reply []byte) {
	r.Nil(reply)
	r.heard = append(r.heard, fmt.Sprint("sent ", id))
}

func (r *readerBench) Received(qp uint32, message []byte) {
	r.heard = append(r.heard, fmt.Sprintf("%s on %d", message, qp))
}

func (r *readerBench) Failed(c verbs.Completion) {
	r.Equal(verbs.Flushed, c.Status)
	r.heard = append(r.heard, fmt.Sprintf("failed on %d, receive: %t", c.QP, c.ID&ReceiveID != 0))
}

func newReaderBench(t *testing.T) *readerBench {
	r := &readerBench{Assertions: require.New(t)}
	region := verbs.Segment{Data: make([]byte, 4*64), Address: 0x1000, Key: 9}
	var err error
	r.Reader, err = NewReader(PollerOf(&r.cq, 2), &r.srq, &Buffers{Region: region, Count: 4, Size: 50, Stride: 64})
	r.NoError(err)
	return r
}

// receive completes the oldest receive, and returns that.
func (r *readerBench) receive(qp uint32, message string, status verbs.Status) verbs.RecvRequest {
	oldest := r.srq.posted[0]
	r.srq.posted = r.srq.posted[1:]
	length := uint32(copy(oldest.Local.Data, message))
	r.cq.waiting = append(r.cq.waiting, verbs.Completion{ID: oldest.ID, QP: qp, Length: length, Status: status})
	return oldest
}

func (r *readerBench) read() []string {
	r.heard = nil
	n, err := r.Read(r)
	r.NoError(err)
	r.Len(r.heard, n)
	return r.heard
}

func TestReaderPostsEachBufferOnce(t *testing.T) {
	r := newReaderBench(t)
	r.Len(r.srq.posted, 4)
	for n, request := range r.srq.posted {
		r.Equal(verbs.Segment{Data: make([]byte, 50), Address: uint64(0x1000 + 64*n), Key: 9}, request.Local)
	}
	for range 3 {
		var spent []verbs.RecvRequest
		for _, message := range []string{"one", "", "three"} {
			spent = append(spent, r.receive(7, message, verbs.Success))
		}
		spent = append(spent, r.receive(8, "", verbs.Flushed))
		r.Equal([]string{"one on 7", " on 7"}, r.read())
		r.Equal([]string{"three on 7", "failed on 8, receive: true"}, r.read())
		r.Empty(r.srq.posted)
		r.NoError(r.Refill())
		r.NoError(r.Refill())
		r.Equal(spent, r.srq.posted)
	}
}

func TestReaderKeepsWhatArmingFinds(t *testing.T) {
	r := newReaderBench(t)
	r.True(r.Arm())
	r.cq.waiting = []verbs.Completion{{ID: 1}, {ID: 2, QP: 7, Status: verbs.Flushed}, {ID: 3}}
	r.False(r.Arm())
	r.False(r.Arm())
	r.Equal([]string{"sent 1", "failed on 7, receive: false"}, r.read())
	r.Equal([]string{"sent 3"}, r.read())
	r.True(r.Arm())
	r.NoError(r.Refill())
	r.Len(r.srq.posted, 4, "a send frees no receive buffer")
}

func TestReaderReportsBrokenQueues(t *testing.T) {
	r := newReaderBench(t)
	r.receive(7, "last", verbs.Success)
	r.cq.err, r.srq.err = syscall.EIO, syscall.ENOMEM
	_, err := r.Read(r)
	r.ErrorIs(err, syscall.EIO)
	r.Equal([]string{"last on 7"}, r.heard)
	r.False(r.Arm())
	r.ErrorIs(r.Refill(), ucs.ErrLimit)
}
