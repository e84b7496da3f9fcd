package ucp

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// receive handles a message of an endpoint whose wireup has ended.
func (e *Endpoint) receive(id uint8, data []byte) {
	var ok bool
	switch id {
	case wire.IDTag:
		e.worker.heat(e)
		ok = e.receiveTag(data)
	case wire.IDTagFirst, wire.IDTagSync, wire.IDTagSyncFirst, wire.IDActive, wire.IDActiveFirst, wire.IDActiveReply:
		e.worker.heat(e)
		ok = e.receiveEager(id, data)
	case wire.IDTagMore, wire.IDActiveMore:
		ok = e.receivePart(id, data)
	case wire.IDOffer:
		ok = e.receiveOffer(data)
	case wire.IDFetch:
		ok = e.receiveFetch(data)
	case wire.IDData:
		ok = e.receiveData(data)
	case wire.IDTaken, wire.IDGiven:
		ok = e.receiveReceipt(id, data)
	case wire.IDStream:
		ok = e.receiveStream(data)
	case wire.IDPut:
		ok = e.servePut(data)
	case wire.IDGet:
		ok = e.serveGet(data)
	case wire.IDAtomic:
		ok = e.serveAtomic(data)
	case wire.IDCompletion:
		m, valid := wire.ParseCompletion(data)
		ok = valid && m.Endpoint == e.id && e.answerPut(nil)
	case wire.IDGetReply:
		ok = e.answerGet(data)
	case wire.IDAtomicReply:
		ok = e.answerAtomic(data)
	case wire.IDControl:
		ok = !e.foreign && e.receiveControl(data)
	case wire.IDWireup:
		ok = e.foreign && e.receiveLateWireup(data)
	}
	if !ok {
		e.violation(fmt.Sprintf("a bad message of type %d", id))
	} else if e.foreign && e.overrun() {
		e.violation("far more unmatched data than " + unexpectedKey.Name() + " allows")
	}
}

func (e *Endpoint) receiveControl(data []byte) bool {
	m, ok := wire.ParseControl(data)
	switch m.Kind {
	case wire.Probe:
		e.messages.signal(wire.Alive)
	case wire.Refuse, wire.Unsupported:
		return ok && e.answerRefusal(&m)
	case wire.Goodbye:
		if e.lingering() {
			e.err = errGoodbye // which explains the failure
		}
		e.fail(errGoodbye)
	case wire.Credit, wire.StreamCredit:
		return ok && e.receiveCredit(&m)
	case wire.Withdraw, wire.Recall:
		e.receiveWithdraw(&m)
	case wire.StreamEnd:
		e.receiveStreamEnd()
	default:
	}
	return ok
}
