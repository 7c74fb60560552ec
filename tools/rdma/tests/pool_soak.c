// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Under traffic, do to a pool at random all that can happen to one. After each step
 * every worker must find the same bytes, by CPU and by RDMA.
 * RDMA_SHARE_SEED repeats a run, and RDMA_SHARE_SCALE lengthens it.
 */
#include <fcntl.h>
#include <string.h>
#include <rdma-share/admin.h>

#include "lib/usage.h"
#include "pool/soak.h"

#define STEPS		80
#define FIRST_SIZE	MB

static struct device {
	const char *type, *netdev;
	char name[16];
	bool present;
} devices[] = {
	{ "rxe", "rxe-net", "rxe0", true },
	{ "siw", "siw-net", "siw0", true },
};

static struct proc server, workers[SOAK_WORKERS];
static struct soak_order truth;
/* If set, the pool is in this file, and each server in a PID namespace of its own. */
static char *file;
static uint64_t size = FIRST_SIZE;
static unsigned int moves, messages, compared;

static unsigned int pick(unsigned int count)
{
	return random() % count;
}

static bool any_device(void)
{
	return devices[0].present || devices[1].present;
}

static int run_server(int sock, void *unused)
{
	(void)unused;
	CHECK(dup2(sock, STDOUT_FILENO) >= 0 && dup2(open("/dev/null", O_WRONLY), 2) >= 0);
	if (file)
		return exec_pod(ARGV("rdma-share", "serve", SOAK_NAME, "--device", "all", "--size",
				     "1M", "--max-size", "1G", "--file", file));
	return execlp("rdma-share", "rdma-share", "serve", SOAK_NAME, "--device", "all", "--size",
		      "1M", "--max-size", "1G", "--reclaim", "require", NULL);
}

static bool start_the_server(void)
{
	static bool again;
	char line[256] = "";

	if (server.pid)
		return false;
	CHECK(!proc_start(&server, run_server, NULL) && !wait_readable(server.sock));
	CHECK(read(server.sock, line, sizeof(line) - 1) > 0);
	CHECK(again == (strstr(line, "taken back") || (file && strstr(line, "found in its file"))));
	again = true;
	return true;
}

static bool kill_the_server(void)
{
	if (!server.pid)
		return false;
	if (file)
		kill_pod(&server);
	else
		CHECK(!proc_kill(&server));
	server.pid = 0;
	return true;
}

static bool add_a_worker(void)
{
	struct soak_role role = { pick(SOAK_WORKERS), !pick(3) };
	struct proc *worker = &workers[role.index];
	char byte;

	if (worker->pid || !server.pid || !any_device())
		return false;
	CHECK(!proc_start(worker, soak_worker, &role) && !msg_recv(worker->sock, &byte, 1, NULL));
	return true;
}

static bool end_a_worker(void)
{
	struct proc *worker = &workers[pick(SOAK_WORKERS)];
	int count = 0;

	for (int i = 0; i < SOAK_WORKERS; i++)
		count += !!workers[i].pid;
	/* A pool with no file lasts only as long as it has a holder. */
	if (!worker->pid || count < (file ? 2 : 3))
		return false;
	CHECK(!(pick(2) ? proc_kill(worker) : proc_wait(worker)));
	worker->pid = 0;
	return true;
}

static bool plug(struct device *device)
{
	if (device->present)
		return false;
	CHECK(!RUN("rdma", "link", "add", device->name, "type", device->type, "netdev",
		   device->netdev));
	device->present = true;
	return true;
}

static bool end_every_pod(void)
{
	if (!file || pick(2))
		return false;
	for (struct proc *worker = workers; worker < workers + SOAK_WORKERS; worker++) {
		CHECK(!worker->pid || !proc_kill(worker));
		worker->pid = 0;
	}
	kill_the_server();
	/* A server that has no holders to serve waits for a device. */
	CHECK(any_device() || plug(&devices[0]));
	start_the_server();
	while (!add_a_worker())
		;
	return true;
}

static bool remove_a_device(void)
{
	struct device *device = &devices[pick(2)];

	if (!device->present || pick(2))
		return false;
	CHECK(!RUN("rdma", "link", "delete", device->name));
	device->present = false;
	return true;
}

static bool add_a_device(void)
{
	return plug(&devices[pick(2)]);
}

static void rename_to(struct device *device, unsigned int number)
{
	char name[sizeof(device->name)];

	snprintf(name, sizeof(name), "%s%u", device->type, number);
	CHECK(!strcmp(name, device->name) ||
	      !RUN("rdma", "dev", "set", device->name, "name", name));
	strcpy(device->name, name);
}

