// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Ordinary registrations that become views of one hidden MR.
 *
 * Each first gets its pages from shared pins, just as a umem would. That is its
 * access check and its charge. The hidden MR is then found by those pages, is
 * charged to nobody, and is held only by its views.
 *
 * Nothing here fails a registration. What cannot be reused is registered as usual.
 */
#include <linux/random.h>

#include "../pins/compare.h"
#include "../pins/loan.h"
#include "name.h"
#include "reuse.h"
#include "view.h"

/* A view takes about this many translation entries itself. */
#define SMALL_PAGES 8
/* Each file in a range costs what pinning some ten pages does. */
#define MAX_RUNS(npages) (4 + (npages) / 32)
/* Wait for another's hidden MR for about as long as making one might take. */
#define PATIENCE(length) ((2 + (length) / SZ_1G) * HZ)

/* Its parent is the PD. All but @share and @name are fixed when it is published. */
struct hidden_mr {
	struct ib_share share;
	struct ib_share_name name;
	struct ib_mr *mr;
	const struct ib_pins *pins;
	u32 id;
	kuid_t uid;
};

/* Its parent is a hidden MR, and its handle is its only holder. */
struct reusing_mr {
	struct ib_share_view view;
	struct ib_pins *pins;
	struct ib_user_charge charge;
};

struct registration {
	struct ib_share_pd *pd;
	struct ib_pins_request request;
	struct ib_mr_view_attr attr;
	u32 access;
	struct ib_pins *pins;
	bool first;
};

static struct hidden_mr *to_hidden(struct ib_share *share)
{
	return container_of(share, struct hidden_mr, share);
}

static struct reusing_mr *to_reusing(struct ib_share *share)
{
	return container_of(share, struct reusing_mr, view.share);
}

static int hidden_destroy(struct ib_share *share)
{
	struct hidden_mr *hidden = to_hidden(share);
	int ret;

	ib_share_name_remove(&hidden->name);
	ret = hidden->mr ? ib_dereg_mr_user(hidden->mr, NULL) : 0;
	if (ret)
		ibdev_warn(hidden->mr->device, "leaking shared MR %u: error %d\n", hidden->id, ret);
	return ret;
}

static const struct ib_share_kind hidden_ops = {
	.destroy = hidden_destroy,
};

static void put_pages(struct ib_pins *pins, struct ib_user_charge *charge)
{
	ib_user_uncharge(charge);
	if (IS_ENABLED(CONFIG_INFINIBAND_SHARED_PINS) && pins)
		ib_pins_put(pins);
}

/* If the key cannot be destroyed, its pages stay charged. */
static int reusing_destroy(struct ib_share *share)
{
	int ret = ib_share_view_destroy(share);

	if (!ret)
		put_pages(to_reusing(share)->pins, &to_reusing(share)->charge);
	return ret;
}

static int reusing_drop_handle(struct ib_share *share, struct ib_uobject *uobj)
{
	return ib_share_destroy_key(&to_reusing(share)->view);
}

static void reusing_show(struct seq_file *m, struct ib_share *share)
{
	struct ib_share_view *view = &to_reusing(share)->view;
	struct hidden_mr *hidden = to_hidden(share->parent);

	ib_share_show_mr(m, hidden->id, to_share_pd(hidden->share.parent), view->range.length,
			 view->range.access, hidden->uid);
	ib_share_show_view(m, view);
}

static const struct ib_share_kind reusing_ops = {
	.destroy = reusing_destroy,
	.show = reusing_show,
	.drop_handle = reusing_drop_handle,
};

/*
 * Peers can guess a key, and one that has been told to forget a view must not reach
 * its pages through the parent. The low bits decide how large a page the driver can use.
 */
static u64 random_iova(u64 like)
{
	return round_down(get_random_u64() >> 2, SZ_1G) + like % SZ_1G;
}

static int register_hidden(struct hidden_mr *hidden, struct registration *reg)
{
	struct ib_mr *mr;

	mr = ib_reg_pins(reg->pd->pd, reg->pins, reg->request.address, reg->request.length,
			 random_iova(reg->attr.iova), reg->access, &hidden->pins);
	if (IS_ERR(mr))
		return PTR_ERR(mr);

	hidden->mr = mr;
	hidden->id = mr->res.id;
	hidden->uid = current_uid();
	ib_share_name_publish(&hidden->name, &hidden->share);
	reg->first = true;
	return 0;
}

/* Return a hold on the hidden MR with the registration's name, or an ERR_PTR(). */
static struct ib_share *find_or_make(struct registration *reg)
{
	struct hidden_mr *hidden;
	struct ib_share *found;
	int ret;

