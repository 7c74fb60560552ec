// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * QEMU's x-pci-proxy-dev passes each access to a device over a socket, and the
 * guest's memory as fds. It has no MSI-X without KVM, so interrupts go through
 * a second socket, on which the qtest protocol writes to the APIC's address.
 */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "model.h"

#define MAX_REGIONS 8

enum proxy_command {
	PROXY_MEMORY_MAP,
	PROXY_REPLY,
	PROXY_CONFIG_WRITE,
	PROXY_CONFIG_READ,
	PROXY_BAR_WRITE,
	PROXY_BAR_READ,
	PROXY_IRQFD,
	PROXY_RESET,
};

struct proxy_header {
	int command;
	size_t size;
};

union proxy_body {
	struct {
		uint64_t address[MAX_REGIONS];
		uint64_t size[MAX_REGIONS];
		off_t offset[MAX_REGIONS];
	} map;
	struct {
		uint32_t offset;
		uint32_t value;
		int size;
	} config;
	struct {
		uint64_t address;
		uint64_t value;
		unsigned int size;
	} bar;
};

static struct region {
	uint64_t address;
	uint64_t size;
	char *bytes;
} regions[MAX_REGIONS];

static int proxy, qtest;

static void become_qemu(char **argv, int proxy_fd, int qtest_fd)
{
	char device[64], chardev[64], **all;
	char *extra[] = { "-device", device, "-chardev", chardev,
			  "-object", "qtest,id=msi,chardev=msi-socket,log=none", NULL };
	size_t count = 0;

	snprintf(device, sizeof(device), "x-pci-proxy-dev,id=mlx5,addr=%x,fd=%d", PCI_SLOT_NUMBER,
		 dup(proxy_fd));
	snprintf(chardev, sizeof(chardev), "socket,id=msi-socket,fd=%d", dup(qtest_fd));
	while (argv[count])
		count++;
	all = zalloc(count * sizeof(*argv) + sizeof(extra));
	memcpy(mempcpy(all, argv, count * sizeof(*argv)), extra, sizeof(extra));
	execvp(all[0], all);
	fatal("cannot run %s: %m", all[0]);
}

pid_t qemu_start(char **argv)
{
	int proxies[2], qtests[2];
	pid_t child, qemu = getpid();

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, proxies) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, qtests))
		fatal("cannot make sockets: %m");
	child = fork();
	if (child < 0)
		fatal("cannot fork: %m");
	if (child)
		become_qemu(argv, proxies[1], qtests[1]);

	close(proxies[1]);
	close(qtests[1]);
	proxy = proxies[0];
	qtest = qtests[0];
	/* It ends when QEMU does, and not before. */
	signal(SIGINT, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	return qemu;
}

void *physical_memory(uint64_t address, uint64_t length)
{
	for (struct region *r = regions; r < regions + MAX_REGIONS; r++)
		if (length <= r->size && address - r->address <= r->size - length)
			return r->bytes + (address - r->address);
	fatal("DMA of %" PRIu64 " bytes at %#" PRIx64 " is outside memory", length, address);
}

uint64_t guest_register(uint64_t address)
{
	char line[64];
	uint64_t value;
	size_t length;

	dprintf(qtest, "readq %#" PRIx64 "\n", address);
	/* Answers to interrupts may come first. */
	do {
		for (length = 0; !length || line[length - 1] != '\n'; length++)
			if (length == sizeof(line) - 1 || read(qtest, line + length, 1) != 1)
				fatal("QEMU did not read the register at %#" PRIx64, address);
		line[length] = '\0';
	} while (sscanf(line, "OK %" SCNx64, &value) != 1);
	return value;
}

void guest_interrupt(uint64_t address, uint32_t data)
{
	dprintf(qtest, "writel %#" PRIx64 " %#x\n", address, data);
}

static void map_memory(const union proxy_body *body, const int *fds, int count)
{
	for (int i = 0; i < MAX_REGIONS; i++) {
		struct region *r = &regions[i];

		if (r->size)
			munmap(r->bytes, r->size);
		*r = (struct region){};
		if (i >= count)
			continue;
		r->address = body->map.address[i];
		r->size = body->map.size[i];
		r->bytes = mmap(NULL, r->size, PROT_READ | PROT_WRITE, MAP_SHARED, fds[i],
				body->map.offset[i]);
		if (r->bytes == MAP_FAILED)
			fatal("cannot map the guest's memory: %m");
	}
}

static void reply(uint64_t value)
{
	struct {
		struct proxy_header header;
		uint64_t value;
	} message = { { PROXY_REPLY, sizeof(value) }, value };

	send(proxy, &message, sizeof(message), 0);
}

static void dispatch(const struct function *pci, int command, const union proxy_body *body)
{
	switch (command) {
	case PROXY_CONFIG_READ:
		return reply(pci->config_read(body->config.offset, body->config.size));
	case PROXY_BAR_READ:
		return reply(pci->memory_read(body->bar.address, body->bar.size));
	case PROXY_CONFIG_WRITE:
		pci->config_write(body->config.offset, body->config.size, body->config.value);
		return reply(0);
	case PROXY_BAR_WRITE:
		pci->memory_write(body->bar.address, body->bar.size, body->bar.value);
		return reply(0);
	case PROXY_RESET:
		return reply(0);
	}
}

static bool serve_proxy(const struct function *pci)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(MAX_REGIONS * sizeof(int))];
	} rights;
	struct proxy_header header;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &header, sizeof(header) },
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = sizeof(rights),
	};
	int fds[MAX_REGIONS], count = 0;
	union proxy_body body;

	if (recvmsg(proxy, &message, MSG_WAITALL) != sizeof(header))
		return false;
	if (header.size > sizeof(body))
		fatal("QEMU sent a message of %zu bytes", header.size);
	if (header.size && recv(proxy, &body, header.size, MSG_WAITALL) != (ssize_t)header.size)
		return false;
	if (message.msg_controllen) {
		count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds, CMSG_DATA(&rights.header), count * sizeof(int));
	}

	if (header.command == PROXY_MEMORY_MAP)
		map_memory(&body, fds, count);
	else
		dispatch(pci, header.command, &body);
	while (count)
		close(fds[--count]);
	return true;
}

bool qemu_serve(const struct function *pci, int timeout_ms)
{
	struct pollfd fds[] = { { proxy, POLLIN, 0 }, { qtest, POLLIN, 0 } };
	char answers[4096];

	poll(fds, ARRAY_SIZE(fds), timeout_ms);
	if (fds[1].revents && read(qtest, answers, sizeof(answers)) <= 0)
		return false;
	return !fds[0].revents || serve_proxy(pci);
}