static bool rename_a_device(void)
{
	struct device *device = &devices[pick(2)];

	if (device->present)
		rename_to(device, (atoi(device->name + 3) + 1 + pick(3)) % 4);
	return device->present;
}

static bool grow(void)
{
	if (!server.pid)
		return false;
	size += (1 + pick(128)) * 4 * KB;
	CHECK(!rdma_share_resize(SOAK_NAME, size));
	return true;
}

static bool rekey(void)
{
	if (!server.pid || !any_device())
		return false;
	CHECK(!rdma_share_rekey(SOAK_NAME));
	return true;
}

static bool instruct(struct proc *worker, struct soak_order order)
{
	order.length = server.pid && any_device() ? size : 0;
	CHECK(!msg_send(worker->sock, &order, sizeof(order), -1));
	CHECK(!msg_recv(worker->sock, &order, sizeof(order), NULL));
	moves += order.moves;
	messages += order.messages;
	compared += order.compared;
	return order.done;
}

/* Each cell has words of its own, and the first is never written again. */
static void write_and_compare(unsigned int step)
{
	struct soak_order order = truth;
	unsigned int first = pick(SOAK_WORKERS);
	int cell = step ? 1 + step % (SOAK_CELLS - 1) : 0;
	uint64_t reach = pick(2) ? size : FIRST_SIZE;

	order.write = cell;
	order.by_rdma = pick(2);
	order.cells[cell].value = random();
	order.cells[cell].offset = SOAK_CELLS_FROM + 8 * cell +
				   pick((reach - SOAK_CELLS_FROM) / (4 * KB)) * 4 * KB;
	for (int i = 0; i < SOAK_WORKERS; i++) {
		struct proc *worker = &workers[(first + i) % SOAK_WORKERS];

		if (worker->pid && instruct(worker, order)) {
			truth.cells[cell] = order.cells[cell];
			break;
		}
	}
	for (int i = 0; i < SOAK_WORKERS; i++)
		if (workers[i].pid)
			instruct(&workers[i], truth);
}

static bool pins_are(void *count)
{
	return usage_pins() == *(long *)count;
}

static void all_workers_agree_whatever_happens(void)
{
#define ACTION(name) { name, #name }
	static const struct {
		bool (*happens)(void);
		const char *name;
	} actions[] = {
		ACTION(start_the_server), ACTION(start_the_server), ACTION(start_the_server),
		ACTION(kill_the_server), ACTION(add_a_worker), ACTION(add_a_worker),
		ACTION(end_a_worker), ACTION(remove_a_device), ACTION(remove_a_device),
		ACTION(add_a_device), ACTION(add_a_device), ACTION(rename_a_device), ACTION(grow),
		ACTION(rekey), ACTION(end_every_pod),
	};
	unsigned int seed = strtoul(getenv("RDMA_SHARE_SEED") ?: "1", NULL, 0), action;
	unsigned int steps = STEPS * atoi(getenv("RDMA_SHARE_SCALE") ?: "1");
	long pins = usage_pins();

	dprintf(STDOUT_FILENO, "# seed %u\n", seed);
	srandom(seed);
	truth.write = -1;
	start_the_server();
	for (int count = 0; count < 3; count += add_a_worker())
		;
	for (unsigned int step = 0; step < steps; step++) {
		do {
			action = pick(sizeof(actions) / sizeof(*actions));
		} while (!actions[action].happens());
		dprintf(STDOUT_FILENO, "# %u: %s\n", step, actions[action].name);
		write_and_compare(step);
	}

	kill_the_server();
	for (int i = 0; i < SOAK_WORKERS; i++)
		CHECK(!workers[i].pid || !proc_wait(&workers[i]));
	CHECK(!wait_until(pins_are, &pins));
	for (int i = 0; i < 2; i++) {
		plug(&devices[i]);
		rename_to(&devices[i], 0);
	}
	dprintf(STDOUT_FILENO, "# %u moves, %u messages, %u cells compared\n", moves, messages,
		compared);
	CHECK(moves && messages && compared);
}

static void so_they_do_in_a_file_while_pods_come_and_go(void)
{
	file = strdup(pool_path("soak-data"));
	all_workers_agree_whatever_happens();
}

int main(void)
{
	static const struct tap_case cases[] = {
		TAP_CASE(all_workers_agree_whatever_happens),
		TAP_CASE(so_they_do_in_a_file_while_pods_come_and_go),
		{}
	};

	return run_pool_cases(cases);
}
