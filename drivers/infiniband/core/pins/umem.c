// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Shared pins for a umem, and the module parameters that set and count them.
 *
 * Sharing never fails a registration. Whatever goes wrong, the umem then pins its
 * pages for itself, and so gets the error that it would have had anyway, or none.
 */
#include <linux/ctype.h>
#include <linux/moduleparam.h>
#include <rdma/ib_verbs.h>

#include "set.h"
#include "umem.h"

/* A range of many small files would spend more on its pieces than on its pages. */
#define RUNS_PER_MIN 4

static unsigned long shared_pin_min = SZ_2M;
/* The pages of all umems that have pins of their own */
static atomic_long_t own_pages;

static int set_size(const char *text, const struct kernel_param *param)
{
	char *unit;
	u64 size = memparse(text, &unit);

	if (!isdigit(*text) || !(sysfs_streq(unit, "") || sysfs_streq(unit, "B") ||
				 sysfs_streq(unit, "iB")))
		return -EINVAL;
	WRITE_ONCE(*(unsigned long *)param->arg, size);
	return 0;
}

static const struct kernel_param_ops size_ops = {
	.set = set_size,
	.get = param_get_ulong,
};

module_param_cb(shared_pin_min, &size_ops, &shared_pin_min, 0644);
MODULE_PARM_DESC(shared_pin_min,
		 "Share the pins of registrations of at least this many bytes, or 0 for none (default: 2M)");

static int set_total(const char *text, const struct kernel_param *param)
{
	return -EPERM;
}

static int get_total(char *text, const struct kernel_param *param)
{
	unsigned long pages = atomic_long_read(&own_pages) + atomic_long_read(param->arg);

	return sysfs_emit(text, "%lu\n", pages << PAGE_SHIFT);
}

static const struct kernel_param_ops total_ops = {
	.set = set_total,
	.get = get_total,
};

module_param_cb(umem_registered_bytes, &total_ops, &ib_pins_registered, 0444);
MODULE_PARM_DESC(umem_registered_bytes, "User memory that is registered now (read-only)");
module_param_cb(umem_pinned_bytes, &total_ops, &ib_pin_piece_pages, 0444);
MODULE_PARM_DESC(umem_pinned_bytes, "User memory that is pinned for that (read-only)");

/* Give a umem @pins, which may be an ERR_PTR(), and their scatterlist. On failure they are put. */
bool ib_umem_use_pins(struct ib_umem *umem, struct ib_pins *pins)
{
	if (IS_ERR(pins))
		return false;

	if (ib_pins_to_sgt(pins, &umem->sgt_append, ib_dma_max_seg_size(umem->ibdev))) {
		ib_pins_put(pins);
		return false;
	}
	to_umem_pinned(umem)->pins = pins;
	return true;
}

/**
 * ib_umem_get_pins - Try to give a new umem its pages, its charge and its scatterlist
 * @umem: Of current's memory
 * @gup_flags: What it would pin its pages with
 *
 * Return: true if that was done, and false if nothing was.
 */
bool ib_umem_get_pins(struct ib_umem *umem, unsigned int gup_flags)
{
	unsigned long min = READ_ONCE(shared_pin_min);

	if (!min || umem->length < min)
		return false;

	return ib_umem_use_pins(umem, ib_pins_get(&(struct ib_pins_request){
		.address = umem->address,
		.length = umem->length,
		.gup_flags = gup_flags,
		.writable = umem->writable,
		.max_runs = 2 + umem->length / min * RUNS_PER_MIN,
	}));
}
EXPORT_SYMBOL_GPL(ib_umem_get_pins);

/* A umem has pinned its pages for itself. */
void ib_umem_count_own_pins(struct ib_umem *umem)
{
	struct ib_umem_pinned *pinned = to_umem_pinned(umem);

	pinned->own_pages = ib_umem_num_pages(umem);
	atomic_long_add(pinned->own_pages, &own_pages);
}
EXPORT_SYMBOL_GPL(ib_umem_count_own_pins);

/* Undo either of those. Return false if the umem is left with pins and a charge of its own. */
bool ib_umem_put_pins(struct ib_umem *umem)
{
	struct ib_umem_pinned *pinned = to_umem_pinned(umem);

	if (!pinned->pins) {
		atomic_long_sub(pinned->own_pages, &own_pages);
		return false;
	}
	ib_pins_put(pinned->pins);
	return true;
}
EXPORT_SYMBOL_GPL(ib_umem_put_pins);
