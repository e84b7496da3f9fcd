package rc

import (
	"errors"
	"slices"
	"sync"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// qpFaults describes the events that leave a QP in the error state, maybe with no completion.
var qpFaults = map[verbs.EventType]string{
	verbs.EventQPFatal:   "the device has reported a fatal error of the QP",
	verbs.EventQPRequest: "the device has refused an invalid request of the peer",
	verbs.EventQPAccess:  "the device has refused a key, range or right that the peer used",
}

// faults is the device's reports of broken queues, on their way to Progress.
type faults struct {
	mu     sync.Mutex
	events []verbs.Event
}

func (f *faults) add(e verbs.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, e)
}

func (f *faults) take() (events []verbs.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	events, f.events = f.events, nil
	return events
}

// forget drops what was said of a QP number's earlier owner.
func (f *faults) forget(qp uint32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = slices.DeleteFunc(f.events, func(e verbs.Event) bool { return qpFaults[e.Type] != "" && e.QP == qp })
}

// onEvent runs on the device's goroutine.
func (i *iface) onEvent(e verbs.Event) {
	switch {
	case e.Type == verbs.EventCQError, e.Type == verbs.EventSRQError, qpFaults[e.Type] != "":
		i.faults.add(e)
		i.signal(signalFault)
	case e.Type == verbs.EventQPLastReceive:
		i.lastReceives.arrived(e.QP)
	case e.Port == i.view.Port.Number, e.Type == verbs.EventDeviceFatal:
		i.signal(signalPort)
	}
}

// checkFaults takes any shared queue of the device for its own: an event does
// not say which it is, and a broken one may just stay silent.
func (i *iface) checkFaults() {
	for _, event := range i.faults.take() {
		switch e := i.endpoints.find(event.QP); {
		case event.Type == verbs.EventCQError:
			i.breakDown(errors.New("the device has reported a broken completion queue"))
		case event.Type == verbs.EventSRQError:
			i.breakDown(errors.New("the device has reported a broken shared receive queue"))
		case e != nil:
			e.doom(cause.Also(errors.New(qpFaults[event.Type]), recovery.ErrReset))
		}
	}
}
