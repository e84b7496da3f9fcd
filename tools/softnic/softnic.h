// softnic is a software ConnectX and its kernel driver, as a library that is
// preloaded under the real libibverbs and libmlx5. scripts/softnic starts a
// program on it, and docs/testing.md says what it checks.
//
// This header is what such a program can find with dlsym.
#ifndef SOFTNIC_H
#define SOFTNIC_H

#include <stdint.h>

// What the adapter has done for this process.
struct softnic_counters {
	uint64_t entries, blocks, inlined; // of send queues
	uint64_t completions, scattered;   // scattered ones carry their data
	uint64_t not_ready, dropped;       // RC and UD sends that found no receive
	uint64_t events, ring_bytes;       // the pages that a kernel would have pinned for QPs, CQs and SRQs
};

struct softnic {
	// The program may set these.
	uint32_t manual;  // only its calls of step do work
	uint32_t busy;    // the adapter's thread never sleeps
	uint32_t passive; // no work is done, and all open devices number their queues alike
	uint32_t no_write_combining;
	uint32_t no_devx, no_sl_mask; // firmware refuses all commands, or lacks adaptive_sls
	uint16_t adaptive_sls;        // of port 1

	// The newest queues. cq and qp are libibverbs' own pointers.
	uint64_t cq, qp;
	uint32_t qp_flags, qp_index; // MLX5_QP_FLAG_*, and the user index of its completions

	struct softnic_counters counters;

	// step does this process's outstanding work, and returns how many entries that was.
	int (*step)(void);
	// raise_event reports a completion on the newest CQ, whether it is armed or not.
	void (*raise_event)(void);
};

extern struct softnic softnic __attribute__((visibility("default")));

#endif
