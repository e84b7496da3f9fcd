package ibmock

import (
	"encoding/binary"
	"time"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	mask24       = 1<<24 - 1 // of PSNs and QP numbers
	retryForever = 7         // as an RNR retry count
	quickTimeout = 2 * time.Millisecond
)

// requester is the progress of an RC QP's oldest request. One packet is in flight
// at a time, and attr.SendPSN is its number.
type requester struct {
	sent       int  // bytes
	unanswered bool // the peer has applied the packet, but its reply was lost
	retries    uint8
	rnrRetries uint8
	retryAt    time.Time
}

// responder is the state of the receiving side. attr.RecvPSN is what it expects.
type responder struct {
	receiving bool
	receive   receive
	received  int
	fetched   [8]byte // the last atomic's result, for a repeated request
}

func (q *queuePair) repeats(peer *queuePair) bool {
	return q.unanswered && peer.attr.RecvPSN == (q.attr.SendPSN+1)&mask24
}

// sendReliable makes one exchange for w, and reports whether to go on at once.
func (q *queuePair) sendReliable(w *work) bool {
	local, ok := q.localBuffers(w)
	if status := q.checkLocal(w, ok); status != verbs.Success {
		q.failSend(status)
		return false
	}
	f, n := q.fabric, min(w.remote.length-q.sent, q.attr.PathMTU.Bytes())
	last := q.sent+n == w.remote.length
	request := frame{path: &q.path, destQP: q.attr.DestQP, op: w.op}
	if !fetches(w.op) {
		request.payload = f.scratch[:n]
		if !local.gather(request.payload, q.sent) {
			q.failSend(verbs.LocalProtectionError)
			return false
		}
	}
	peer, dropped := q.transmit(&request)
	if peer == nil {
		return q.retry(dropped)
	}
	data, status := peer.respond(q, w, request.payload, n)
	switch status {
	case verbs.Success:
	case verbs.RNRRetryExceeded:
		q.awaitReceive(peer)
		return false
	default:
		q.failSend(status)
		peer.enterError()
		return false
	}
	q.unanswered = true
	// The responder sees a duplicate, or a packet that was overtaken and sent again.
	if q.chance(f.faults.Duplicate) || q.chance(f.faults.Reorder) {
		q.transmit(&request)
	}
	if last || fetches(w.op) {
		reply := frame{path: &peer.path, destQP: q.number, op: w.op, reply: true, payload: data}
		if back, dropped := peer.transmit(&reply); back == nil {
			return q.retry(dropped)
		}
	}
	if w.reply != nil {
		copy(w.reply, data)
	} else if fetches(w.op) && !local.scatter(q.sent, data) {
		q.failSend(verbs.LocalProtectionError)
		return false
	}
	q.attr.SendPSN = (q.attr.SendPSN + 1) & mask24
	q.requester = requester{sent: q.sent + n}
	if last {
		q.sent = 0
		q.queues.finishSend(verbs.Success)
	}
	return true
}

func (q *queuePair) checkLocal(w *work, translated bool) verbs.Status {
	switch {
	case !translated:
		return verbs.LocalProtectionError
	case w.remote.length > int(q.port.attr.MaxMessage), isAtomic(w.op) && w.remote.length != 8:
		return verbs.LocalLengthError
	case fetches(w.op) && q.attr.ReadsOut == 0:
		return verbs.LocalOperationError
	}
	return verbs.Success
}

// retry handles a missing reply. Random loss costs no retry, so that no seed
// breaks a connection.
func (q *queuePair) retry(dropped string) bool {
	if dropped == droppedByChance {
		return true
	}
	if q.attr.Timeout == 0 {
		q.fabric.stall(q, time.Time{})
		return false
	}
	wait := 4096 * time.Nanosecond << q.attr.Timeout
	// A peer that is still connecting gets its full time, however slow the machine.
	if !q.fabric.options.RealTimeouts && dropped != droppedEarly {
		wait = min(wait, quickTimeout)
	}
	q.backOff(&q.retries, q.attr.Retries+1, wait, verbs.RetryExceeded)
	return false
}

func (q *queuePair) awaitReceive(peer *queuePair) {
	if q.attr.RNRRetries == retryForever {
		q.retries, q.retryAt = 0, time.Time{}
		var until time.Time
		if peer.rings {
			until = time.Now().Add(recordInterval)
		}
		q.fabric.stall(q, until)
		return
	}
	q.backOff(&q.rnrRetries, q.attr.RNRRetries, rnrDelay(peer.attr.RNRTimer), verbs.RNRRetryExceeded)
}

