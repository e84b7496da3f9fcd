/* Describes a run of bytes to libucp as contiguous, as an IOV, or by a generic datatype. */
#include <ucp/api/ucp.h>

#include <string.h>

/* The arguments of a send or receive. */
struct typed {
    void                *buffer;
    size_t              count;
    ucp_request_param_t param;
    ucp_dt_iov_t        iov[3]; /* a generic datatype has all its bytes in the first */
};

static ucp_datatype_t datatype = ucp_dt_make_contig(1);

static void *generic_start_pack(void *context, const void *run, size_t count)
{
    return (void*)run;
}

static void *generic_start_unpack(void *context, void *run, size_t count)
{
    return run;
}

static size_t generic_size(void *state)
{
    return ((ucp_dt_iov_t*)state)->length;
}

static size_t generic_pack(void *state, size_t offset, void *to, size_t room)
{
    ucp_dt_iov_t *run = state;
    size_t length     = run->length - offset < room ? run->length - offset : room;

    if (length != 0) {
        memcpy(to, (char*)run->buffer + offset, length);
    }
    return length;
}

static ucs_status_t generic_unpack(void *state, size_t offset, const void *from, size_t length)
{
    ucp_dt_iov_t *run = state;

    if (offset + length > run->length) {
        return UCS_ERR_MESSAGE_TRUNCATED;
    }
    memcpy((char*)run->buffer + offset, from, length);
    return UCS_OK;
}

static void generic_finish(void *state)
{
}

/* Returns 0 if there is no datatype of that name. */
static int use_datatype(const char *name)
{
    static const ucp_generic_dt_ops_t ops = {
        .start_pack = generic_start_pack, .start_unpack = generic_start_unpack, .packed_size = generic_size,
        .pack = generic_pack, .unpack = generic_unpack, .finish = generic_finish};

    if (strcmp(name, "iov") == 0) {
        datatype = ucp_dt_make_iov();
        return 1;
    }
    return strcmp(name, "generic") == 0 && ucp_dt_create_generic(&ops, NULL, &datatype) == UCS_OK;
}

/* The result is good until the next call. */
static struct typed *typed(const void *data, size_t length, uint32_t flags)
{
    static struct typed t;
    char *bytes  = (char*)data;
    size_t third = length / 3;

    t = (struct typed){bytes, length, {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_FLAGS,
                                       .datatype = datatype, .flags = flags}};
    switch (datatype & UCP_DATATYPE_CLASS_MASK) {
    case UCP_DATATYPE_IOV:
        t.iov[0] = (ucp_dt_iov_t){bytes, third};
        t.iov[1] = (ucp_dt_iov_t){bytes + third, third};
        t.iov[2] = (ucp_dt_iov_t){bytes + 2 * third, length - 2 * third};
        t.buffer = t.iov;
        t.count  = 3;
        break;
    case UCP_DATATYPE_GENERIC:
        t.iov[0] = (ucp_dt_iov_t){bytes, length};
        t.buffer = t.iov;
        t.count  = 1;
    }
    return &t;
}
