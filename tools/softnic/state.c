// The adapter's state, in a file that all of its processes map.
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>

#include "internal.h"

struct adapter *adapter;
pid_t self;

static void initialize(void) {
	pthread_mutexattr_t shared;
	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&adapter->lock, &shared);
	adapter->pds.end = adapter->mrs.end = adapter->cqs.end = adapter->srqs.end = adapter->qps.end = 1;
}

void attach(void) {
	const char *path = getenv("SOFTNIC_STATE");
	if (!path)
		fatal("SOFTNIC_STATE is not set; start the program with scripts/softnic");
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || flock(fd, LOCK_EX) || ftruncate(fd, sizeof *adapter))
		fatal("%s: %m", path);
	adapter = mmap(NULL, sizeof *adapter, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (adapter == MAP_FAILED)
		fatal("%s: %m", path);
	if (!adapter->qps.end)
		initialize();
	flock(fd, LOCK_UN);
	close(fd);
	self = getpid();
}

void lock(void) {
	if (pthread_mutex_lock(&adapter->lock) == EOWNERDEAD)
		pthread_mutex_consistent(&adapter->lock);
}

void unlock(void) { pthread_mutex_unlock(&adapter->lock); }

bool alive(pid_t pid) { return pid == self || (pid && kill(pid, 0) == 0); }

// now is in nanoseconds.
uint64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000ull + t.tv_nsec;
}