// backOff fails the request once it has sat out the given number of waits.
func (q *queuePair) backOff(done *uint8, waits uint8, wait time.Duration, status verbs.Status) {
	now := time.Now()
	switch {
	case now.Before(q.retryAt) && q.retryAt.Sub(now) <= wait: // woken early
	case *done >= waits:
		q.failSend(status)
		return
	default:
		*done++
		q.retryAt = now.Add(wait)
	}
	q.fabric.stall(q, q.retryAt)
}

// rnrDelay decodes the RNR timer: 10 µs, then 20, 30, 40, 60, 80, 120 and so on.
func rnrDelay(code uint8) time.Duration {
	switch code {
	case 0:
		code = 32
	case 1:
		return 10 * time.Microsecond
	}
	return time.Duration(2+code%2) * 10 * time.Microsecond << (code/2 - 1)
}

// respond applies the n bytes of w that from is at. It returns the reply's data,
// and the status for the requester, where RNRRetryExceeded means "not now".
func (q *queuePair) respond(from *queuePair, w *work, payload []byte, n int) (data []byte, status verbs.Status) {
	repeated := from.repeats(q)
	switch {
	case repeated && isAtomic(w.op):
		return q.fetched[:], verbs.Success
	case repeated && w.op != verbs.OpRead:
		return nil, verbs.Success
	// Every packet but the last is exactly one MTU long.
	case q.attr.PathMTU != from.attr.PathMTU && w.remote.length > min(q.attr.PathMTU, from.attr.PathMTU).Bytes():
		status = q.reject(verbs.RemoteInvalidRequest)
	case w.op == verbs.OpSend:
		status = q.respondToSend(from, payload, from.sent+n == w.remote.length)
	default:
		data, status = q.respondToAccess(w, payload, from.sent, n)
	}
	if status == verbs.Success && !repeated {
		q.attr.RecvPSN = (q.attr.RecvPSN + 1) & mask24
	}
	return data, status
}

func (q *queuePair) respondToSend(from *queuePair, payload []byte, last bool) verbs.Status {
	if !q.receiving && !q.startReceive() {
		return verbs.RNRRetryExceeded
	}
	space, status := q.receiveSpace(len(payload))
	if status == verbs.LocalLengthError {
		return verbs.RemoteInvalidRequest
	} else if status != verbs.Success {
		return verbs.RemoteOperationError
	}
	if !q.place(space, payload, last && from.sent == 0) {
		return verbs.RemoteOperationError
	}
	if last {
		q.finishReceive(verbs.Completion{Length: uint32(q.received), SourceQP: from.number, SourceLID: from.port.attr.LID})
	}
	return verbs.Success
}

func (q *queuePair) respondToAccess(w *work, payload []byte, offset, n int) ([]byte, verbs.Status) {
	need := verbs.RemoteAtomic
	switch w.op {
	case verbs.OpWrite:
		need = verbs.RemoteWrite
	case verbs.OpRead:
		need = verbs.RemoteRead
	default:
	}
	if fetches(w.op) && q.attr.ReadsIn == 0 ||
		isAtomic(w.op) && (w.remote.address%8 != 0 || !enabled(q.device.adapter.desc.Atomics)) {
		return nil, q.reject(verbs.RemoteInvalidRequest)
	}
	target, ok := q.device.translate(w.remote, need)
	var data []byte
	switch {
	case !ok || q.attr.Access&need == 0:
		ok = false
	case w.op == verbs.OpWrite:
		ok = dma(target[offset:][:n], payload)
	case w.op == verbs.OpRead:
		data = q.fabric.scratch[:n]
		ok = dma(data, target[offset:][:n])
	default:
		var old uint64
		old, ok = q.device.adapter.startAtomic(target, w)
		data = binary.NativeEndian.AppendUint64(q.fetched[:0], old)
	}
	if !ok {
		return nil, q.reject(verbs.RemoteAccessError)
	}
	return data, verbs.Success
}

// reject tells the responder's owner why its QP is about to break.
func (q *queuePair) reject(status verbs.Status) verbs.Status {
	event := verbs.Event{Type: verbs.EventQPRequest, QP: q.number}
	if status == verbs.RemoteAccessError {
		event.Type = verbs.EventQPAccess
	}
	q.device.raise(event)
	return status
}
