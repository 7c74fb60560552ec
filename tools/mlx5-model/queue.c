// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What all queues have in common: a ring and a record in guest memory. */
#include "qp.h"

struct buffer queue_shape(unsigned int log_page_size, unsigned int page_offset, uint64_t length)
{
	unsigned int shift = log_page_size + PAGE_SHIFT;

	return (struct buffer){ NULL, shift, (uint64_t)page_offset << (shift - 6), length };
}

static void queue_release(struct object *object)
{
	free(((struct queue *)object)->buffer.pages);
}

void *queue_create(struct command *cmd, enum kind kind, size_t size, const struct use *uses,
		   struct buffer shape, const void *pages, enum status *status)
{
	struct queue *queue;

	/* A queue that is made through DEVX comes without pages, and ends here. */
	*status = STATUS_BAD_INPUT_LENGTH;
	if (!buffer_load(&shape, cmd, pages))
		return NULL;
	queue = object_create(cmd, kind, size, uses, status);
	if (!queue) {
		free(shape.pages);
		return NULL;
	}
	queue->object.release = queue_release;
	queue->buffer = shape;
	return queue;
}

uint32_t queue_counter(const struct queue *queue, unsigned int word)
{
	uint32_t *counter = guest_memory(queue->record + word * sizeof(*counter), sizeof(*counter));

	return be32toh(__atomic_load_n(counter, __ATOMIC_ACQUIRE));
}
