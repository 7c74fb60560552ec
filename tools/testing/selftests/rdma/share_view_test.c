// SPDX-License-Identifier: GPL-2.0
/* A peer reaches all of a view and nothing else, with just the view's rights. */
#include "lib/view.h"
#include "share_fixture.h"

#define SIZE (16 * PAGE)
#define PEER_SIZE (8 * PAGE)

FIXTURE(view) {
	struct usage start;
	struct peer peer;
	long huge_pages;
	/* The parent MR covers part of the pool, which should equal the copy. */
	struct holder owner;
	uint8_t *pool, *copy;
	size_t size;
	int fd;
	/* In another context, with a private PD. */
	struct holder viewer;
};

ALL_VARIANTS(view);

static void use_pool(struct __test_metadata *_metadata, struct _test_data_view *self, size_t size,
		     unsigned int memfd_flags)
{
	self->size = size;
	self->pool = mem_map(size, memfd_flags, NULL);
	self->copy = malloc(size);
	ASSERT_TRUE(self->pool && self->copy);
	mem_fill(self->pool, size, 0);
}

FIXTURE_SETUP(view)
{
	TARGET_SETUP();
	/* In a private PD, libmlx5 would take a short receive's IOVA for a pointer. */
	ASSERT_EQ(0, setenv("MLX5_SCATTER_TO_CQE", "0", 1));
	ASSERT_EQ(0, peer_start(&self->peer, DEV, PEER_SIZE));
	use_pool(_metadata, self, SIZE, 0);
	holder_init(&self->owner, DEV);
	self->fd = holder_share(&self->owner, self->pool, SIZE, ACCESS_ALL);
	ASSERT_LE(0, self->fd);

	holder_init(&self->viewer, DEV);
	self->viewer.context = ibv_open_device(DEV->ibv);
	ASSERT_NE(NULL, self->viewer.context);
	self->viewer.pd = ibv_alloc_pd(self->viewer.context);
	ASSERT_NE(NULL, self->viewer.pd);
}

FIXTURE_TEARDOWN_PARENT(view)
{
	TARGET_TEARDOWN();
	if (self->huge_pages)
		EXPECT_EQ(0, mem_add_huge_pages(-self->huge_pages));
}

/* Replaces the parent with one over the pool from @offset on, at @iova. */
static void use_parent(struct __test_metadata *_metadata, struct _test_data_view *self,
		       size_t offset, uint64_t iova)
{
	struct ibv_mr *mr = ibv_reg_mr_iova2(self->owner.pd, self->pool + offset,
					     self->size - offset - 1, iova, ACCESS_ALL);

	ASSERT_NE(NULL, mr);
	self->fd = share_export_mr(mr);
	ASSERT_LE(0, self->fd);
}

static int make_view(struct _test_data_view *self, int fd,
		     const struct ib_uverbs_share_range *range, const uint64_t *iova)
{
	struct holder *v = &self->viewer;

	v->mr = share_view_mr(v->pd, fd, range, iova, &v->info);
	return v->mr ? holder_connect(v, &self->peer) : -errno;
}

/* The peer's request must fail, and move no byte in either direction. */
static bool refused(struct _test_data_view *self, enum ibv_wr_opcode opcode, uint64_t addr,
		    uint32_t length, uint32_t rkey)
{
	struct peer *peer = &self->peer;
	struct op op = { opcode, peer_sge(peer, length), addr, rkey, 1, 0 };
	uint8_t sent[length];
	int ret;

	memcpy(self->copy, self->pool, self->size);
	mem_fill(sent, length, rand());
	memcpy(peer->buf, sent, length);
	ret = peer_do(peer, &op);
	if (ret > 0 && !memcmp(self->copy, self->pool, self->size) &&
	    !memcmp(peer->buf, sent, length))
		return !holder_connect(&self->viewer, peer);
	ksft_print_msg("opcode %d, %u bytes at %#llx: status %d\n", opcode, length,
		       (unsigned long long)addr, ret);
	return false;
}

/* The peer reads and writes this part of the view, and no other byte changes. */
static bool reaches(struct _test_data_view *self, uint8_t *mem, uint64_t offset, uint32_t length)
{
	struct holder *v = &self->viewer;
	uint64_t addr = v->info.iova + offset;
	int ret;

	mem += offset;
	memcpy(self->copy, self->pool, self->size);
	ret = TRY(peer_check_read(&self->peer, addr, v->mr->rkey, mem, length)) ?:
	      peer_check_write(&self->peer, addr, v->mr->rkey, mem, length);
	memcpy(self->copy + (mem - self->pool), mem, length);
	if (ret)
		ksft_print_msg("%u bytes at %#llx: status %d\n", length,
			       (unsigned long long)addr, ret);
	return !ret && !memcmp(self->copy, self->pool, self->size);
}

