package rndv

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/msg"
	"github.com/ucxgo/ucxgo/uct"
)

// expose returns where and with which key the peer can read a send's payload, if it can. It
// returns [core.ErrWait] while the payload is being registered.
func (e *endpoint) expose(s *msg.Sending) (address uint64, key []byte, err error) {
	payload := &s.Request.Lease
	// A region's key outlasts the send. That is safe with a peer that confirms its gets, and
	// with one whose endpoint ends if the send is given up. Any other gets a key that does not.
	if s.Region.Lends(uct.RemoteRead) && (e.core.Can(core.ConfirmsGets) || !e.core.Can(core.Recall)) {
		return s.Region.AddressOf(payload.Single()), s.Region.Key(), nil
	}
	if x := payload.Exposure(); x != nil {
		if !x.Ready() {
			return 0, nil, core.ErrWait
		}
		address, key = x.Key()
		return address, key, nil
	}

	var domains []uct.Domain
	for l := range e.core.OpenLanes() {
		if l.Iface.Caps.Transfer.NeedsKey {
			domains = append(domains, l.Iface.Domain)
		}
	}
	if len(domains) == 0 {
		return 0, nil, nil
	}
	s.Request.Offload(&exposing{payload.Expose(domains), s.Queue})
	return 0, nil, core.ErrWait
}

// exposing is the [core.Job] that registers a payload, while its send heads a queue.
type exposing struct {
	exposure *mem.Exposure
	queue    *core.Queue
}

func (j *exposing) Do() { j.exposure.Register() }

func (j *exposing) Done() {
	j.exposure.Registered()
	j.queue.Resume()
}

// revocation is the [core.Job] that revokes a payload's key before its send ends.
type revocation struct {
	exposure *mem.Exposure
	exchange *exchange
}

func (j *revocation) Do() { j.exposure.Close() }

func (j *revocation) Done() { j.exchange.end() }
