// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Ordinary registrations, timed. These use nothing of the series. */
#include "bench.h"
#include "kinds.h"

struct ibv_pd *open_pd(const struct dev *device)
{
	return need(ibv_alloc_pd(need(ibv_open_device(device->ibv), "open the device")),
		    "allocate a PD");
}

void close_pd(struct ibv_pd *pd)
{
	struct ibv_context *own = pd->context;

	need_ok(-ibv_dealloc_pd(pd), "free a PD");
	ibv_close_device(own);
}

struct ibv_mr *register_range(const struct range *range)
{
	return need(ibv_reg_mr(range->pd, range->start, range->size, range->access),
		    "register memory");
}

struct ibv_mr *register_timed(const struct range *range, double *time)
{
	uint64_t start = now();
	struct ibv_mr *mr = register_range(range);

	*time = since(start);
	return mr;
}

double deregister_timed(struct ibv_mr *mr)
{
	uint64_t start = now();

	need_ok(-ibv_dereg_mr(mr), "deregister memory");
	return since(start);
}

double time_range(void *range)
{
	double time;

	deregister_timed(register_timed(range, &time));
	return time;
}

void take_first_notifier(void)
{
	struct range range = { .pd = open_pd(&dev), .access = ACCESS_RW };
	struct memory m;
	struct ibv_mr *mr;

	memory_open(&m, "private", quick ? 2 * MB : 64 * MB);
	range.start = m.start;
	range.size = m.size;
	mr = register_range(&range);
	time_range(&range);
	deregister_timed(mr);
	memory_close(&m);
	close_pd(range.pd);
}
