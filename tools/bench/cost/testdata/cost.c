// The twin of tools/bench/cost for C UCX, with the same arguments and output.
// Its workers are thread-safe, unless a fifth argument is "single".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <ucp/api/ucp.h>

#include "../../../softnic/softnic.h"

enum { SAMPLE_OPS = 256, WARM_SAMPLES = 32, MIN_SAMPLES = 31, MAX_SAMPLES = 1 << 18, REGION_SIZE = 1 << 20, TAG = 1 };

static struct softnic *nic;
static struct side {
	ucp_context_h context;
	ucp_worker_h worker;
	ucp_mem_h memory;
	char *bytes;
} near, far;
static ucp_ep_h ep;
static ucp_rkey_h key;
static int size, burst;
static void *requests[SAMPLE_OPS], *receives[SAMPLE_OPS];
static uint64_t one = 1, old;
static ucp_request_param_t plain, registered, adding, fetching;

static void fail(const char *what, const char *why) {
	fprintf(stderr, "cost: %s: %s\n", what, why);
	_Exit(1);
}

static void check(const char *what, ucs_status_t status) {
	if (status != UCS_OK)
		fail(what, ucs_status_string(status));
}

#define MUST(call) check(#call, call)

// The stopwatch adds up the time between the adapter's steps, in nanoseconds.
static long spent, since, stretches;
static double overhead; // of timing one stretch

static long now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000l + t.tv_nsec;
}

static void start_watch(void) {
	spent = stretches = 0;
	since = now();
}

static void pause_watch(void) {
	spent += now() - since;
	stretches++;
}

static void step(void) {
	pause_watch();
	nic->step();
	since = now();
}

// find_overhead comes before each sample, as the clock's cost changes with the machine's other load.
static void find_overhead(void) {
	start_watch();
	for (int i = 0; i < SAMPLE_OPS; i++) {
		pause_watch();
		since = now();
	}
	overhead = (double)spent / SAMPLE_OPS;
}

// await progresses the other side and steps the adapter only while the request's own worker is idle.
static void await(const struct side *own, void *request) {
	if (!request)
		return;
	if (UCS_PTR_IS_ERR(request))
		check("an operation", UCS_PTR_STATUS(request));
	ucs_status_t status;
	while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
		if (ucp_worker_progress(own->worker) || nic->busy)
			continue;
		ucp_worker_progress(own == &near ? far.worker : near.worker);
		step();
	}
	check("a request", status);
	ucp_request_free(request);
}

static void finish(void) {
	if (!nic->busy)
		step();
	for (int i = 0; i < burst; i++)
		await(&near, requests[i]);
}

static void flush(void) {
	void *request = ucp_ep_flush_nbx(ep, &plain);
	step();
	await(&near, request);
}

static void start_puts(void) {
	for (int i = 0; i < burst; i++)
		requests[i] = ucp_put_nbx(ep, near.bytes, size, (uint64_t)far.bytes, key, &registered);
}

static void start_adds(const ucp_request_param_t *how) {
	for (int i = 0; i < burst; i++)
		requests[i] = ucp_atomic_op_nbx(ep, UCP_ATOMIC_OP_ADD, &one, 1, (uint64_t)far.bytes, key, how);
}

static void finish_by_flush(void) {
	for (int i = 0; i < burst; i++)
		await(&near, requests[i]);
	flush();
}

static void put(void) {
	start_puts();
	finish();
}

static void post_put(void) {
	start_puts();
	finish_by_flush();
}

static void post_add(void) {
	start_adds(&adding);
	finish_by_flush();
}

static void fetch_add(void) {
	start_adds(&fetching);
	finish();
}

static void get(void) {
	for (int i = 0; i < burst; i++)
		requests[i] = ucp_get_nbx(ep, near.bytes, size, (uint64_t)far.bytes, key, &registered);
	finish();
}

static void tag(void) {
	for (int i = 0; i < burst; i++)
		receives[i] = ucp_tag_recv_nbx(far.worker, far.bytes, size, TAG, UINT64_MAX, &plain);
	for (int i = 0; i < burst; i++)
		requests[i] = ucp_tag_send_nbx(ep, near.bytes, size, TAG, &plain);
	finish();
	for (int i = 0; i < burst; i++)
		await(&far, receives[i]);
}