/* The viewer's own request, between the view at @offset and the peer's buffer. */
static int use_lkey(struct _test_data_view *self, enum ibv_wr_opcode opcode, uint64_t offset,
		    uint32_t length)
{
	struct holder *v = &self->viewer;
	struct op op = {
		.opcode = opcode,
		.local = { v->info.iova + offset, length, v->mr->lkey },
		.remote_addr = (uintptr_t)self->peer.buf,
		.rkey = self->peer.rkey,
	};

	mem_fill(self->peer.buf, length, rand());
	return conn_do(&v->conn, &op);
}

/* The current view should be the @length bytes at @mem, at @iova. */
static void check_bounds(struct __test_metadata *_metadata, struct _test_data_view *self,
			 uint8_t *mem, uint64_t length, uint64_t iova)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE };
	const struct {
		uint64_t addr;
		uint32_t length;
	} outside[] = {
		{ iova - 1, 1 },
		{ iova + length, 1 },
		{ iova + length - 1, 2 },
		/* It wraps, and where it can, it ends inside the view. */
		{ UINT64_MAX, iova < PAGE ? iova + 2 : 2 },
	};
	uint32_t rkey = self->viewer.mr->rkey;

	ASSERT_EQ(iova, self->viewer.info.iova);
	ASSERT_EQ(length, self->viewer.info.length);
	ASSERT_TRUE(reaches(self, mem, 0, 1));
	ASSERT_TRUE(reaches(self, mem, length - 1, 1));
	ASSERT_TRUE(reaches(self, mem, 0, length));
	for (size_t op = 0; op < ARRAY_SIZE(opcodes); op++) {
		ASSERT_EQ(0, use_lkey(self, opcodes[op], 0, length));
		ASSERT_EQ(0, memcmp(self->peer.buf, mem, length));
		for (size_t i = 0; i < ARRAY_SIZE(outside); i++)
			ASSERT_TRUE(refused(self, opcodes[op], outside[i].addr, outside[i].length,
					    rkey));
	}
	EXPECT_LT(0, use_lkey(self, IBV_WR_RDMA_WRITE, length - 1, 2));
}

/* A view at @offset in a parent that starts at @parent. */
static void check_view(struct __test_metadata *_metadata, struct _test_data_view *self,
		       uint8_t *parent, uint64_t offset, uint64_t length, const uint64_t *iova)
{
	struct ib_uverbs_share_range range = { offset, length, ACCESS_RW, 0 };
	uint8_t *mem = parent + offset;

	ASSERT_EQ(0, make_view(self, self->fd, &range, iova));
	check_bounds(_metadata, self, mem, length, iova ? *iova : (uintptr_t)mem % PAGE);
}

TEST_F(view, bounds_hold_at_iova_zero)
{
	check_view(_metadata, self, self->pool, 3 * PAGE, 2 * PAGE, &(uint64_t){ 0 });
}

TEST_F(view, bounds_hold_for_unaligned_ranges)
{
	check_view(_metadata, self, self->pool, 2 * PAGE - 3, 3 * PAGE + 10, NULL);
	check_view(_metadata, self, self->pool, PAGE + 77, 1, NULL);
}

TEST_F(view, bounds_hold_at_the_top_of_the_address_space)
{
	const uint64_t length = 2 * PAGE + 5;

	check_view(_metadata, self, self->pool, 2 * PAGE - 5, length, &(uint64_t){ -length });
}

TEST_F(view, bounds_hold_in_a_parent_with_its_own_iova)
{
	use_parent(_metadata, self, PAGE + 1000, 0x7654000000000000 + 1000);
	check_view(_metadata, self, self->pool + PAGE + 1000, 2 * PAGE - 999, PAGE + 1,
		   &(uint64_t){ 0x120000000000 + 1 });
}

TEST_F(view, bounds_hold_across_huge_pages)
{
	size_t huge = mem_huge_page_size();

	if (!huge || mem_add_huge_pages(2))
		SKIP(return, "cannot reserve two huge pages");
	self->huge_pages = 2;
	use_pool(_metadata, self, 2 * huge, MFD_HUGETLB);
	use_parent(_metadata, self, PAGE + 9, (uintptr_t)self->pool + PAGE + 9);
	/* The IOVA keeps the offset in a base page, and not that in a huge one. */
	check_view(_metadata, self, self->pool + PAGE + 9, huge - 3 * PAGE + 2, 4 * PAGE + 1,
		   &(uint64_t){ 7 * PAGE + 11 });
}

