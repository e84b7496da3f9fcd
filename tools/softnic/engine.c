// The thread that does a process's work. A sender's thread also does the receiver's part.
#include <signal.h>

#include "internal.h"

static int step(void) {
	if (!adapter || softnic.passive)
		return 0;
	int entries = 0;
	lock();
	EACH(qp, qps) {
		if (qp->is.pid != self || settings.fault == DEAF)
			continue;
		entries += run_sends(qp);
		if (qp->state == IBV_QPS_ERR)
			flush_receives(qp);
		notify_qp(qp);
	}
	EACH(cq, cqs)
		if (cq->is.pid == self)
			notify_cq(cq);
	unlock();
	return entries;
}

struct softnic softnic = {.step = step, .raise_event = raise_event};

// When idle it polls briefly and then sleeps. A yield would cost a whole time slice on a busy machine.
static void *run(void *unused) {
	enum { POLL_NSEC = 10000, IDLE_USEC = 50, MANUAL_USEC = 20000 };
	for (uint64_t worked = 0;;) {
		if (__atomic_load_n(&softnic.manual, __ATOMIC_RELAXED) || softnic.passive)
			usleep(MANUAL_USEC);
		else if (step() || softnic.busy)
			worked = now();
		else if (now() - worked > POLL_NSEC)
			usleep(IDLE_USEC);
	}
	return unused;
}

// The thread takes none of the program's signals.
void start_engine(void) {
	sigset_t all, old;
	pthread_t thread;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	if ((errno = pthread_create(&thread, NULL, run, NULL)))
		fatal("no thread: %m");
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}
