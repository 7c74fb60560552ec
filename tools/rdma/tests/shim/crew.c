// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <time.h>

#include "crew.h"
#include "lib/mem.h"
#include "lib/usage.h"
#include "lib/util.h"

static void tell(int sock)
{
	CHECK(!msg_send(sock, "", 1, -1));
}

static void await(int sock)
{
	char byte;

	CHECK(!msg_recv(sock, &byte, 1, NULL));
}

static int work(int sock, void *arg)
{
	const struct task *t = arg;
	struct ibv_pd *pd = new_pd(t->on ?: device);
	size_t chunk = t->chunk ?: t->length;
	struct ibv_mr *mr = NULL;
	char byte;

	CHECK(!t->no_memlock || !drop_privileges(4101, 0));
	tell(sock);
	await(sock);
	for (size_t done = 0; done < t->length; done += chunk) {
		mr = ibv_reg_mr(pd, t->addr + done, chunk, t->access);
		CHECK(mr);
	}
	for (tell(sock); !msg_recv(sock, &byte, 1, NULL); tell(sock))
		check_bytes(mr, (uintptr_t)mr->addr, t->access);
	return 0;
}

void crew_start(struct task *tasks, int count)
{
	for (int i = 0; i < count; i++)
		CHECK(!proc_start(&tasks[i].proc, work, &tasks[i]));
	crew_wait(tasks, count);
	for (int i = 0; i < count; i++)
		tell(tasks[i].proc.sock);
}

void crew_wait(struct task *tasks, int count)
{
	for (int i = 0; i < count; i++)
		await(tasks[i].proc.sock);
}

void crew_register(struct task *tasks, int count)
{
	crew_start(tasks, count);
	crew_wait(tasks, count);
}

void crew_check(struct task *tasks, int count)
{
	for (int i = 0; i < count; i++) {
		tell(tasks[i].proc.sock);
		await(tasks[i].proc.sock);
	}
}

void crew_kill(struct task *tasks, int count)
{
	for (int i = 0; i < count; i++)
		CHECK(!proc_kill(&tasks[i].proc));
}

char *new_memory(size_t length)
{
	char *addr = mem_map(length, 0, NULL);

	CHECK(addr);
	mem_fill(addr, length, 1);
	return addr;
}

static bool no_pins(void *arg)
{
	return !arg && !usage_pins();
}

long wait_for_no_pins(void)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	CHECK(!wait_until(no_pins, NULL));
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (end.tv_sec - start.tv_sec) * 1000 + (end.tv_nsec - start.tv_nsec) / 1000000;
}
