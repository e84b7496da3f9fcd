package native

/*
#cgo noescape next_completion_event
#cgo nocallback next_completion_event
#include "library.h"

static int next_completion_event(struct library *l, struct ux_comp_channel *channel, struct ux_cq **cq) {
	void *user;
	return l->ibv_get_cq_event(channel, cq, &user);
}

static uint32_t number_of_qp(uintptr_t qp) { return ((struct ux_qp *)qp)->qp_num; }
*/
import "C"

import "github.com/ucxgo/ucxgo/uct/ib/verbs"

func (d *device) watchEvents(onEvent func(verbs.Event)) error {
	var ready *C.struct_ux_cq
	for fd, next := range map[C.int]func() error{
		d.channel.fd:       func() error { return d.nextCompletionEvent(&ready) },
		d.context.async_fd: func() error { return d.nextAsyncEvent(onEvent) },
	} {
		w, err := watch(int(fd), next)
		if err != nil {
			return err
		}
		d.watchers = append(d.watchers, w)
	}
	return nil
}

func (d *device) nextCompletionEvent(ready **C.struct_ux_cq) error {
	if result, errno := C.next_completion_event(d.calls, d.channel, ready); result != 0 {
		return errnoOf(result, errno)
	}
	// ibv_destroy_cq waits for the acknowledgement, so no notify follows a Close.
	if q, ok := d.cqs.Load(*ready); ok {
		q.(*cq).notify()
	}
	C.call_ibv_ack_cq_events(d.calls, *ready, 1)
	return nil
}

// More events of a QP.
const (
	eventEstablished    verbs.EventType = 4
	eventDrained        verbs.EventType = 5
	eventMigrated       verbs.EventType = 6
	eventMigrationError verbs.EventType = 7
)

// More events of a port.
const (
	eventSMChange   verbs.EventType = 13
	eventReregister verbs.EventType = 17
)

func (d *device) nextAsyncEvent(onEvent func(verbs.Event)) error {
	var raw C.struct_ux_async_event
	if result, errno := C.call_ibv_get_async_event(d.calls, d.context, &raw); result != 0 {
		return errnoOf(result, errno)
	}
	event := verbs.Event{Type: verbs.EventType(raw.event_type)}
	switch event.Type {
	case verbs.EventQPFatal, verbs.EventQPRequest, verbs.EventQPAccess, verbs.EventQPLastReceive,
		eventEstablished, eventDrained, eventMigrated, eventMigrationError:
		event.QP = uint32(C.number_of_qp(raw.element))
	case verbs.EventPortActive, verbs.EventPortError, verbs.EventLIDChange, verbs.EventPKeyChange,
		verbs.EventGIDChange, eventSMChange, eventReregister:
		event.Port = int(int32(raw.element))
	default:
	}
	// Acknowledged first: onEvent may wait for someone who is destroying the
	// event's QP, and that waits for the acknowledgement.
	C.call_ibv_ack_async_event(d.calls, &raw)
	if onEvent != nil {
		onEvent(event)
	}
	return nil
}
