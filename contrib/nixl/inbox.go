package nixl

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

const (
	// An inbox takes no more from its worker while it has messages of so many senders.
	maxSenders = 1024
	// It starts no read of more than shortNotification while it has maxReading bytes of such reads.
	shortNotification = 64 << 10
	maxReading        = 64 << 20
)

// inbox takes the payloads of notifications from a worker, which holds and bounds those that
// nobody has read. A long one has begun before all of it has come. Its read outlasts the
// call that has started it, so that no deadline loses it. Only each sender's oldest is read,
// so that one which stalls takes little room from the others.
type inbox struct {
	worker *ucp.Worker
	log    *warnings

	// turn holds a token while a caller uses the rest.
	turn    chan struct{}
	posted  *ucp.Future[ucp.Message]
	senders []*sender
	reading int // bytes of the long payloads that are being read
}

// sender has the messages of one endpoint that have matched and have not been handed over.
type sender struct {
	messages []ucp.Message // never empty
	// These are for the first of them. payload is nil until its read has started.
	payload []byte
	read    ucp.Request
}

// longBytes is what a payload counts towards maxReading.
func longBytes(length int) int {
	if length <= shortNotification {
		return 0
	}
	return length
}

func newInbox(worker *ucp.Worker, log *warnings) *inbox {
	return &inbox{worker: worker, log: log, turn: make(chan struct{}, 1)}
}

func (in *inbox) drop(why error) { in.log.warn("dropped a notification", why) }

func (in *inbox) next(ctx context.Context) ([]byte, error) {
	select {
	case in.turn <- struct{}{}:
		defer func() { <-in.turn }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		in.startReads()
		i := slices.IndexFunc(in.senders, func(s *sender) bool { return s.payload != nil && s.read.Ready() })
		if i < 0 {
			if err := in.wait(ctx); err != nil {
				return nil, err
			}
			continue
		}
		payload, read := in.senders[i].payload, in.senders[i].read
		in.pop(i)
		err := read.Wait(context.WithoutCancel(ctx))
		if err == nil {
			return payload, nil
		}
		in.drop(err)
	}
	return nil, ctx.Err()
}

// startReads starts to read each sender's oldest message, where there is room.
func (in *inbox) startReads() {
	for i := 0; i < len(in.senders); {
		s := in.senders[i]
		m := s.messages[0]
		if s.payload != nil || longBytes(m.Length) > 0 && in.reading >= maxReading {
			i++
			continue
		}
		s.payload, in.reading = make([]byte, m.Length), in.reading+longBytes(m.Length)
		var err error
		if s.read, err = m.StartRead(s.payload); err != nil {
			in.drop(errors.Join(err, m.Close()))
			in.pop(i)
		}
	}
}

// pop removes the oldest message of a sender, and the sender with its last.
func (in *inbox) pop(i int) {
	s := in.senders[i]
	in.reading -= longBytes(len(s.payload))
	s.messages[0] = ucp.Message{}
	*s = sender{messages: s.messages[1:]}
	if len(s.messages) == 0 {
		in.senders = slices.Delete(in.senders, i, i+1)
	}
}

// wait returns when a message has begun, or a read has ended.
func (in *inbox) wait(ctx context.Context) error {
	if in.posted == nil && len(in.senders) == 0 { // the usual case, in which the caller itself polls
		return in.begin(in.worker.RecvAnyActive(ctx, nil, nil))
	}
	if in.posted == nil && len(in.senders) < maxSenders {
		future, err := in.worker.StartRecvAnyActive(nil, nil)
		if err != nil {
			return err
		}
		in.posted = &future
	}
	var pending []interface{ Done() <-chan struct{} }
	for _, s := range in.senders {
		if s.payload != nil {
			pending = append(pending, s.read)
		}
	}
	reads := len(pending)
	if in.posted != nil {
		pending = append(pending, in.posted)
	}
	if i, err := ucp.WaitAny(ctx, pending...); err != nil || i < reads {
		return err
	}
	future := in.posted
	in.posted = nil
	return in.begin(future.Wait(context.WithoutCancel(ctx)))
}

// begin takes the result of a receive, and queues the message behind those of its sender.
func (in *inbox) begin(m ucp.Message, err error) error {
	switch {
	case err != nil:
		return err
	case m.Tag != notificationID:
		err = fmt.Errorf("%w: an active message with id %d; NIXL before 0.6 is not supported", ucs.ErrUnsupported, m.Tag)
	case m.Length > maxNotification:
		err = checkLength(m.Length)
	case m.Length == 0: // the worker no longer counts it, so nothing would bound a queue of these
		_, err = parseNotification(nil)
	default:
		i := slices.IndexFunc(in.senders, func(s *sender) bool { return s.messages[0].From == m.From })
		if i < 0 {
			i, in.senders = len(in.senders), append(in.senders, &sender{})
		}
		in.senders[i].messages = append(in.senders[i].messages, m)
		return nil
	}
	in.drop(err)
	return m.Close()
}
