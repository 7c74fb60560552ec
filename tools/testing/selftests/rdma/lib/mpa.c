// SPDX-License-Identifier: GPL-2.0
/* The frames are those of RFC 5044 (MPA), 5041 (DDP) and 5040 (RDMAP). */
#include <endian.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "mpa.h"
#include "util.h"

#define DDP_TAGGED 0x8000
#define DDP_LAST 0x4000
#define VERSIONS 0x0140
#define OPCODE_MASK 0x000f
#define READ_QUEUE 1
#define CRC_SIZE 4

struct handshake {
	char key[16];
	uint8_t flags;
	uint8_t revision;
	uint16_t private_length;
};

/* @length counts from @control to the end of the payload. */
struct header {
	uint16_t length;
	uint16_t control;
};

struct tagged {
	struct header header;
	uint32_t stag;
	uint64_t offset;
	char payload[MPA_MAX_PAYLOAD + CRC_SIZE];
};

struct read_request {
	struct header header;
	uint32_t reserved, queue, sequence, message_offset;
	uint32_t sink_stag;
	uint64_t sink_offset;
	uint32_t size, source_stag;
	uint64_t source_offset;
	char crc[CRC_SIZE];
};

/* With its length field, padding and CRC. */
static size_t frame_size(const struct header *header)
{
	return (sizeof(header->length) + be16toh(header->length) + 3) / 4 * 4 + CRC_SIZE;
}

static int put(struct mpa *m, const void *buf, size_t size)
{
	return send(m->sock, buf, size, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* A NULL @buf discards. */
static int get(struct mpa *m, void *buf, size_t size)
{
	ssize_t len = recv(m->sock, buf, size, MSG_WAITALL | (buf ? 0 : MSG_TRUNC));

	if (len < 0)
		return errno == EAGAIN ? -ETIMEDOUT : -errno;
	return (size_t)len == size ? 0 : -EPIPE;
}

int mpa_dial(struct mpa *m, const struct conn_addr *remote)
{
	struct handshake request = { .revision = 1 };
	struct timeval deadline = { .tv_sec = DEADLINE_MS / 1000 };
	int on = 1;

	memcpy(request.key, "MPA ID Req Frame", sizeof(request.key));
	*m = (struct mpa){ .sock = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0) };
	if (m->sock < 0 ||
	    TRY(setsockopt(m->sock, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on))) ||
	    TRY(setsockopt(m->sock, SOL_SOCKET, SO_RCVTIMEO, &deadline, sizeof(deadline))) ||
	    TRY(connect(m->sock, (const struct sockaddr *)&remote->sin, sizeof(remote->sin))))
		return -errno;
	return TRY(put(m, &request, sizeof(request)));
}

int mpa_ready(struct mpa *m)
{
	struct handshake reply;
	int ret = get(m, &reply, sizeof(reply));

	if (ret)
		return ret;
	/* The flags are for markers, a CRC and rejection. */
	if (memcmp(reply.key, "MPA ID Rep Frame", sizeof(reply.key)) || reply.flags ||
	    reply.private_length)
		return -EPROTO;
	return 0;
}

int mpa_connect(struct mpa *m, struct conn *c)
{
	return TRY(conn_listen(c)) ?:
	       TRY(mpa_dial(m, &c->addr)) ?:
	       TRY(conn_answer(c, NULL)) ?:
	       TRY(mpa_ready(m));
}

int mpa_send(struct mpa *m, const struct mpa_segment *segment)
{
	size_t length = offsetof(struct tagged, payload) - sizeof(uint16_t) + segment->length;
	uint16_t control = DDP_TAGGED | (segment->last ? DDP_LAST : 0) | VERSIONS | segment->opcode;
	struct tagged frame = {
		.header = { htobe16(length), htobe16(control) },
		.stag = htobe32(segment->stag),
		.offset = htobe64(segment->offset),
	};

	if (segment->length > MPA_MAX_PAYLOAD)
		return -EMSGSIZE;
	if (segment->length)
		memcpy(frame.payload, segment->payload, segment->length);
	return put(m, &frame, frame_size(&frame.header));
}

int mpa_recv(struct mpa *m)
{
	struct header header;

	return TRY(get(m, &header, sizeof(header))) ?:
	       TRY(get(m, NULL, frame_size(&header) - sizeof(header))) ?:
	       be16toh(header.control) & OPCODE_MASK;
}

int mpa_read(struct mpa *m, uint32_t stag, uint64_t offset, uint32_t size)
{
	struct read_request frame = {
		.header.length = htobe16(offsetof(struct read_request, crc) - sizeof(uint16_t)),
		.header.control = htobe16(DDP_LAST | VERSIONS | RDMAP_READ),
		.queue = htobe32(READ_QUEUE),
		.sequence = htobe32(++m->reads),
		.size = htobe32(size),
		.source_stag = htobe32(stag),
		.source_offset = htobe64(offset),
	};

	return put(m, &frame, frame_size(&frame.header));
}

/* An empty READ needs no key, and is answered in its turn. */
int mpa_sync(struct mpa *m)
{
	int ret;

	/* If the other end has hung up, what it sent first says more. */
	mpa_read(m, 0, 0, 0);
	ret = mpa_recv(m);
	if (ret == RDMAP_READ_RESPONSE)
		return 0;
	/* siw leaves the TERMINATE out if it has yet to finish with what it sent last. */
	if (ret == RDMAP_TERMINATE || ret == -EPIPE || ret == -ECONNRESET)
		return -ECONNABORTED;
	return ret < 0 ? ret : -EPROTO;
}
