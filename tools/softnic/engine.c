// The thread that does a process's work. A sender's thread also does the receiver's part.
#include <sched.h>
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

static void *run(void *unused) {
	enum { SPINS = 200, IDLE_USEC = 50, MANUAL_USEC = 20000 };
	for (int idle = 0;;) {
		if (__atomic_load_n(&softnic.manual, __ATOMIC_RELAXED) || softnic.passive) {
			usleep(MANUAL_USEC);
		} else if (step()) {
			idle = 0;
		} else if (idle < SPINS) {
			idle++;
			sched_yield();
		} else {
			usleep(IDLE_USEC);
		}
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
