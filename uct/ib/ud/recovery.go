package ud

import (
	"bytes"

	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
)

// Undelivered implements [recovery.Retainer]. The peer acknowledges only what its handler has.
func (e *endpoint) Undelivered() (messages []recovery.Message) {
	if e.state == ended {
		return e.iface.salvaged[e]
	}
	for p := e.head; p != nil; p = p.next {
		if p.flags&flagMessage != 0 {
			messages = append(messages, recovery.Message{ID: uint8(p.flags >> messageIDShift), Data: bytes.Clone(p.body)})
		}
	}
	return messages
}

// salvage keeps those messages until Close, as a failure frees their packets.
func (e *endpoint) salvage() {
	if _, wanted := e.handler.(recovery.Handler); wanted {
		e.iface.salvaged[e] = e.Undelivered()
	}
}