TEST_F(view, bounds_hold_in_the_parents_own_pd)
{
	self->viewer.pd = share_import_pd(self->viewer.context, self->fd);
	ASSERT_NE(NULL, self->viewer.pd);
	check_view(_metadata, self, self->pool, PAGE + 8, PAGE,
		   &(uint64_t){ (uintptr_t)self->pool + PAGE + 8 });
}

TEST_F(view, bounds_hold_within_a_grant)
{
	const struct ib_uverbs_share_range grant = { 2 * PAGE + 100, 3 * PAGE, ACCESS_RW, 0 };

	self->fd = share_grant_mr(self->owner.mr, &grant);
	ASSERT_EQ(0, make_view(self, self->fd, NULL, NULL));
	EXPECT_EQ(ACCESS_RW, self->viewer.info.access);
	check_bounds(_metadata, self, self->pool + grant.offset, grant.length, 100);
	/* A range counts from the start of the grant. */
	check_view(_metadata, self, self->pool + grant.offset, 2 * PAGE, PAGE, NULL);
}

TEST_F(view, default_is_the_whole_mr)
{
	ASSERT_EQ(0, make_view(self, self->fd, NULL, NULL));
	EXPECT_EQ(0, self->viewer.info.iova);
	EXPECT_EQ(SIZE, self->viewer.info.length);
	EXPECT_EQ(ACCESS_ALL, self->viewer.info.access);
	EXPECT_TRUE(reaches(self, self->pool, 0, 1));
	EXPECT_TRUE(reaches(self, self->pool, SIZE - 1, 1));
}

/* The current view, of the second page at IOVA 0, should have just @access. */
static void check_rights(struct __test_metadata *_metadata, struct _test_data_view *self,
			 const struct dev *dev, unsigned int access)
{
	uint64_t *word = (uint64_t *)(self->pool + PAGE), old;
	uint32_t rkey = self->viewer.mr->rkey;
	struct peer *peer = &self->peer;
	struct op add = { IBV_WR_ATOMIC_FETCH_AND_ADD, peer_sge(peer, 8), 0, rkey, 1, 0 };

	ASSERT_EQ(access, self->viewer.info.access);
	ASSERT_TRUE(access & IBV_ACCESS_REMOTE_READ ? !peer_check_read(peer, 0, rkey, word, 8) :
		    refused(self, IBV_WR_RDMA_READ, 0, 8, rkey));
	ASSERT_TRUE(access & IBV_ACCESS_REMOTE_WRITE ? !peer_check_write(peer, 0, rkey, word, 8) :
		    refused(self, IBV_WR_RDMA_WRITE, 0, 8, rkey));
	old = *word;
	if (!dev->iwarp)
		ASSERT_TRUE(access & IBV_ACCESS_REMOTE_ATOMIC ?
			    !peer_do(peer, &add) && *word == old + 1 :
			    refused(self, add.opcode, 0, 8, rkey));

	/* Verbs always allow local reads. */
	ASSERT_EQ(0, use_lkey(self, IBV_WR_RDMA_WRITE, 0, 8));
	ASSERT_EQ(0, memcmp(peer->buf, word, 8));
	old = *word;
	if (access & IBV_ACCESS_LOCAL_WRITE) {
		ASSERT_EQ(0, use_lkey(self, IBV_WR_RDMA_READ, 0, 8));
		ASSERT_EQ(0, memcmp(peer->buf, word, 8));
	} else {
		ASSERT_LT(0, use_lkey(self, IBV_WR_RDMA_READ, 0, 8));
		ASSERT_EQ(old, *word);
	}
}

static void check_each_right(struct __test_metadata *_metadata, struct _test_data_view *self,
			     const struct dev *dev)
{
	static const unsigned int rights[] = {
		0,
		IBV_ACCESS_REMOTE_READ,
		IBV_ACCESS_LOCAL_WRITE,
		IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
		IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	};

	for (size_t i = 0; i < ARRAY_SIZE(rights); i++) {
		/* Of the optional flags a view keeps relaxed ordering, which its MR lacks. */
		unsigned int optional = i % 2 ? IB_UVERBS_ACCESS_OPTIONAL_RANGE : 0;
		struct ib_uverbs_share_range range = { PAGE, PAGE, rights[i] | optional, 0 };

		ASSERT_EQ(0, make_view(self, self->fd, &range, NULL));
		check_rights(_metadata, self, dev,
			     rights[i] | (optional & IBV_ACCESS_RELAXED_ORDERING));
	}
}

