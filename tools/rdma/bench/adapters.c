// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* One process registers its warm, private memory on eight adapters. */
#include <pthread.h>
#include <unistd.h>
#include <rdma/ib_user_ioctl_verbs.h>

#include "bench.h"
#include "kinds.h"
#include "lib/usage.h"

#define ADAPTERS 8

static void *register_in_thread(void *range)
{
	return register_range(range);
}

static void register_in_threads(struct range *ranges, struct ibv_mr **mrs)
{
	pthread_t threads[ADAPTERS];

	for (int i = 0; i < ADAPTERS; i++)
		need_ok(-pthread_create(&threads[i], NULL, register_in_thread, &ranges[i]),
			"start a thread");
	for (int i = 0; i < ADAPTERS; i++)
		pthread_join(threads[i], (void **)&mrs[i]);
}

static void register_in_turn(struct range *ranges, struct ibv_mr **mrs)
{
	for (int i = 0; i < ADAPTERS; i++)
		mrs[i] = register_range(&ranges[i]);
}

static long charge(void)
{
	return need_ok(usage_vm_pin(getpid()), "read VmPin");
}

static void measure_all(struct range *ranges, const char *kind, const char *how,
			void (*register_all)(struct range *, struct ibv_mr **))
{
	double time, pinned = -pins(), charged = -charge();
	struct ibv_mr *mrs[ADAPTERS];
	uint64_t start = now();

	register_all(ranges, mrs);
	time = since(start);
	pinned += pins();
	charged += charge();
	for (int i = 0; i < ADAPTERS; i++)
		deregister_timed(mrs[i]);
	reportf(&time, 1, "adapters/%s/%s", kind, how);
	reportf(&pinned, 1, "adapters/%s/%s/pins", kind, how);
	reportf(&charged, 1, "adapters/%s/%s/charge", kind, how);
}

static void measure_kind(struct range *ranges, const char *kind)
{
	struct ibv_mr *mr;
	struct memory m;
	double second;

	if (!memory_is_wanted(kind))
		return;
	memory_open(&m, kind, MEDIUM_POOL);
	for (int i = 0; i < ADAPTERS; i++)
		ranges[i] = (struct range){ ranges[i].pd, m.start, m.size, m.access };
	mr = register_range(&ranges[0]);
	second = time_range(&ranges[1]);
	deregister_timed(mr);
	reportf(&second, 1, "adapters/%s/second", kind);
	measure_all(ranges, kind, "threads", register_in_threads);
	measure_all(ranges, kind, "in-turn", register_in_turn);
	memory_close(&m);
}

/* More of rxe or siw can be made. Any other adapter is opened eight times. */
void bench_adapters(void)
{
	const char *driver = dev.driver_id == RDMA_DRIVER_RXE ? "rxe" :
			     dev.driver_id == RDMA_DRIVER_SIW ? "siw" : NULL;
	struct range ranges[ADAPTERS];
	struct dev adapters[ADAPTERS];

	for (int i = 0; i < ADAPTERS; i++) {
		adapters[i] = dev;
		if (i && driver)
			need_ok(dev_create(&adapters[i], driver), "make a device");
		ranges[i].pd = open_pd(&adapters[i]);
	}
	take_first_notifier();
	measure_kind(ranges, "private");
	measure_kind(ranges, "private-scattered");
	for (int i = 0; i < ADAPTERS; i++) {
		close_pd(ranges[i].pd);
		need_ok(dev_put(&adapters[i]), "remove a device");
	}
}
