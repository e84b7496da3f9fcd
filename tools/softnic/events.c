// Completion channels and asynchronous events. Each is a pipe, so that a program can poll it.
#include <fcntl.h>

#include "internal.h"

enum { COMPLETION = -1 };

struct event {
	uint32_t handle, generation;
	int type; // COMPLETION, or a QP's IBV_EVENT_*
};

// open_events returns a descriptor to read from, or -1.
int open_events(void) {
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return -1;
	if (!file_of(ends[0]))
		fatal("descriptor %d is too high", ends[0]);
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	*file_of(ends[0]) = (struct file){.kind = EVENTS, .event_writer = ends[1]};
	return ends[0];
}

static void post(int writer, struct event event) {
	if (write(writer, &event, sizeof event) < 0)
		fatal("the program does not read its events: %m");
}

static void post_completion(struct cq *cq) {
	cq->events++;
	softnic.counters.events++;
	post(cq->channel, (struct event){cq - adapter->cqs.at, cq->is.generation, COMPLETION});
}

// A CQ is armed while its record counts the events so far, modulo 4. It fires for an entry past the record's index.
void notify_cq(struct cq *cq) {
	enum { ARM_WORD = 1, INDEX_MASK = 0xffffff };
	if (cq->channel < 0)
		return;
	uint32_t arm = doorbell(self, cq->record, ARM_WORD);
	uint32_t ahead = ((arm & MLX5_CQ_DB_REQ_NOT_SOL ? cq->solicited : cq->produced) - arm) & INDEX_MASK;
	if ((arm >> 28) % 4 == cq->events % 4 && ahead > 0 && ahead <= INDEX_MASK / 2)
		post_completion(cq);
}

void notify_qp(struct qp *qp) {
	for (; qp->due_events; qp->due_events &= qp->due_events - 1)
		post(file_of(qp->is.device)->event_writer, (struct event){qp - adapter->qps.at, qp->is.generation, __builtin_ctz(qp->due_events)});
}

void raise_event(void) {
	lock();
	EACH(cq, cqs)
		if (cq->is.pid == self && cq->is.user == softnic.cq)
			post_completion(cq);
	unlock();
}

// Like the kernel, this drops the events of destroyed objects, and counts the others.
ssize_t read_event(int fd, void *into, size_t size) {
	for (struct event event; syscall(SYS_read, fd, &event, sizeof event) > 0;) {
		lock();
		struct object *object = event.type == COMPLETION ? &adapter->cqs.at[event.handle].is : &adapter->qps.at[event.handle].is;
		bool live = object->pid == self && object->generation == event.generation;
		object->events_read += live;
		// A completion's description is the first field of this one.
		struct ib_uverbs_async_event_desc description = {.element = object->user, .event_type = event.type};
		unlock();
		if (live) {
			size = size < sizeof description ? size : sizeof description;
			memcpy(into, &description, size);
			return size;
		}
	}
	return -1;
}
