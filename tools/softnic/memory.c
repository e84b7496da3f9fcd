// The adapter's access to the memory of its processes. A copy fails if the process has ended, or has unmapped the range.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "internal.h"

static int open_memory(pid_t pid) {
	char path[32];
	snprintf(path, sizeof path, "/proc/%d/mem", pid);
	return open(path, O_RDWR | O_CLOEXEC);
}

// force copies whatever the pages' protection is, since an adapter ignores changes to it after registration.
static bool force(pid_t reader, uint64_t from, pid_t writer, uint64_t to, size_t n) {
	int in = open_memory(reader), out = open_memory(writer);
	uint8_t page[4096];
	size_t done = 0;
	while (done < n) {
		ssize_t got = pread(in, page, n - done < sizeof page ? n - done : sizeof page, from + done);
		if (got <= 0 || pwrite(out, page, got, to + done) != got)
			break;
		done += got;
	}
	close(in);
	close(out);
	return done == n;
}

// A program that is being timed is spared the system calls, which would disturb its caches.
static bool direct(pid_t pid) { return pid == self && (softnic.manual || softnic.busy); }

bool load(pid_t pid, uint64_t from, void *to, size_t n) {
	if (direct(pid))
		return memmove(to, (void *)from, n);
	return process_vm_readv(pid, &(struct iovec){to, n}, 1, &(struct iovec){(void *)from, n}, 1, 0) == (ssize_t)n ||
	       force(pid, from, self, (uint64_t)to, n);
}

bool store(pid_t pid, uint64_t to, const void *from, size_t n) {
	if (direct(pid))
		return memmove((void *)to, from, n);
	return process_vm_writev(pid, &(struct iovec){(void *)from, n}, 1, &(struct iovec){(void *)to, n}, 1, 0) == (ssize_t)n ||
	       force(self, (uint64_t)from, pid, to, n);
}

bool gather(const struct buffers *from, pid_t pid, uint64_t to) {
	for (int i = 0; i < from->count; to += from->piece[i++].length)
		if (!store(pid, to, (void *)from->piece[i].at, from->piece[i].length))
			return false;
	return true;
}

bool scatter(pid_t pid, uint64_t from, const struct buffers *to) {
	for (int i = 0; i < to->count; from += to->piece[i++].length)
		if (!load(pid, from, (void *)to->piece[i].at, to->piece[i].length))
			return false;
	return true;
}

// doorbell reads a word of a doorbell record.
uint32_t doorbell(pid_t pid, uint64_t record, int word) {
	uint32_t value = 0, *at = (uint32_t *)record + word;
	if (pid == self)
		value = __atomic_load_n(at, __ATOMIC_ACQUIRE);
	else
		load(pid, (uint64_t)at, &value, sizeof value);
	return be32toh(value);
}

// translate returns a range's virtual address, or 0 if the key does not grant it to the user's domain.
uint64_t translate(const struct object *user, uint32_t key, uint64_t iova, uint64_t n, uint32_t access) {
	const struct mr *mr = &adapter->mrs.at[(key >> 8) % MAX_OBJECTS];
	uint64_t offset = iova - mr->iova;
	bool granted = mr->is.pid == user->pid && mr->is.pd == user->pd && mr->key == key && (mr->access & access) == access;
	return granted && offset <= mr->length && n <= mr->length - offset ? mr->start + offset : 0;
}

// pin faults a range in as the driver does, and returns an error number. It cannot keep the pages from being unmapped.
int pin(uint64_t start, uint64_t length, bool write) {
	int advice = write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	uint64_t first = start & -(uint64_t)getpagesize(), n = start + length - first;
	if (syscall(SYS_madvise, first, 0, advice)) // before Linux 5.14
		return msync((void *)first, n, MS_ASYNC) ? EFAULT : 0;
	return syscall(SYS_madvise, first, n, advice) ? EFAULT : 0;
}