// C has no batches and no blocking calls.
static const struct test {
	const char *name;
	void (*run)(void);
} tests[] = {
	{"put", put}, {"get", get}, {"batch_put", put}, {"fadd", fetch_add}, {"tag", tag},
	{"post_put", post_put}, {"post_add", post_add}, {"blocking_get", get}, {NULL, NULL},
};

static void open_side(struct side *s, uint64_t features, ucs_thread_mode_t mode) {
	MUST(ucp_init(&(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = features}, NULL, &s->context));
	MUST(ucp_worker_create(s->context, &((ucp_worker_params_t){.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE, .thread_mode = mode}), &s->worker));
	ucp_worker_attr_t worker = {.field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE};
	MUST(ucp_worker_query(s->worker, &worker));
	if (worker.thread_mode != mode)
		fail("this UCX", "it was built without thread safety");
	ucp_mem_map_params_t region = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS, .length = REGION_SIZE, .flags = UCP_MEM_MAP_ALLOCATE,
	};
	MUST(ucp_mem_map(s->context, &region, &s->memory));
	ucp_mem_attr_t memory = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
	MUST(ucp_mem_query(s->memory, &memory));
	s->bytes = memset(memory.address, s == &near, REGION_SIZE);
}

static void connect_sides(ucs_thread_mode_t mode) {
	bool one_sided = strncmp(getenv("UCX_TLS") ?: "", "ud", 2);
	uint64_t features = UCP_FEATURE_TAG | (one_sided ? UCP_FEATURE_RMA | UCP_FEATURE_AMO64 : 0);
	open_side(&near, features, mode);
	open_side(&far, features, mode);
	ucp_ep_params_t peer = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS};
	size_t length;
	MUST(ucp_worker_get_address(far.worker, (ucp_address_t **)&peer.address, &length));
	MUST(ucp_ep_create(near.worker, &peer, &ep));
	flush();
	if (one_sided) {
		void *packed;
		MUST(ucp_rkey_pack(far.context, far.memory, &packed, &length));
		MUST(ucp_ep_rkey_unpack(ep, packed, &key));
	}
	registered = (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_MEMH, .memh = near.memory};
	fetching = adding = (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE, .datatype = ucp_dt_make_contig(sizeof one)};
	fetching.op_attr_mask |= UCP_OP_ATTR_FIELD_REPLY_BUFFER;
	fetching.reply_buffer = &old;
}

static double sample(const struct test *test) {
	find_overhead();
	start_watch();
	for (int done = 0; done < SAMPLE_OPS; done += burst)
		test->run();
	pause_watch();
	return (spent - stretches * overhead) / SAMPLE_OPS;
}

static int compare(const void *a, const void *b) { return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b); }

static void measure(const struct test *test, long length) {
	static double samples[MAX_SAMPLES];
	for (int i = 0; i < WARM_SAMPLES; i++)
		sample(test);
	uint64_t entries = nic->counters.entries;
	int count = 0;
	for (long began = now(); count < MIN_SAMPLES || (now() - began < length && count < MAX_SAMPLES);)
		samples[count++] = sample(test);
	if (nic->counters.entries == entries)
		fail(test->name, "the operations did not go through the adapter");
	qsort(samples, count, sizeof *samples, compare);
	printf("%g %d 0\n", samples[count / 2] / 1000, count * SAMPLE_OPS);
}

int main(int argc, char **argv) {
	const struct test *test = tests;
	while (argc >= 5 && test->name && strcmp(test->name, argv[1]))
		test++;
	if (argc < 5 || !test->name || (size = atoi(argv[2])) < 1 || size > REGION_SIZE || (burst = atoi(argv[3])) < 1 || SAMPLE_OPS % burst)
		fail("usage", "cost TEST SIZE BURST MILLISECONDS [single]");
	if (!(nic = dlsym(RTLD_DEFAULT, "softnic")))
		fail("softnic is not loaded", "run this with scripts/softnic");
	connect_sides(argc > 5 && !strcmp(argv[5], "single") ? UCS_THREAD_MODE_SINGLE : UCS_THREAD_MODE_MULTI);
	nic->busy = strstr(test->name, "blocking_") != NULL;
	nic->manual = !nic->busy;
	measure(test, atol(argv[4]) * 1000000);
	flush();
	if (!strstr(test->name, "add") && memcmp(near.bytes, far.bytes, size))
		fail(test->name, "the bytes did not arrive");
	fflush(stdout);
	_Exit(0);
}