	hidden = ib_share_alloc(sizeof(*hidden), &hidden_ops, &reg->pd->hw.share);
	if (IS_ERR(hidden))
		return ERR_CAST(hidden);

	hidden->name = (struct ib_share_name){ .key = {
		(unsigned long)reg->pd, ib_pins_first_pfn(reg->pins), ib_pins_last_pfn(reg->pins),
		offset_in_page(reg->attr.iova), reg->attr.length, reg->access,
	} };
	RB_CLEAR_NODE(&hidden->name.node);

	found = ib_share_find_or_claim(&hidden->name, PATIENCE(reg->attr.length));
	if (!found) {
		ret = register_hidden(hidden, reg);
		if (!ret)
			return &hidden->share;
		found = ERR_PTR(ret);
	}
	ib_share_put(&hidden->share);
	return found;
}

/* The same, for one with all the right pages. One with others between its ends loses its name. */
static struct ib_share *get_hidden(struct registration *reg)
{
	for (int tries = 2; tries; tries--) {
		struct ib_share *share = find_or_make(reg);

		if (IS_ERR(share) || ib_pins_equal(to_hidden(share)->pins, reg->pins))
			return share;
		ib_share_name_remove(&to_hidden(share)->name);
		ib_share_put(share);
	}
	return ERR_PTR(-ESTALE);
}

/* Make the view, which takes over the registration's pins even if this fails. */
static struct reusing_mr *make_view(struct registration *reg)
{
	struct ib_user_charge charge = {};
	struct reusing_mr *reusing;
	struct ib_share *hidden;
	int ret;

	ret = ib_user_charge_new(&charge, reg->pins, reg->pins->npages);
	hidden = ret ? ERR_PTR(ret) : get_hidden(reg);
	reusing = ERR_CAST(hidden);
	if (!IS_ERR(hidden)) {
		reusing = ib_share_alloc(sizeof(*reusing), &reusing_ops, hidden);
		ib_share_put(hidden);
	}
	if (IS_ERR(reusing)) {
		put_pages(reg->pins, &charge);
		return reusing;
	}

	reusing->pins = reg->pins;
	reusing->charge = charge;
	reusing->view.range.length = reg->attr.length;
	reusing->view.range.access = reg->attr.access;

	ret = ib_share_make_key(&reusing->view, reg->pd->driver, reg->pd->pd, to_hidden(hidden)->mr,
				&reg->attr);
	if (ret) {
		ib_share_put(&reusing->view.share);
		return ERR_PTR(ret);
	}
	return reusing;
}

/* Return why there can be no view, as far as that shows without pinning, or 0. */
static enum ib_uverbs_share_reuse obstacle(const struct registration *reg)
{
	const struct ib_share_ops *driver = reg->pd->driver;
	enum ib_uverbs_share_reuse why;
	u64 last;

	if (reg->attr.length <= SMALL_PAGES * PAGE_SIZE)
		return IB_UVERBS_SHARE_REUSE_SMALL;
	if (!IS_ENABLED(CONFIG_INFINIBAND_SHARED_PINS) ||
	    !access_ok((void __user *)reg->request.address, reg->request.length) ||
	    reg->attr.length >> PAGE_SHIFT >= UINT_MAX)
		return IB_UVERBS_SHARE_REUSE_MEMORY;

	if ((reg->access & ~(IB_SHARE_ACCESS | IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)) ||
	    check_add_overflow(reg->attr.iova, reg->attr.length, &last))
		why = IB_UVERBS_SHARE_REUSE_ACCESS;
	else if (!driver->reg_view ||
		 (driver->can_borrow && !driver->can_borrow(reg->pd->hw.device, &reg->attr)))
		why = IB_UVERBS_SHARE_REUSE_DRIVER;
	else
		return 0;

	/* Those say that something could have been saved. */
	return ib_pins_have_keys(&reg->request) ? why : IB_UVERBS_SHARE_REUSE_MEMORY;
}

static enum ib_uverbs_share_reuse reuse(struct ib_uobject *uobj, struct registration *reg)
{
	enum ib_uverbs_share_reuse why = obstacle(reg);
	struct reusing_mr *reusing;

	if (!IS_ENABLED(CONFIG_INFINIBAND_SHARED_PINS) || why)
		return why;

	reg->pins = ib_pins_get(&reg->request);
	if (IS_ERR(reg->pins))
		return PTR_ERR(reg->pins) == -EOPNOTSUPP ? IB_UVERBS_SHARE_REUSE_MEMORY :
							   IB_UVERBS_SHARE_REUSE_MISSED;

	reusing = make_view(reg);
	if (IS_ERR(reusing))
		return PTR_ERR(reusing) == -EOPNOTSUPP ? IB_UVERBS_SHARE_REUSE_DRIVER :
							 IB_UVERBS_SHARE_REUSE_MISSED;

