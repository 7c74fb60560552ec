// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* user_ucx FILE: have UCX register a shared mapping of it, and hold that until stdin ends. */
#include <fcntl.h>
#include <sys/mman.h>
#include <ucp/api/ucp.h>

#include "tap.h"

int main(int argc, char **argv)
{
	ucp_params_t params = {
		.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_RMA
	};
	int fd = open(argv[argc - 1], O_RDWR);
	ucp_mem_map_params_t memory = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
		.length = lseek(fd, 0, SEEK_END),
	};
	ucp_context_h context;
	ucp_mem_h handle;

	memory.address = mmap(NULL, memory.length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(ucp_init(&params, NULL, &context) == UCS_OK);
	CHECK(ucp_mem_map(context, &memory, &handle) == UCS_OK);
	dprintf(STDOUT_FILENO, "registered\n");
	getchar();
	CHECK(ucp_mem_unmap(context, handle) == UCS_OK);
	ucp_cleanup(context);
	return 0;
}
