// SPDX-License-Identifier: GPL-2.0
/* The ABI of domains and of registrations that reuse. */
#include "lib/raw_domain.h"
#include "share_abi.h"

#define LARGE (2 * REUSE_SMALL_PAGES * PAGE)

static_assert(sizeof(struct ib_uverbs_share_reuse_info) == 16, "reuse info");
static_assert(IB_UVERBS_SHARE_CAP_DOMAIN == 32 && PD_REUSE == 1, "flags");
static_assert(REUSE(JOINED) == 1 && REUSE(MISSED) == 7, "outcomes");

static void add_flags(int id)
{
	raw_req_in(t.req, id, &(uint32_t){ PD_REUSE }, sizeof(uint32_t));
}

const struct method methods[] = {
	{ "PD_OPEN", UVERBS_OBJECT_PD, 17, { NEW, FILE_FD, OPTIONAL }, add_flags },
	{ "PD_IMPORT", UVERBS_OBJECT_PD, 20, { NEW, FD, OPTIONAL }, add_flags },
	{ "MR_QUERY_REUSE", UVERBS_OBJECT_MR, 16, { MR, OUT_PAIR }, NULL },
	{}
};

static const struct method *const mr_query_reuse = &methods[2];

TEST_F(abi, query_offers_domains)
{
	uint64_t caps = 0;

	ASSERT_EQ(0, raw_query_share(&t.ctx, &caps));
	EXPECT_TRUE(caps & IB_UVERBS_SHARE_CAP_DOMAIN);
}

TEST_F(abi, unknown_flags_are_refused)
{
	for (const struct method *m = methods; m != mr_query_reuse; m++) {
		build(m)[2].data = 0;
		EXPECT_ERRNO(0);
		for (int bit = 1; bit < 32; bit++) {
			build(m);
			t.req->hdr.num_attrs--;
			t.req->hdr.length -= sizeof(*t.req->hdr.attrs);
			raw_req_in(t.req, 2, &(uint32_t){ 1U << bit }, sizeof(uint32_t));
			EXPECT_ERRNO(EINVAL);
		}
	}
}

TEST_F(abi, info_is_filled_exactly)
{
	const struct ib_uverbs_share_reuse_info *info = (void *)&t.out;
	char *pages = map_pages(LARGE);
	int pd, mrs[2];

	if (!kernel_shares_pins())
		SKIP(return, "needs shared pins");
	pd = raw_open_pd(&t.ctx, t.file, PD_REUSE);
	for (int i = 0; i < 2; i++) {
		mrs[i] = raw_reg_mr(&t.ctx, pd, pages, LARGE, MR_IOVA << i, ACCESS, NULL);
		ASSERT_LE(0, mrs[i]);
		build(mr_query_reuse)[0].data = mrs[i];
		EXPECT_ERRNO(0);
		EXPECT_EQ(i ? 0 : LARGE, info->pinned);
		EXPECT_EQ(i ? REUSE(JOINED) : REUSE(FIRST), info->outcome);
		EXPECT_EQ(0, info->reserved);
		EXPECT_EQ(POISON, t.out.bytes[sizeof(*info)]);
	}
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(0, raw_dereg_mr(&t.ctx, mrs[i], RAW_WRITE));
	EXPECT_EQ(0, raw_dealloc_pd(&t.ctx, pd, RAW_WRITE));
}

TEST_HARNESS_MAIN
