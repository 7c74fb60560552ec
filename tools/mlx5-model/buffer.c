// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Guest memory that is in pieces: the pages of a queue, and the bytes of a message. */
#include "model.h"

bool buffer_load(struct buffer *buffer, const struct command *cmd, const void *list)
{
	uint64_t count = howmany(buffer->offset + buffer->length, BIT_ULL(buffer->page_shift));
	const uint64_t *pages = list;

	if ((char *)(pages + count) > (char *)cmd->in + cmd->in_length)
		return false;
	buffer->pages = zalloc(count * sizeof(*pages));
	for (uint64_t i = 0; i < count; i++)
		buffer->pages[i] = be64toh(pages[i]) & -BIT_ULL(PAGE_SHIFT);
	return true;
}

void *buffer_at(const struct buffer *buffer, uint64_t offset, uint64_t length)
{
	offset += buffer->offset;
	return guest_memory(buffer->pages[offset >> buffer->page_shift] +
			    offset % BIT_ULL(buffer->page_shift), length);
}

void span_add(struct span *span, void *bytes, uint64_t length)
{
	if (span->count == span->room) {
		span->room = span->room * 2 + 8;
		span->parts = reallocarray(span->parts, span->room, sizeof(*span->parts));
		if (!span->parts)
			fatal("cannot hold a message: %m");
	}
	span->parts[span->count++] = (struct iovec){ bytes, length };
	span->length += length;
}

void span_free(struct span *span)
{
	free(span->parts);
}

void span_copy(const struct span *to, const struct span *from)
{
	const struct iovec *next = to->parts;
	struct iovec target = {};

	for (size_t i = 0; i < from->count; i++) {
		struct iovec source = from->parts[i];

		while (source.iov_len) {
			size_t length;

			while (!target.iov_len)
				target = *next++;
			length = MIN(source.iov_len, target.iov_len);
			memmove(target.iov_base, source.iov_base, length);
			source =
				(struct iovec){ source.iov_base + length, source.iov_len - length };
			target =
				(struct iovec){ target.iov_base + length, target.iov_len - length };
		}
	}
}
