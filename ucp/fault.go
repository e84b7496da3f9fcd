package ucp

import (
	"cmp"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
)

// guard runs f, which reads or writes a caller's buffers, and turns a fault into an
// error. A transport that the fault has left halfway through a call cannot be used again,
// so its lane is closed at once. That is rare, as payloads are touched beforehand.
func (w *Worker) guard(f func()) error {
	err := fault.Catch(f)
	if l := w.calling; l != nil {
		w.calling = nil
		l.endpoint.fail(l.peerFailed(err))
		for r := range l.endpoint.remotes {
			r.closeKeys()
		}
		l.close()
	}
	return err
}

// write copies data into a receive's buffer. After a fault the receive goes on to its
// end without the bytes, as the sender has done nothing wrong.
func (o *op) write(offset int, data []byte) {
	o.err = cmp.Or(o.err, fault.Catch(func() { o.data.write(offset, data) }))
}

// touch faults if a page of v cannot be read.
func (v *vector) touch() {
	fault.Touch(v.single)
	for _, part := range v.parts {
		fault.Touch(part)
	}
}
