package nixl

import (
	"context"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// An inbox takes no more from its worker while this much is arriving.
const (
	maxArrivals      = 256
	maxArrivingBytes = 64 << 20
)

// inbox takes the payloads of notifications from a worker, which holds and bounds those that
// nobody has asked for. A long one has begun before all of it has come. Its read outlasts the
// call that has started it, so that no deadline loses it and no stalled sender holds up others.
type inbox struct {
	worker *ucp.Worker
	log    *warnings

	// turn holds a token while a caller uses the rest.
	turn     chan struct{}
	posted   *ucp.Future[ucp.Message]
	arrivals []arrival
	bytes    int
}

type arrival struct {
	from    *ucp.Endpoint
	payload []byte
	read    ucp.Request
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
		i := in.complete()
		if i < 0 {
			if err := in.wait(ctx); err != nil {
				return nil, err
			}
			continue
		}
		a := in.arrivals[i]
		in.arrivals, in.bytes = slices.Delete(in.arrivals, i, i+1), in.bytes-len(a.payload)
		err := a.read.Wait(context.WithoutCancel(ctx))
		if err == nil {
			return a.payload, nil
		}
		in.drop(err)
	}
	return nil, ctx.Err()
}

// heads returns the index of each sender's oldest arrival.
func (in *inbox) heads() (indexes []int) {
	seen := map[*ucp.Endpoint]bool{}
	for i, a := range in.arrivals {
		if !seen[a.from] {
			seen[a.from], indexes = true, append(indexes, i)
		}
	}
	return indexes
}

// complete returns the index of an arrival that is next and has been read, or -1.
func (in *inbox) complete() int {
	for _, i := range in.heads() {
		if in.arrivals[i].read.Ready() {
			return i
		}
	}
	return -1
}

// wait returns when a message has begun, or an arrival has been read.
func (in *inbox) wait(ctx context.Context) error {
	if in.posted == nil && len(in.arrivals) == 0 { // the usual case, in which the caller itself polls
		return in.begin(in.worker.RecvAnyActive(ctx, nil, nil))
	}
	if in.posted == nil && len(in.arrivals) < maxArrivals && in.bytes < maxArrivingBytes {
		future, err := in.worker.StartRecvAnyActive(nil, nil)
		if err != nil {
			return err
		}
		in.posted = &future
	}
	var pending []interface{ Done() <-chan struct{} }
	for _, i := range in.heads() {
		pending = append(pending, in.arrivals[i].read)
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

// begin takes the result of a receive, and starts to read the payload.
func (in *inbox) begin(m ucp.Message, err error) error {
	switch {
	case err != nil:
		return err
	case m.Tag != notificationID:
		err = fmt.Errorf("%w: an active message with id %d; NIXL before 0.6 is not supported", ucs.ErrUnsupported, m.Tag)
	case m.Length > maxNotification:
		err = checkLength(m.Length)
	default:
		a := arrival{from: m.From, payload: make([]byte, m.Length)}
		if a.read, err = m.StartRead(a.payload); err == nil {
			in.arrivals, in.bytes = append(in.arrivals, a), in.bytes+m.Length
			return nil
		}
	}
	in.drop(err)
	return m.Close()
}
