// SPDX-License-Identifier: GPL-2.0
/* The ABI of export and import. */
#include "share_abi.h"

static_assert(sizeof(struct ib_uverbs_share_mr_info) == 32, "info");

const struct method methods[] = {
	{ "PD_ALLOC_SHAREABLE", UVERBS_OBJECT_PD, 18, { NEW }, NULL },
	{ "PD_EXPORT", UVERBS_OBJECT_PD, 19, { PD, OUT_FD }, NULL },
	{ "PD_IMPORT", UVERBS_OBJECT_PD, 20, { NEW, FD }, NULL },
	{ "MR_EXPORT", UVERBS_OBJECT_MR, 19, { MR, OUT_FD }, NULL },
	{ "MR_IMPORT", UVERBS_OBJECT_MR, 20, { NEW, FD, PD, OUT_INFO }, NULL },
	{ "QUERY_SHARE", UVERBS_OBJECT_DEVICE, 20, { OUT_CAPS }, NULL },
	{}
};

static const struct method *const mr_import = &methods[4];

TEST_F(abi, info_is_filled_exactly)
{
	const struct ib_uverbs_share_mr_info *info = &t.out.info;

	build(mr_import);
	EXPECT_ERRNO(0);
	EXPECT_EQ(MR_IOVA, info->iova);
	EXPECT_EQ(SIZE, info->length);
	EXPECT_EQ(t.keys.lkey, info->lkey);
	EXPECT_EQ(t.keys.rkey, info->rkey);
	EXPECT_EQ(ACCESS, info->access);
	EXPECT_EQ(0, info->reserved);
	EXPECT_EQ(POISON, t.out.bytes[sizeof(*info)]);
}

TEST_HARNESS_MAIN