TEST_F(view, each_right_is_enforced)
{
	check_each_right(_metadata, self, DEV);
}

TEST_F(view, each_right_is_enforced_in_the_parents_own_pd)
{
	self->viewer.pd = share_import_pd(self->viewer.context, self->fd);
	ASSERT_NE(NULL, self->viewer.pd);
	check_each_right(_metadata, self, DEV);
}

TEST_F(view, read_only_grant_gives_a_read_only_view)
{
	const struct ib_uverbs_share_range grant = { PAGE, PAGE, ACCESS_READ, 0 };
	struct op send = { .opcode = IBV_WR_SEND, .local = peer_sge(&self->peer, 8) };
	struct holder *v = &self->viewer;

	ASSERT_EQ(0, make_view(self, share_grant_mr(self->owner.mr, &grant), NULL, NULL));
	check_rights(_metadata, self, DEV, ACCESS_READ);

	/* Nor is it a receive buffer. */
	memcpy(self->copy, self->pool, SIZE);
	ASSERT_EQ(0, holder_connect(v, &self->peer));
	ASSERT_EQ(0, conn_post_recv(&v->conn, (struct ibv_sge){ 0, 8, v->mr->lkey }));
	ASSERT_LE(0, peer_do(&self->peer, &send));
	EXPECT_LT(0, conn_wait(&v->conn, NULL));
	EXPECT_EQ(0, memcmp(self->copy, self->pool, SIZE));
}

TEST_F(view, keys_stay_in_their_own_pds)
{
	struct holder *owner = &self->owner, *v = &self->viewer;

	ASSERT_EQ(0, make_view(self, self->fd, NULL, NULL));
	EXPECT_NE(owner->mr->rkey, v->mr->rkey);
	EXPECT_TRUE(refused(self, IBV_WR_RDMA_READ, owner->info.iova, 8, owner->mr->rkey));
	ASSERT_EQ(0, holder_connect(owner, &self->peer));
	EXPECT_TRUE(refused(self, IBV_WR_RDMA_READ, v->info.iova, 8, v->mr->rkey));
}

TEST_F(view, pins_nothing_and_keeps_its_parent)
{
	const struct ib_uverbs_share_range grant = { PAGE, PAGE, ACCESS_RW, 0 };
	int fd = share_grant_mr(self->owner.mr, &grant);
	struct holder *v = &self->viewer;
	struct usage expected;

	/* Connect first, so that the counts include the QPs throughout. */
	ASSERT_EQ(0, holder_connect(v, &self->peer));
	ASSERT_EQ(0, usage_read(&expected, &meter, DEV));
	ASSERT_EQ(0, holder_view(v, fd, NULL));
	expected.objects++;
	expected.res.mrs++;
	EXPECT_TRUE(usage_is(DEV, &expected));

	close(fd);
	close(self->fd);
	ASSERT_EQ(0, holder_release(&self->owner));
	expected.fds -= 2;
	expected.objects -= 2;
	EXPECT_TRUE(usage_is(DEV, &expected));
	EXPECT_TRUE(reaches(self, self->pool + PAGE, 0, PAGE));

	/* The view, its parent, and the parent's PD go together. */
	ASSERT_EQ(0, ibv_dereg_mr(v->mr));
	expected.objects -= 3;
	expected.res.mrs -= 2;
	expected.res.pds--;
	expected.pins -= SIZE / PAGE;
	expected.vm_pin -= SIZE / PAGE;
	EXPECT_TRUE(usage_becomes(DEV, &expected));
}

TEST_F(view, destroying_one_affects_no_other_key)
{
	struct holder *owner = &self->owner, *v = &self->viewer;
	struct ibv_mr *gone;
	uint32_t rkey;

	ASSERT_EQ(0, make_view(self, self->fd, NULL, NULL));
	gone = v->mr;
	rkey = gone->rkey;
	ASSERT_EQ(0, make_view(self, self->fd, NULL, NULL));
	ASSERT_EQ(0, ibv_dereg_mr(gone));

	EXPECT_TRUE(refused(self, IBV_WR_RDMA_WRITE, 0, 8, rkey));
	EXPECT_TRUE(reaches(self, self->pool, 0, PAGE));
	ASSERT_EQ(0, holder_connect(owner, &self->peer));
	EXPECT_EQ(0, peer_check_write(&self->peer, owner->info.iova, owner->mr->rkey, self->pool,
				      PAGE));
}

SHARE_MAIN_FOR(IB_UVERBS_SHARE_CAP_VIEW)
