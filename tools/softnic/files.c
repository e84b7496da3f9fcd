// The C library's functions that libibverbs reaches the kernel through.
#include <fcntl.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <linux/netlink.h>

#include "internal.h"

#define EXPORT __attribute__((visibility("default")))

enum { MAX_FILES = 1 << 16 };
static struct file files[MAX_FILES];

// file_of returns NULL for a descriptor out of range.
struct file *file_of(int fd) { return fd >= 0 && fd < MAX_FILES ? &files[fd] : NULL; }

static bool is(int fd, unsigned kind) { return file_of(fd) && files[fd].kind == kind; }

static int fail(int error) {
	errno = error;
	return -1;
}

// The device is /dev/zero, whose mappings serve as UAR pages. A wrapper of mmap would lose to C UCX's hooks.
static const char *redirect(const char *path) { return strcmp(path, "/dev/infiniband/uverbs0") ? path : "/dev/zero"; }

EXPORT int stat(const char *path, struct stat *out) { return fstatat(AT_FDCWD, redirect(path), out, 0); }

// Programs built before glibc 2.33 call this for stat.
EXPORT int __xstat(int version __attribute__((unused)), const char *path, struct stat *out) { return stat(path, out); }

EXPORT int access(const char *path, int mode) { return syscall(SYS_faccessat, AT_FDCWD, redirect(path), mode); }

// Without RDMA netlink, libibverbs looks for devices in sysfs.
EXPORT int socket(int domain, int type, int protocol) {
	return domain == AF_NETLINK && protocol == NETLINK_RDMA ? fail(EPROTONOSUPPORT) : syscall(SYS_socket, domain, type, protocol);
}

static void start(void) {
	attach();
	start_engine();
}

EXPORT int open(const char *path, int flags, ...) {
	static pthread_once_t started = PTHREAD_ONCE_INIT;
	va_list rest;
	va_start(rest, flags);
	int mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, int) : 0;
	va_end(rest);
	int fd = openat(AT_FDCWD, redirect(path), flags, mode);
	if (fd < 0 || redirect(path) == path)
		return fd;
	if (!file_of(fd))
		fatal("descriptor %d is too high", fd);
	pthread_once(&started, start);
	files[fd] = (struct file){.kind = DEVICE};
	return fd;
}

EXPORT int __open_2(const char *path, int flags) { return open(path, flags); }

EXPORT int close(int fd) {
	if (is(fd, DEVICE)) {
		lock();
		release_objects(fd);
		unlock();
	} else if (is(fd, EVENTS)) {
		syscall(SYS_close, files[fd].event_writer);
	}
	if (file_of(fd))
		files[fd].kind = OTHER;
	return syscall(SYS_close, fd);
}

EXPORT ssize_t read(int fd, void *into, size_t size) { return is(fd, EVENTS) ? read_event(fd, into, size) : syscall(SYS_read, fd, into, size); }

EXPORT ssize_t write(int fd, const void *bytes, size_t size) {
	if (!is(fd, DEVICE))
		return syscall(SYS_write, fd, bytes, size);
	const struct ib_uverbs_cmd_hdr *header = bytes;
	const struct ib_uverbs_ex_cmd_hdr *more = (const void *)(header + 1);
	bool extended = header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED;
	// In both forms the reply's address follows the header.
	size_t reply_size = extended ? 8 * (header->out_words + more->provider_out_words) : 4 * header->out_words;
	void *reply = reply_size ? memset((void *)more->response, 0, reply_size) : NULL;
	lock();
	int error = command(fd, header->command, extended ? more + 1 : more, reply);
	unlock();
	return error ? fail(error) : (ssize_t)size;
}

EXPORT int ioctl(int fd, unsigned long request, void *argument) {
	if (!is(fd, DEVICE))
		return syscall(SYS_ioctl, fd, request, argument);
	if (request != RDMA_VERBS_IOCTL)
		return fail(ENOTTY);
	lock();
	int error = method(argument);
	unlock();
	return error ? fail(error) : 0;
}
