// What the tests and the fake kernel tell each other.
#include <stdint.h>

struct fake_kernel {
	// The newest objects, as libibverbs' own pointers.
	uint64_t cq, qp;
	uint32_t qp_flags; // MLX5_QP_FLAG_*
	int event_fd;      // writing a CQ's pointer here is an event of the newest CQ's channel
	uint32_t events;   // how many were written, for the next CQ to be destroyed

	uint32_t no_blueflame; // for devices opened from now on
	uint32_t no_devx, no_sl_mask;
};
