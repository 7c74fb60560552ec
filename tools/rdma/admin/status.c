// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A census that is quick enough to be taken every few seconds, and what the kernel adds to it. */
#include <string.h>

#include "../pool/error.h"
#include "../pool/pins.h"
#include "abilities.h"

#define SILENCE_MS	500
#define COUNTING_MS	200

struct status {
	struct rdma_share_status pub;
	struct census *census;
};

/* Nobody is expected to serve the others here. */
static bool is_watched(const struct rdma_share_entry *entry)
{
	return entry->name && strcmp(entry->state, "replaced") && strcmp(entry->state, "elsewhere");
}

static int fill(struct status *status)
{
	struct rdma_share_status *pub = &status->pub;
	struct pool_dirs dirs;

	if (pool_dirs_get(&dirs) || census_take(status->census, &dirs, &pub->pools))
		return -1;
	for (struct rdma_share_entry **at = &pub->pools; *at;)
		if (is_watched(*at))
			at = &(*at)->next;
		else
			*at = (*at)->next;

	pub->devices = census_devices(status->census);
	if (pool_pins_count(&pub->registered, &pub->pinned))
		pub->flags = RDMA_SHARE_STATUS_HAS_BYTES;
	return status->census->failed ? pool_no_memory(NULL) : 0;
}

struct rdma_share_status *rdma_share_status(const char *name, uint32_t timeout_ms)
{
	struct census *census = census_new(name);
	struct status *status;

	if (!census)
		return NULL;
	census->silence_ms = timeout_ms ?: SILENCE_MS;
	census->counting_ms = timeout_ms ?: COUNTING_MS;
	status = census_alloc(census, sizeof(*status));
	if (status)
		status->census = census;
	if (!pool_no_memory(status) && !fill(status))
		return &status->pub;
	census_free(census);
	return NULL;
}

void rdma_share_free_status(struct rdma_share_status *status)
{
	if (status)
		census_free(((struct status *)status)->census);
}
