// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A pool as "rdma-share serve" makes it by default, beside that of the first release. */
#include <dlfcn.h>
#include <err.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <rdma-share/admin.h>

#include "bench.h"
#include "lib/proc.h"

#define FEW_MRS (quick ? 10 : 1000)

/* The command and the library of one release, and the pool that it serves */
struct release {
	char dir[PATH_MAX];
	const char *pool;
	const struct rdma_share_join_attr *attr;
	typeof(rdma_share_join) *join;
	typeof(rdma_share_leave) *leave;
	struct proc server;
};

static int run_server(int sock, void *arg)
{
	const struct release *release = arg;
	char path[PATH_MAX + 32], size[32];

	snprintf(path, sizeof(path), "%s/bin/rdma-share", release->dir);
	snprintf(size, sizeof(size), "%ju", (uintmax_t)MEDIUM_POOL);
	dup2(sock, STDOUT_FILENO);
	return execl(path, path, "serve", release->pool, "-d", dev.name, "-s", size, NULL);
}

/* @where is beside this program's own build. False if that has not been built. */
static bool open_release(struct release *release, const char *where)
{
	char *self = need(realpath("/proc/self/exe", NULL), "find this program");
	char path[PATH_MAX + 32], line[256];
	void *library;

	snprintf(release->dir, sizeof(release->dir), "%s/../%s", dirname(self), where);
	free(self);
	snprintf(path, sizeof(path), "%s/lib/librdma-share.so", release->dir);
	library = dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
	if (!library)
		return false;
	release->join = dlsym(library, "rdma_share_join");
	release->leave = dlsym(library, "rdma_share_leave");
	need_ok(proc_start(&release->server, run_server, release), "start a server");
	expect(read(release->server.sock, line, sizeof(line)) > 0, "the server starts");
	return true;
}

static void close_release(struct release *release)
{
	kill(release->server.pid, SIGTERM);
	need_ok(proc_wait(&release->server), "stop a server");
}

static double time_join(void *arg)
{
	const struct release *release = arg;
	uint64_t start = now();
	struct rdma_share_pool *pool = release->join(release->pool, release->attr);
	double time = since(start);

	need_sys(release->leave(need(pool, "join a pool")), "leave a pool");
	return time;
}

static double time_first_pass(void *name)
{
	struct rdma_share_pool *pool = need(rdma_share_join(name, &own_context), "join a pool");
	const char *end = pool->addr + pool->length;
	size_t page = getpagesize();
	uint64_t start = now();
	double time;

	for (const char *at = pool->addr; at < end; at += page)
		asm volatile("" : : "r" (*at));
	time = since(start);
	need_sys(rdma_share_leave(pool), "leave a pool");
	return time;
}

static double time_list(void *name)
{
	struct rdma_share_entry *list;
	uint64_t start = now();

	need_sys(rdma_share_list(name, &list), "list a pool's holders");
	rdma_share_free_list(list);
	return since(start);
}

/* A worker's own buffers in the pool's PD each show in /proc. They go when it exits. */
static int compare_lists(int sock, void *name)
{
	struct rdma_share_pool *pool = need(rdma_share_join(name, &own_context), "join a pool");
	static char buffer;

	(void)sock;
	for (int count = 1; count <= 8 * FEW_MRS; count++) {
		need(ibv_reg_mr(pool->pd, &buffer, 1, 0), "register a buffer");
		if (count == FEW_MRS)
			COMPARE(5, { "pool.list_few", time_list, name, 0 });
	}
	COMPARE(5, { "pool.list_many", time_list, name, 0 });
	return fflush(stdout);
}

void bench_pool(void)
{
	struct release ours = { .pool = "bench-ours", .attr = &own_context };
	struct release first = { .pool = "bench-first" };
	const struct side joins[] = {
		{ "pool.join", time_join, &ours, 0 },
		{ "pool.join_released", time_join, &first, 0 },
	};
	struct proc lister;
	bool both;

	expect(open_release(&ours, "."), "the library is beside this program");
	both = open_release(&first, "../released");
	compare(joins, 1 + both, MANY / 5);
	if (both)
		close_release(&first);

	COMPARE(quick ? 1 : 11, { "pool.touch", time_first_pass, (void *)ours.pool, 0 });
	fflush(stdout);
	need_ok(proc_start(&lister, compare_lists, (void *)ours.pool) ?: proc_wait(&lister),
		"list a pool");
	close_release(&ours);
}

static double time_create(void *cpus)
{
	const struct rdma_share_serve_attr attr = { .size = MEDIUM_POOL, .device = dev.name };
	struct rdma_share_server *server;
	uint64_t start;
	double time;

	need_sys(sched_setaffinity(0, sizeof(cpu_set_t), cpus), "choose CPUs");
	start = now();
	server = rdma_share_serve("bench-create", &attr);
	time = since(start);
	if (!server || rdma_share_server_close(server))
		errx(1, "%s", rdma_share_last_error());
	return time;
}

void bench_create(void)
{
	cpu_set_t all, one = {}, two = {};

	need_sys(sched_getaffinity(0, sizeof(all), &all), "find the CPUs");
	expect(CPU_COUNT(&all) >= 2, "there are 2 CPUs");
	for (int cpu = 0; CPU_COUNT(&two) < 2; cpu++) {
		one = two;
		if (CPU_ISSET(cpu, &all))
			CPU_SET(cpu, &two);
	}
	/* An emulator's host is slow the first time that it supplies a page. */
	time_create(&two);
	COMPARE(quick ? 1 : 11,
		{ "create.1", time_create, &one, 0 },
		{ "create.2", time_create, &two, 0 });
	need_sys(sched_setaffinity(0, sizeof(all), &all), "choose CPUs");
}
