// What the library's files share. The calls that enter from the program or from the
// engine's thread take the lock, and the rest run under it.
#ifndef SOFTNIC_INTERNAL_H
#define SOFTNIC_INTERNAL_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <infiniband/mlx5dv.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "softnic.h"

enum {
	MAX_OBJECTS = 1 << 13, // of each kind; no handle is 0
	MAX_PORTS = 2,
	MAX_RING = 1 << 15,
	MAX_MESSAGE = 1 << 30,
	MAX_READS = 16,
	MTU = 4096,
	BLOCK = MLX5_SEND_WQE_BB,
	SEGMENT = 16,
	MAX_ENTRY = 1024,
	FIRST_QP = 0xa1b200, // so that all three bytes of a number matter
};

// An operation ends in DONE or in an MLX5_CQE_SYNDROME_*, or is tried again.
enum { AGAIN = -1, DONE };

// Every object starts with this.
struct object {
	pid_t pid; // 0 while the slot is free
	int device; // the descriptor that made it
	uint32_t generation, pd;
	uint32_t events_read;
	uint64_t user; // libibverbs' pointer
};

struct mr {
	struct object is;
	uint32_t key, access;
	uint64_t start, length, iova;
};

struct cq {
	struct object is;
	int channel; // where its events are written, or -1
	bool may_overrun;
	uint32_t count, entry_size;
	uint32_t produced, solicited, events; // solicited is what produced was after the last such entry
	uint64_t ring, record;
};

struct srq {
	struct object is;
	uint32_t count, stride;
	uint16_t head, taken;
	uint64_t ring, record;
};

// A destination. RoCE goes by the GID, and InfiniBand by the LID.
struct path {
	uint16_t lid;
	bool global;
	union ibv_gid gid;
};

struct qp {
	struct object is;
	uint32_t number, user_index, type, flags;
	uint32_t send_cq, recv_cq, srq;
	uint32_t send_count, recv_count, recv_shift;
	uint64_t send_ring, recv_ring, record;

	// Set by ibv_modify_qp.
	uint32_t state, port, access, qkey, peer, send_psn, recv_psn;
	uint32_t timeout, retries, rnr_timer, rnr_retries;
	struct path path;

	uint16_t next_send, next_recv;
	uint32_t rnr_tries;
	uint64_t give_up, not_before; // times, or 0
	uint32_t due_events;          // a bit for each IBV_EVENT_* that its process has yet to be told
};

#define TABLE(type) struct { uint32_t end; type at[MAX_OBJECTS]; }

// The adapter, which all processes map. Slots from a table's end on were never used.
struct adapter {
	pthread_mutex_t lock;
	TABLE(struct object) pds;
	TABLE(struct mr) mrs;
	TABLE(struct cq) cqs;
	TABLE(struct srq) srqs;
	TABLE(struct qp) qps;
};

#define EACH(item, table) \
	for (typeof(&adapter->table.at[0]) item = adapter->table.at + 1; item < adapter->table.at + adapter->table.end; item++)

// A descriptor of this process.
struct file {
	enum { OTHER, DEVICE, EVENTS } kind;
	int event_writer;  // a device's is for its asynchronous events
	uint32_t cqs, qps; // how many a device has made
};

// The local bytes of a work entry, in this process.
struct buffers {
	int count;
	uint64_t length;
	struct { uint64_t at, length; } piece[MAX_ENTRY / SEGMENT];
};

// settings.c
extern struct settings {
	int ports;
	bool roce[1 + MAX_PORTS];
	long uars; // how many more pages this process may have
	enum { NO_FAULT, ATOMIC_ORDER, DEAF, SHORT_READ } fault;
} settings;
__attribute__((noreturn, format(printf, 1, 2))) void fatal(const char *format, ...);

// state.c
extern struct adapter *adapter;
extern pid_t self;
void attach(void);
void lock(void);
void unlock(void);
bool alive(pid_t pid);
uint64_t now(void);

// memory.c
bool load(pid_t pid, uint64_t from, void *to, size_t n);
bool store(pid_t pid, uint64_t to, const void *from, size_t n);
bool gather(const struct buffers *from, pid_t pid, uint64_t to);
bool scatter(pid_t pid, uint64_t from, const struct buffers *to);
uint32_t doorbell(pid_t pid, uint64_t record, int word);
uint64_t translate(const struct object *user, uint32_t key, uint64_t iova, uint64_t n, uint32_t access);
int pin(uint64_t start, uint64_t length, bool write);

// ports.c
union ibv_gid gid_of(uint32_t port);
bool reaches(uint32_t from, const struct path *path, uint32_t to);
void query_device(struct ib_uverbs_query_device_resp *reply);
int query_port(uint32_t port, struct ib_uverbs_query_port_resp *reply);

// completion.c
void complete_send(struct qp *qp, uint8_t opcode, int result, uint32_t length, const void *reply);
void complete_receive(struct qp *qp, uint16_t counter, struct mlx5_cqe64 *entry, const void *data, bool solicited);
void fail_receive(struct qp *qp, uint16_t counter, int syndrome);

// events.c
int open_events(void);
void notify_cq(struct cq *cq);
void notify_qp(struct qp *qp);
void raise_event(void);
ssize_t read_event(int fd, void *into, size_t size);

// receive.c
int deliver(const struct qp *from, const struct path *path, struct qp *to, const struct buffers *data, bool solicited);
void flush_receives(struct qp *qp);

// operations.c
struct outcome {
	uint32_t length;
	bool in_completion; // the reply is here, and not in the buffers
	uint8_t reply[64];
};
int execute(struct qp *qp, const uint8_t *entry, int segments, struct outcome *out);

// send.c
int run_sends(struct qp *qp);

// engine.c
void start_engine(void);

// qp.c
void break_qp(struct qp *qp);
int modify_qp(struct qp *qp, const struct ib_uverbs_modify_qp *request);

// objects.c
int command(int device, uint32_t which, const void *request, void *reply);
void release_objects(int device);

// ioctl.c
int method(struct ib_uverbs_ioctl_hdr *header);

// files.c
struct file *file_of(int fd);

#endif
