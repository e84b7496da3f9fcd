/*
 * An agent named "c" that uses libucp as NIXL's UCX backend does: endpoints by worker address in
 * the error mode PEER, a put or get for each descriptor and then a flush, and notifications as
 * eager active messages with id 0 and no reply flag. It takes no rendezvous.
 *
 *   nixl_peer DIR
 *
 * It writes its metadata, with one region of 4 MiB, to DIR/passive.addr, and loads that of an
 * agent "go" from DIR/active.addr. Then it obeys the first byte of each notification:
 *
 *   E, or none  send the notification back
 *   R LIST      read the descriptors into the region, end to end from its start, and notify "R"
 *   W LIST      write them from there, and notify "W"
 *   F           forget the peer, load it again, and notify "F"
 *   Q           print PASS, and exit once there is a DIR/done.addr
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ucp/api/ucp.h>

enum { REGION_SIZE = 4 << 20, MAX_REGIONS = 16 };

static const char MARK[] = "nixlSerDes|";

typedef struct { char *data; size_t length; } bytes;
typedef struct { uint64_t address, length, device; } desc;
typedef struct note { struct note *next; bytes record; } note;

static ucp_worker_h worker;
static ucp_ep_h     ep;
static char         *region;
static note         *notes, **last_note = &notes;
static struct { desc range; ucp_rkey_h key; } remote[MAX_REGIONS];
static size_t       remotes;

static void require(int condition, const char *what)
{
    if (!condition) {
        printf("FAIL: %s\n", what);
        exit(1);
    }
}

static void finish(ucs_status_ptr_t request, const char *what)
{
    ucs_status_t status = UCS_PTR_STATUS(request);
    if (UCS_PTR_IS_PTR(request)) {
        while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
            ucp_worker_progress(worker);
        }
        ucp_request_free(request);
    }
    require(status == UCS_OK, what);
}

static void idle(void)
{
    if (ucp_worker_progress(worker) == 0) {
        usleep(200);
    }
}

static void append(bytes *b, const void *data, size_t length)
{
    b->data = realloc(b->data, b->length + length + 1);
    memcpy(b->data + b->length, data, length);
    b->length += length;
}

static void add(bytes *record, const char *tag, const void *value, uint64_t length)
{
    if (record->length == 0) {
        append(record, MARK, strlen(MARK));
    }
    append(record, tag, strlen(tag));
    append(record, &length, 8);
    append(record, value, length);
    append(record, "|", 1);
}

static void add_text(bytes *record, const char *tag, const char *text) { add(record, tag, text, strlen(text)); }

static bytes take(bytes *b, size_t length)
{
    require(length <= b->length, "a record is too short");
    bytes front = {b->data, length};
    b->data   += length;
    b->length -= length;
    return front;
}

static int is(bytes b, const char *text) { return b.length == strlen(text) && !memcmp(b.data, text, b.length); }

static void skip(bytes *b, const char *text) { require(is(take(b, strlen(text)), text), text); }

static uint64_t number(bytes b)
{
    uint64_t n;
    require(b.length == 8, "a number's size");
    memcpy(&n, b.data, 8);
    return n;
}

static bytes field(bytes *record, const char *tag)
{
    skip(record, tag);
    bytes value = take(record, number(take(record, 8)));
    skip(record, "|");
    return value;
}

static desc take_desc(bytes *b)
{
    desc d;
    memcpy(&d, take(b, sizeof(d)).data, sizeof(d));
    return d;
}

/* Returns the number of descriptors. */
static uint64_t list_head(bytes *record, const char *form)
{
    require(is(field(record, "nixlDList"), form) && field(record, "t").length == 4, "a list's head");
    return number(field(record, "n"));
}

static void publish(ucp_context_h context)
{
    ucp_mem_map_params_t map = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = region = calloc(REGION_SIZE, 1), .length = REGION_SIZE};
    ucp_mem_h     memory;
    ucp_address_t *address;
    void          *key;
    size_t        address_length, key_length;
    require(ucp_mem_map(context, &map, &memory) == UCS_OK && ucp_rkey_pack(context, memory, &key, &key_length) == UCS_OK &&
            ucp_worker_get_address(worker, &address, &address_length) == UCS_OK, "register");

    uint64_t one  = 1;
    uint32_t dram = 0;
    bytes    m = {0}, listing = {0};
    append(&listing, &(desc){(uintptr_t)region, REGION_SIZE, 0}, sizeof(desc));
    append(&listing, key, key_length);
    add_text(&m, "Agent", "c");
    add(&m, "Conns", &one, 8);
    add_text(&m, "t", "UCX");
    add(&m, "c", address, address_length);
    add_text(&m, "", "MemSection");
    add(&m, "nixlSecElms", &one, 8);
    add_text(&m, "bknd", "UCX");
    add_text(&m, "nixlDList", "nixlSDList");
    add(&m, "t", &dram, 4);
    add(&m, "n", &one, 8);
    add(&m, "", listing.data, listing.length);

    FILE *file = fopen("passive.tmp", "w");
    require(file && fwrite(m.data, m.length, 1, file) == 1 && !fclose(file) && !rename("passive.tmp", "passive.addr"), "publish");
}

