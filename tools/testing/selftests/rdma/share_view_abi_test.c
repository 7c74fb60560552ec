// SPDX-License-Identifier: GPL-2.0
/* The ABI of grants and views. */
#include "share_abi.h"

#define VIEW_IOVA 0xfedcba9800000000ULL

static_assert(sizeof(struct ib_uverbs_share_range) == 24, "range");

static struct ib_uverbs_share_range range;

static void add_range(int id)
{
	range = (struct ib_uverbs_share_range){ PAGE, PAGE - 1, IB_UVERBS_ACCESS_REMOTE_READ, 0 };
	raw_req_in(t.req, id, &range, sizeof(range));
}

static void add_range_or_iova(int id)
{
	if (id == UVERBS_ATTR_MR_VIEW_RANGE)
		add_range(id);
	else
		raw_req_in(t.req, id, &(uint64_t){ VIEW_IOVA }, sizeof(uint64_t));
}

/* The range starts with the MR, so that the address fits without it too. */
static void add_mapped(int id)
{
	add_range_or_iova(id);
	range.offset = 0;
	if (id == UVERBS_ATTR_MR_VIEW_ADDRESS)
		t.req->hdr.attrs[id].data = (uintptr_t)t.pages;
}

const struct method methods[] = {
	{ "MR_VIEW", UVERBS_OBJECT_MR, 18, { NEW, FD, PD, OUT_INFO, OPTIONAL, OPTIONAL },
	  add_range_or_iova },
	{ "mapped MR_VIEW", UVERBS_OBJECT_MR, 18,
	  { NEW, FD, PD, OUT_INFO, OPTIONAL, OPTIONAL, OPTIONAL }, add_mapped },
	{ "MR_EXPORT", UVERBS_OBJECT_MR, 19, { MR, OUT_FD, OPTIONAL }, add_range },
	{}
};

static const struct method *const mr_view = &methods[0];

TEST_F(abi, query_offers_views)
{
	uint64_t caps = 0;

	ASSERT_EQ(0, raw_query_share(&t.ctx, &caps));
	EXPECT_TRUE(caps & IB_UVERBS_SHARE_CAP_VIEW);
	EXPECT_TRUE(caps & IB_UVERBS_SHARE_CAP_MAPPED_VIEW);
}

TEST_F(abi, info_is_filled_exactly)
{
	const struct ib_uverbs_share_mr_info *info = &t.out.info;

	build(mr_view)[UVERBS_ATTR_MR_VIEW_IOVA].data++;
	range.offset++;
	EXPECT_ERRNO(0);
	EXPECT_EQ(VIEW_IOVA + 1, info->iova);
	EXPECT_EQ(range.length, info->length);
	EXPECT_NE(t.keys.rkey, info->rkey);
	EXPECT_EQ(range.access, info->access);
	EXPECT_EQ(0, info->reserved);
	EXPECT_EQ(POISON, t.out.bytes[sizeof(*info)]);
}

TEST_F(abi, reserved_field_of_a_range_must_be_zero)
{
	for (const struct method *m = methods; m->name; m++) {
		for (int bit = 0; bit < 32; bit++) {
			build(m);
			range.reserved = 1U << bit;
			EXPECT_ERRNO(EINVAL);
		}
	}
}

TEST_F(abi, high_bits_of_a_range_are_not_dropped)
{
	for (const struct method *m = methods; m->name; m++) {
		build(m);
		range.offset |= 1ULL << 32;
		EXPECT_ERRNO(EINVAL);
		build(m);
		range.length |= 1ULL << 32;
		EXPECT_ERRNO(EINVAL);
	}
}

TEST_HARNESS_MAIN
