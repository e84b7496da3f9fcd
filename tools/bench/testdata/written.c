// Preloaded into ucx_perftest, this writes to the buffers that UCX allocates for it, as
// ucxgo perftest and real programs do. A buffer that was never written is the kernel's one
// page of zeros over and over, which stays in the cache and is sent up to twice as fast.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <ucp/api/ucp.h>

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params, ucp_mem_h *memory)
{
	__typeof__(ucp_mem_map) *map = dlsym(RTLD_NEXT, "ucp_mem_map");
	__typeof__(ucp_mem_query) *query = dlsym(RTLD_NEXT, "ucp_mem_query");
	ucp_mem_attr_t made = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS | UCP_MEM_ATTR_FIELD_LENGTH};

	ucs_status_t status = map(context, params, memory);
	if (status != UCS_OK || !(params->field_mask & UCP_MEM_MAP_PARAM_FIELD_FLAGS) || !(params->flags & UCP_MEM_MAP_ALLOCATE))
		return status;
	status = query(*memory, &made);
	if (status == UCS_OK)
		memset(made.address, 0, made.length);
	return status;
}