static void on_error(void *arg, ucp_ep_h failed, ucs_status_t status) { printf("endpoint: %s\n", ucs_status_string(status)); }

static void load(bytes m)
{
    skip(&m, MARK);
    require(is(field(&m, "Agent"), "go") && number(field(&m, "Conns")) == 1 && is(field(&m, "t"), "UCX"), "the agent");
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLER | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
        .address = (ucp_address_t *)field(&m, "c").data, .err_mode = UCP_ERR_HANDLING_MODE_PEER, .err_handler.cb = on_error};
    require(ucp_ep_create(worker, &params, &ep) == UCS_OK && is(field(&m, ""), "MemSection"), "connect");
    for (uint64_t sections = number(field(&m, "nixlSecElms")); sections > 0; sections--) {
        int      known = is(field(&m, "bknd"), "UCX");
        uint64_t n     = list_head(&m, "nixlSDList");
        require(n > 0, "an empty section");
        for (; n > 0; n--) {
            bytes listing = field(&m, "");
            if (known) {
                require(remotes < MAX_REGIONS, "too many regions");
                remote[remotes].range = take_desc(&listing);
                require(ucp_ep_rkey_unpack(ep, listing.data, &remote[remotes++].key) == UCS_OK, "unpack");
            }
        }
    }
}

static void forget(void)
{
    while (remotes > 0) {
        ucp_rkey_destroy(remote[--remotes].key);
    }
    finish(ucp_ep_close_nbx(ep, &(ucp_request_param_t){0}), "close");
}

static void notify(bytes message)
{
    bytes record = {0};
    add_text(&record, "name", "c");
    add(&record, "msg", message.data, message.length);
    ucp_request_param_t eager = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_AM_SEND_FLAG_EAGER};
    finish(ucp_am_send_nbx(ep, 0, NULL, 0, record.data, record.length, &eager), "notify");
    free(record.data);
}

static ucs_status_t on_note(void *arg, const void *header, size_t header_length, void *data, size_t length,
                            const ucp_am_recv_param_t *param)
{
    require(!(param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) && header_length == 0, "a rendezvous or a header");
    note *n = calloc(1, sizeof(*n));
    append(&n->record, data, length);
    *last_note = n;
    last_note  = &n->next;
    return UCS_OK;
}

static ucp_rkey_h key_of(desc d)
{
    for (size_t i = 0;; i++) {
        require(i < remotes, "a descriptor lies in no region");
        desc r = remote[i].range;
        if (d.address >= r.address && d.address + d.length <= r.address + r.length && d.device == r.device) {
            return remote[i].key;
        }
    }
}

static void transfer(int read, bytes list)
{
    const ucp_request_param_t plain = {0};
    skip(&list, MARK);
    uint64_t n     = list_head(&list, "nixlBDList");
    bytes    descs = field(&list, ""), room = {region, REGION_SIZE};
    for (; n > 0; n--) {
        desc d     = take_desc(&descs);
        char *here = take(&room, d.length).data;
        finish(read ? ucp_get_nbx(ep, here, d.length, d.address, key_of(d), &plain)
                    : ucp_put_nbx(ep, here, d.length, d.address, key_of(d), &plain), "transfer");
    }
    finish(ucp_ep_flush_nbx(ep, &plain), "flush");
}

static ucp_context_h open_ucx(void)
{
    ucp_params_t features = {
        .field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_RMA | UCP_FEATURE_AM | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64};
    ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB, .cb = on_note};
    ucp_context_h context;
    setenv("UCX_RNDV_THRESH", "inf", 0);
    setenv("UCX_MAX_RMA_RAILS", "2", 0);
    require(ucp_init(&features, NULL, &context) == UCS_OK && ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker) == UCS_OK &&
            ucp_worker_set_am_recv_handler(worker, &handler) == UCS_OK, "open");
    return context;
}

int main(int argc, char **argv)
{
    static char text[1 << 16];
    FILE        *file;
    alarm(120); /* should the test itself be killed */
    setlinebuf(stdout);
    require(argc == 2 && !chdir(argv[1]), "usage: nixl_peer DIR");
    publish(open_ucx());
    while (!(file = fopen("active.addr", "r"))) {
        idle();
    }
    bytes metadata = {text, fread(text, 1, sizeof(text), file)};
    load(metadata);

    for (note **next = &notes;; next = &(*next)->next) {
        while (!*next) {
            idle();
        }
        bytes record = (*next)->record;
        skip(&record, MARK);
        require(is(field(&record, "name"), "go"), "the sender");
        bytes message = field(&record, "msg"), rest = message;
        char  order   = message.length ? *take(&rest, 1).data : 'E';
        if (order == 'Q') {
            puts("PASS");
            while (access("done.addr", F_OK)) {
                idle();
            }
            return 0;
        } else if (order == 'F') {
            forget();
            load(metadata);
        } else if (order != 'E') {
            transfer(order == 'R', rest);
        }
        notify(order == 'E' ? message : (bytes){&order, 1});
    }
}