	uobj->object = reusing->view.mr;
	uobj_share_set(uobj, &reusing->view.share);
	return reg->first ? IB_UVERBS_SHARE_REUSE_FIRST : IB_UVERBS_SHARE_REUSE_JOINED;
}

/* See uobj_reuse_mr(). @start and @iova have the same offset in a page. */
struct ib_mr *ib_share_reuse_mr(struct ib_uobject *uobj, u64 start, u64 length, u64 iova,
				u32 access)
{
	bool writable = ib_access_writable(access);
	struct registration reg = {
		.pd = to_share_pd(uobj_share(uobj_priv(uobj)->parent)),
		.request = {
			.address = start,
			.length = length,
			.gup_flags = FOLL_LONGTERM | (writable ? FOLL_WRITE : 0),
			.writable = writable,
			.files_only = true,
			.max_runs = MAX_RUNS(length >> PAGE_SHIFT),
		},
		.attr = {
			.length = length,
			.iova = iova,
			.access = access & (IB_SHARE_ACCESS | IB_ACCESS_RELAXED_ORDERING),
			.borrow = true,
		},
		.access = access,
	};

	uobj_priv(uobj)->reuse = reuse(uobj, &reg);
	return uobj->object;
}

/* Apply the flags of a call that is to make a PD handle. */
int ib_share_mark_pd(struct uverbs_attr_bundle *attrs, u16 handle_attr, u16 flags_attr)
{
	u32 flags;
	int ret;

	ret = uverbs_get_flags32(&flags, attrs, flags_attr, IB_UVERBS_SHARE_PD_REUSE);
	if (!ret)
		uobj_priv(uverbs_attr_get_uobject(attrs, handle_attr))->reuse = flags;
	return ret;
}

static u64 pinned_by_umem(struct ib_umem *umem)
{
	struct ib_umem_pinned *pinned;

	if (!umem || umem->is_odp || umem->is_dmabuf)
		return 0;
	pinned = to_umem_pinned(umem);
	return (u64)(pinned->pins ? pinned->pins->fresh : ib_umem_num_pages(umem)) << PAGE_SHIFT;
}

/* Whether a view that MR_VIEW made of @parent is one that uses its translations */
static bool view_borrows(const struct ib_share_ops *driver, struct ib_share *share,
			 struct ib_share_mr *parent)
{
	struct ib_share_view *view = container_of(share, struct ib_share_view, share);
	const struct ib_mr_view_attr attr = {
		.offset = view->range.offset,
		.length = view->range.length,
		.iova = view->mr->iova,
		.access = view->range.access,
	};

	return view->mr->pd == parent->mr->pd &&
	       !((attr.access ^ parent->access) & IB_ACCESS_RELAXED_ORDERING) &&
	       (!driver->can_borrow || driver->can_borrow(view->mr->device, &attr));
}

static int UVERBS_HANDLER(UVERBS_METHOD_MR_QUERY_REUSE)(struct uverbs_attr_bundle *attrs)
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs, UVERBS_ATTR_MR_QUERY_REUSE_HANDLE);
	const struct ib_share_ops *driver = ib_device_share_ops(attrs->context->device);
	struct ib_uverbs_share_reuse_info info = { .outcome = uobj_priv(uobj)->reuse };
	struct ib_share *share = uobj_share(uobj);

	if (!driver)
		return -EOPNOTSUPP;

	if (share && share->ops == &reusing_ops)
		info.pinned = (u64)to_reusing(share)->pins->fresh << PAGE_SHIFT;
	else if (!share || to_share_mr(share))
		info.pinned = pinned_by_umem(driver->mr_umem(uobj->object));
	else if (to_share_mr(share->parent) &&
		 view_borrows(driver, share, to_share_mr(share->parent)))
		info.outcome = IB_UVERBS_SHARE_REUSE_JOINED;
	return uverbs_copy_to(attrs, UVERBS_ATTR_MR_QUERY_REUSE_RESP_INFO, &info, sizeof(info));
}

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_MR_QUERY_REUSE,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_MR_QUERY_REUSE_HANDLE,
					    UVERBS_OBJECT_MR, UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_MR_QUERY_REUSE_RESP_INFO,
						UVERBS_ATTR_TYPE(struct ib_uverbs_share_reuse_info),
						UA_MANDATORY));

ADD_UVERBS_METHODS(reuse_methods, UVERBS_OBJECT_MR, &UVERBS_METHOD(UVERBS_METHOD_MR_QUERY_REUSE));

const struct uapi_definition uverbs_def_share_reuse[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_MR, &reuse_methods),
	{}
};
