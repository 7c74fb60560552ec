// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "roce.h"
#include "util.h"

/* Of the namespace, the device and both links. */
#define NAME "rdmatest-wire"
#define NEAR "198.19.0.1"
#define FAR "198.19.0.2"
#define ROCE_PORT 4791
#define FAR_QPN 0x11
#define ACK_REQUEST 0x80000000
#define PSN_MASK 0xffffff
#define PAD_SHIFT 4
#define ICRC_SIZE 4

struct bth {
	uint8_t opcode;
	uint8_t flags;
	uint16_t pkey;
	uint32_t qpn;
	uint32_t psn;
};

struct packet {
	struct bth bth;
	char rest[ROCE_MTU + 64];
};

int roce_dev_create(struct dev *dev)
{
	int ret = TRY(RUN("ip", "netns", "add", NAME));

	if (ret)
		return ret;
	*dev = (struct dev){ .driver_id = RDMA_DRIVER_RXE, .link = NAME };
	ret = TRY(RUN("ip", "link", "add", NAME, "up", "type", "veth",
		      "peer", "name", NAME, "netns", NAME)) ?:
	      TRY(RUN("ip", "-n", NAME, "link", "set", NAME, "up")) ?:
	      TRY(RUN("ip", "-n", NAME, "address", "add", FAR "/24", "dev", NAME)) ?:
	      TRY(RUN("ip", "address", "add", NEAR "/24", "dev", NAME)) ?:
	      TRY(dev_replug(dev));
	if (ret)
		RUN("ip", "netns", "del", NAME);
	return ret;
}

int roce_dev_put(struct dev *dev)
{
	return TRY(dev_put(dev)) ?: TRY(RUN("ip", "netns", "del", NAME));
}

static struct sockaddr_in address(const char *ip)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons(ROCE_PORT),
		.sin_addr = { inet_addr(ip) },
	};
}

static int far_socket(void)
{
	int near = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	int far = open("/var/run/netns/" NAME, O_RDONLY | O_CLOEXEC);
	int sock = -1;

	if (!TRY(setns(far, CLONE_NEWNET))) {
		sock = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
		if (TRY(setns(near, CLONE_NEWNET)))
			sock = -1;
	}
	if (sock < 0)
		sock = -errno;
	close(near);
	close(far);
	return sock;
}

int roce_connect(struct roce *r, struct conn *c)
{
	struct conn_addr far = { .qpn = FAR_QPN, .sin = address(FAR) };
	int dont_fragment = IP_PMTUDISC_DO;

	*r = (struct roce){ far_socket(), c->addr.qpn };
	if (r->sock < 0)
		return r->sock;
	/* The ICRC covers the IP id, which is then 0 unless the socket is connected. */
	if (TRY(setsockopt(r->sock, IPPROTO_IP, IP_MTU_DISCOVER, &dont_fragment, sizeof(int))) ||
	    TRY(bind(r->sock, (struct sockaddr *)&far.sin, sizeof(far.sin))))
		return -errno;
	inet_pton(AF_INET6, "::ffff:" FAR, &far.gid);
	return TRY(conn_answer(c, &far));
}

static uint32_t crc32(uint32_t crc, const void *buf, size_t size)
{
	for (const uint8_t *byte = buf; size--; byte++) {
		crc ^= *byte;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return crc;
}

/* It counts each field that can change on the way as all ones. */
static uint32_t icrc(const struct packet *packet, size_t size)
{
	uint16_t udp_length = sizeof(struct udphdr) + size + ICRC_SIZE;
	const uint64_t lrh = UINT64_MAX;
	struct {
		struct iphdr ip;
		struct udphdr udp;
		struct bth bth;
	} masked = {
		.ip = {
			.version = 4,
			.ihl = sizeof(struct iphdr) / 4,
			.tos = 0xff,
			.tot_len = htons(sizeof(struct iphdr) + udp_length),
			.frag_off = htons(IP_DF),
			.ttl = 0xff,
			.protocol = IPPROTO_UDP,
			.check = 0xffff,
			.saddr = inet_addr(FAR),
			.daddr = inet_addr(NEAR),
		},
		.udp = {
			.source = htons(ROCE_PORT),
			.dest = htons(ROCE_PORT),
			.len = htons(udp_length),
			.check = 0xffff,
		},
		.bth = packet->bth,
	};
	uint32_t crc;

	masked.bth.qpn |= htobe32(0xff000000);
	crc = crc32(UINT32_MAX, &lrh, sizeof(lrh));
	crc = crc32(crc, &masked, sizeof(masked));
	return htole32(~crc32(crc, packet->rest, size - sizeof(packet->bth)));
}

static char *put32(char *at, uint32_t value)
{
	value = htobe32(value);
	return mempcpy(at, &value, sizeof(value));
}

static char *put64(char *at, uint64_t value)
{
	return put32(put32(at, value >> 32), value);
}

int roce_send(struct roce *r, const struct roce_request *request)
{
	enum roce_opcode opcode = request->opcode;
	struct sockaddr_in near = address(NEAR);
	uint8_t pad = -request->size % 4;
	struct packet packet = {
		.bth = { opcode, pad << PAD_SHIFT, 0xffff, htobe32(r->qpn),
			 htobe32(ACK_REQUEST | request->psn) },
	};
	char *at = packet.rest;
	uint32_t crc;
	size_t size;

	if (request->size > ROCE_MTU)
		return -EMSGSIZE;
	if (opcode != ROCE_WRITE_MIDDLE && opcode != ROCE_WRITE_LAST) {
		at = put64(at, request->addr);
		at = put32(at, request->rkey);
		if (opcode == ROCE_FETCH_ADD)
			at = put64(put64(at, request->add), 0);
		else
			at = put32(at, request->length);
	}
	if (request->size)
		at = (char *)mempcpy(at, request->payload, request->size) + pad;
	size = at - (char *)&packet;
	crc = icrc(&packet, size);
	memcpy(at, &crc, ICRC_SIZE);
	if (sendto(r->sock, &packet, size + ICRC_SIZE, 0, (void *)&near, sizeof(near)) < 0)
		return -errno;
	return 0;
}

int roce_recv(struct roce *r, struct roce_response *response)
{
	int ret = wait_readable(r->sock);
	struct packet packet;
	ssize_t size, aeth;

	if (ret)
		return ret;
	size = recv(r->sock, &packet, sizeof(packet), 0);
	if (size < 0)
		return -errno;
	aeth = packet.bth.opcode == ROCE_READ_RESPONSE_MIDDLE ? 0 : 4;
	size -= sizeof(packet.bth) + aeth + (packet.bth.flags >> PAD_SHIFT & 3) + ICRC_SIZE;
	if (size < 0 || size > ROCE_MTU)
		return -EPROTO;
	*response = (struct roce_response){
		.opcode = packet.bth.opcode,
		.psn = be32toh(packet.bth.psn) & PSN_MASK,
		.syndrome = aeth ? packet.rest[0] : 0,
		.size = size,
	};
	memcpy(response->payload, packet.rest + aeth, size);
	return 0;
}
