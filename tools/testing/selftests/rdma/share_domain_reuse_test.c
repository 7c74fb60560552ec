// SPDX-License-Identifier: GPL-2.0
/* A registration joins another if and only if it has the same bytes, rights and ordering. */
#include <sys/shm.h>

#include "lib/raw_revoke.h"
#include "lib/view.h"
#include "share_domain.h"

#define IOVA 0x7654321000000000ULL
#define RELAXED IBV_ACCESS_RELAXED_ORDERING

static long live_mrs(struct _test_data_reuse *self, const struct dev *dev)
{
	struct nldev_counts counts;

	return nldev_counts(dev->index, &counts) ?: counts.mrs - self->start.res.mrs;
}

TEST_F(reuse, second_registration_joins_with_a_key_and_address_of_its_own)
{
	struct ibv_mr *made = reg(self->maker, self->first, SIZE, ACCESS_RW), *joined;
	long pins = usage_pins();

	ASSERT_EQ(REUSE(FIRST), share_outcome(made));
	EXPECT_EQ(self->start.pins + PAGES, pins);
	joined = reg(self->joiner, self->second, SIZE, ACCESS_RW);
	ASSERT_EQ(REUSE(JOINED), share_outcome(joined));
	EXPECT_EQ(pins, usage_pins());
	EXPECT_NE(made->rkey, joined->rkey);

	EXPECT_EQ(0, PEER_READS(joined, self->second, SIZE));
	EXPECT_EQ(0, PEER_WRITES(joined, self->second, SIZE));
	EXPECT_EQ(0, PEER_WRITES(made, self->first, SIZE));
	EXPECT_LT(0, PEER_READS(joined, self->first, 1));
}

TEST_F(reuse, joined_key_serves_its_own_process_too)
{
	struct ibv_mr *mr;
	struct conn conn;
	struct op op;

	ASSERT_EQ(REUSE(FIRST), keep(self->maker, self->first, SIZE, IBV_ACCESS_LOCAL_WRITE));
	mr = reg(self->joiner, self->second, SIZE, IBV_ACCESS_LOCAL_WRITE);
	ASSERT_EQ(REUSE(JOINED), share_outcome(mr));
	ASSERT_EQ(0, peer_start(&self->peer, DEV, SIZE));
	ASSERT_EQ(0, peer_connect(&self->peer, &conn, self->joiner));

	op = (struct op){ IBV_WR_RDMA_READ, { (uintptr_t)self->second, SIZE, mr->lkey },
			  (uintptr_t)self->peer.buf, self->peer.rkey, 0, 0 };
	mem_fill(self->peer.buf, SIZE, 2);
	ASSERT_EQ(0, conn_do(&conn, &op));
	EXPECT_EQ(0, memcmp(self->peer.buf, self->first, SIZE));
}

TEST_F(reuse, write_makes_and_joins)
{
	struct ibv_mr mr = { .pd = self->joiner };
	struct raw *ctx = RAW(mr.pd->context);
	struct ib_uverbs_reg_mr_resp resp;

	for (int i = 0; i < 2; i++) {
		int handle = raw_reg_mr(ctx, mr.pd->handle, self->second + 5, SIZE,
					IOVA * i + 5, ACCESS_RW, &resp);

		ASSERT_LE(0, handle);
		EXPECT_EQ(i ? REUSE(JOINED) : REUSE(FIRST), raw_query_reuse(ctx, handle, NULL));
		mr.rkey = resp.rkey;
		EXPECT_EQ(0, peer_tries(self, DEV, peer_check_write, &mr, IOVA * i + 5,
					self->first + 5, SIZE));
	}
}

TEST_F(reuse, ioctl_makes_and_joins)
{
	struct ibv_mr mr = { .pd = self->joiner };
	struct raw *ctx = RAW(mr.pd->context);
	union raw_req req;

	for (int i = 0; i < 2; i++) {
		int handle = raw_reg_mr_by_ioctl(ctx, mr.pd->handle, self->second + 5, SIZE,
						 IOVA * i + 5, ACCESS_RW);

		if (handle == -EPROTONOSUPPORT)
			SKIP(return, "this kernel registers by write() alone");
		ASSERT_LE(0, handle);
		EXPECT_EQ(i ? REUSE(JOINED) : REUSE(FIRST), raw_query_reuse(ctx, handle, NULL));

		raw_req_init(&req, ctx, UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR);
		raw_req_handle(&req, UVERBS_ATTR_QUERY_MR_HANDLE, handle);
		raw_req_out(&req, UVERBS_ATTR_QUERY_MR_RESP_LKEY, &mr.lkey, sizeof(mr.lkey));
		raw_req_out(&req, UVERBS_ATTR_QUERY_MR_RESP_RKEY, &mr.rkey, sizeof(mr.rkey));
		raw_req_out(&req, UVERBS_ATTR_QUERY_MR_RESP_LENGTH, &(uint64_t){ 0 }, 8);
		ASSERT_EQ(0, raw_call(ctx, &req));
		EXPECT_EQ(0, peer_tries(self, DEV, peer_check_write, &mr, IOVA * i + 5,
					self->first + 5, SIZE));
	}
	EXPECT_EQ(REUSE(JOINED), try(self->maker, self->first + 5, SIZE, ACCESS_RW));
}

TEST_F(reuse, only_marked_handles_make_or_join)
{
	struct ibv_context *context = self->joiner->context;
	struct ibv_pd *plain = share_open_pd(context, self->name, 0);
	int fd = share_export_pd(self->maker);

	ASSERT_NE(NULL, plain);
	EXPECT_EQ(REUSE(NOT_ASKED), keep(plain, self->second, SIZE, ACCESS_RW));
	EXPECT_EQ(REUSE(FIRST), keep(self->maker, self->first, SIZE, ACCESS_RW));
	EXPECT_EQ(REUSE(NOT_ASKED), try(plain, self->second, SIZE, ACCESS_RW));
	EXPECT_EQ(REUSE(NOT_ASKED), try(ibv_alloc_pd(context), self->second, SIZE, ACCESS_RW));

	/* The mark is the handle's, and does not travel with an export. */
	EXPECT_EQ(REUSE(NOT_ASKED), try(share_import_pd(context, fd), self->second, SIZE,
					ACCESS_RW));
	plain = share_wrap_pd(context, raw_import_pd_with(RAW(context), fd, PD_REUSE));
	ASSERT_NE(NULL, plain);
	EXPECT_EQ(REUSE(JOINED), try(plain, self->second, SIZE, ACCESS_RW));
}

TEST_F(reuse, pd_needs_no_name)
{
	struct ibv_context *context = self->joiner->context;
	int fd = share_export_pd(share_alloc_pd(self->maker->context));
	struct ibv_pd *pd = share_wrap_pd(context, raw_import_pd_with(RAW(context), fd, PD_REUSE));

	ASSERT_NE(NULL, pd);
	EXPECT_EQ(REUSE(FIRST), keep(pd, self->first, SIZE, ACCESS_RW));
	EXPECT_EQ(REUSE(JOINED), keep(pd, self->second, SIZE, ACCESS_RW));
}

TEST_F(reuse, nothing_is_joined_across_domains)
{
	struct ibv_pd *stranger = new_member(DEV, memfd_create("name", 0), PD_REUSE);
	struct ibv_mr *mr, forged;

	ASSERT_NE(NULL, stranger);
	ASSERT_EQ(REUSE(FIRST), keep(self->maker, self->first, SIZE, ACCESS_RW));
	mr = reg(stranger, self->second, SIZE, ACCESS_RW);
	ASSERT_EQ(REUSE(FIRST), share_outcome(mr));
	EXPECT_EQ(0, PEER_READS(mr, self->second, SIZE));
	forged = *mr;
	forged.pd = self->maker;
	EXPECT_LT(0, PEER_READS(&forged, self->second, 1));
}

TEST_F(reuse, range_must_be_the_same_to_the_byte)
{
	const struct {
		long offset, length;
	} others[] = {
		{ 1, 0 }, { -1, 0 }, { 0, 1 }, { 0, -1 }, { 1, -1 },
		{ PAGE, 0 }, { -PAGE, 0 }, { 0, PAGE }, { 0, -PAGE },
	};
	const size_t offset = PAGE + 100;

	ASSERT_EQ(REUSE(FIRST), keep(self->maker, self->first + offset, SIZE, ACCESS_RW));
	for (int joins = 0; joins < 2; joins++) {
		for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
			EXPECT_EQ(joins ? REUSE(JOINED) : REUSE(FIRST),
				  keep(self->joiner, self->second + offset + others[i].offset,
				       SIZE + others[i].length, ACCESS_RW))
				TH_LOG("range %zu of the list", i);
		}
	}
}

TEST_F(reuse, joined_key_ends_where_the_registration_does)
{
	char *bytes = self->second + PAGE + 100;
	struct ibv_mr *mr;

	ASSERT_EQ(REUSE(FIRST), keep(self->maker, self->first + PAGE + 100, SIZE, ACCESS_RW));
	mr = reg(self->joiner, bytes, SIZE, ACCESS_RW);
	ASSERT_EQ(REUSE(JOINED), share_outcome(mr));
	EXPECT_EQ(0, PEER_READS(mr, bytes, SIZE));
	EXPECT_LT(0, PEER_READS(mr, bytes - 1, 1));
	EXPECT_LT(0, PEER_READS(mr, bytes + SIZE, 1));
}

TEST_F(reuse, rights_and_ordering_must_be_the_same)
{
	static const unsigned int rights[] = {
		ACCESS_RW, ACCESS_RW | RELAXED, ACCESS_READ, ACCESS_READ | RELAXED, 0,
		IBV_ACCESS_LOCAL_WRITE, ACCESS_RW & ~ACCESS_READ, ACCESS_ALL,
	};

	for (int joins = 0; joins < 2; joins++) {
		for (size_t i = 0; i < ARRAY_SIZE(rights); i++) {
			EXPECT_EQ(joins ? REUSE(JOINED) : REUSE(FIRST),
				  keep(self->joiner, self->second, SIZE, rights[i]))
				TH_LOG("access %#x", rights[i]);
		}
	}
}

TEST_F(reuse, reader_gets_no_right_from_a_writer)
{
	struct ibv_mr *mr;

	ASSERT_EQ(REUSE(FIRST), keep(self->maker, self->first, SIZE, ACCESS_RW));
	ASSERT_EQ(REUSE(FIRST), keep(self->maker, self->first, SIZE, ACCESS_READ));
	mr = reg(self->joiner, self->second, SIZE, ACCESS_READ);
	ASSERT_EQ(REUSE(JOINED), share_outcome(mr));
	EXPECT_EQ(0, PEER_READS(mr, self->second, SIZE));
	EXPECT_LT(0, PEER_WRITES(mr, self->second, 1));
}

TEST_F(reuse, key_dies_at_deregistration_and_takes_no_other_along)
{
	struct ibv_mr *made = reg(self->maker, self->first, SIZE, ACCESS_RW), dead;
	struct ibv_mr *early = reg(self->joiner, self->second, SIZE, ACCESS_RW);
	struct ibv_mr *late = reg(self->joiner, self->second, SIZE, ACCESS_RW);

	ASSERT_EQ(REUSE(JOINED), share_outcome(late));
	dead = *made;
	ASSERT_EQ(0, ibv_dereg_mr(made));
	EXPECT_LT(0, PEER_READS(&dead, self->first, 1));
	dead = *early;
	ASSERT_EQ(0, ibv_dereg_mr(early));
	EXPECT_LT(0, PEER_READS(&dead, self->second, 1));
	EXPECT_EQ(0, PEER_WRITES(late, self->second, SIZE));
	EXPECT_EQ(REUSE(JOINED), try(self->maker, self->first, SIZE, ACCESS_RW));
}

TEST_F(reuse, hidden_mr_goes_with_the_last_deregistration)
{
	struct ibv_mr *made = reg(self->maker, self->first, SIZE, ACCESS_RW);
	struct ibv_mr *joined = reg(self->joiner, self->second, SIZE, ACCESS_RW);

	ASSERT_EQ(REUSE(JOINED), share_outcome(joined));
	EXPECT_EQ(3, live_mrs(self, DEV));
	ASSERT_EQ(0, ibv_dereg_mr(made));
	EXPECT_EQ(2, live_mrs(self, DEV));
	ASSERT_EQ(0, ibv_dereg_mr(joined));
	EXPECT_EQ(0, live_mrs(self, DEV));
	EXPECT_EQ(self->start.pins, usage_pins());
	EXPECT_EQ(REUSE(FIRST), try(self->joiner, self->second, SIZE, ACCESS_RW));
}

TEST_F(reuse, nothing_keeps_the_file_from_being_sealed)
{
	int file = memfd_create("pool", MFD_ALLOW_SEALING);
	char *bytes;

	ASSERT_EQ(0, ftruncate(file, SIZE));
	bytes = map(NULL, SIZE, RW, MAP_SHARED, file, 0);
	ASSERT_EQ(REUSE(FIRST), try(self->maker, bytes, SIZE, ACCESS_RW));
	ASSERT_EQ(0, munmap(bytes, SIZE));
	EXPECT_EQ(0, fcntl(file, F_ADD_SEALS, F_SEAL_WRITE));
}

TEST_F(reuse, mr_keeps_its_own_handle_busy_and_no_other)
{
	struct ibv_mr *made = reg(self->maker, self->first, SIZE, ACCESS_RW);

	ASSERT_EQ(REUSE(JOINED), keep(self->joiner, self->second, SIZE, ACCESS_RW));
	EXPECT_EQ(EBUSY, ibv_dealloc_pd(self->maker));
	ASSERT_EQ(0, ibv_dereg_mr(made));
	EXPECT_EQ(0, ibv_dealloc_pd(self->maker));
	EXPECT_EQ(EBUSY, ibv_dealloc_pd(self->joiner));
}

TEST_F(reuse, mr_cannot_be_exported_or_changed)
{
	for (int i = 0; i < 2; i++) {
		struct ibv_mr *mr = reg(self->maker, self->first, SIZE, ACCESS_READ);

		ASSERT_NE(NULL, mr);
		EXPECT_EQ(-EPERM, share_export_mr(mr));
		EXPECT_EQ(-EPERM, share_grant_mr(mr, RANGE(0, 1, 0)));
		EXPECT_EQ(-EOPNOTSUPP, raw_rereg_mr(RAW(mr->context), mr->handle,
						    IBV_REREG_MR_CHANGE_ACCESS, 0, ACCESS_RW));
	}
}

TEST_F(reuse, fdinfo_names_the_hidden_mr_and_each_view)
{
	struct ibv_mr *mrs[] = {
		reg(self->maker, self->first + 1, SIZE, ACCESS_READ),
		reg(self->joiner, self->second + 1, SIZE, ACCESS_READ),
	};
	long mrn = fdinfo_number(self->maker->context->cmd_fd, "\tmrn=");
	long pdn = fdinfo_number(self->maker->context->cmd_fd, "pdn="), views[2];
	char path[32], text[4 * KB], expected[KB], *end;

	for (int i = 0; i < 2; i++) {
		ASSERT_NE(NULL, mrs[i]);
		views[i] = fdinfo_number(mrs[i]->context->cmd_fd, "view-mrn=");
		EXPECT_NE(mrn, views[i]);
		end = expected + sprintf(expected, "rdma-device:\t%s\n", DEV->name);
		end += sprintf(end, "rdma-pd:\tpdn=%ld uid=0 handle=%u\n", pdn, mrs[i]->pd->handle);
		end += sprintf(end, "rdma-mr:\tmrn=%ld pdn=%ld length=%zu access=0x4 uid=0", mrn,
			       pdn, SIZE);
		end += sprintf(end, " view-mrn=%ld view-offset=0 view-length=%zu", views[i], SIZE);
		sprintf(end, " view-access=0x4 handle=%u\n", mrs[i]->handle);
		sprintf(path, "/proc/self/fdinfo/%d", mrs[i]->context->cmd_fd);
		ASSERT_EQ(0, file_read(path, text, sizeof(text)));
		EXPECT_STREQ(expected, strstr(text, "rdma-") ?: "");
	}
	EXPECT_NE(views[0], views[1]);

	/* Not even an administrator gets a hold on it by that number. */
	EXPECT_EQ(-EPERM, raw_revoke_id(RAW(self->maker->context), mrn));
}

static void check_joins(struct __test_metadata *_metadata, struct _test_data_reuse *self,
			const struct _fixture_variant_reuse *variant, char *first, char *second,
			size_t size, unsigned int access)
{
	struct ibv_mr *mr;

	ASSERT_NE(MAP_FAILED, first);
	ASSERT_NE(MAP_FAILED, second);
	if (access & IBV_ACCESS_LOCAL_WRITE)
		mem_fill(first + size - SIZE, SIZE, (uintptr_t)first);
	EXPECT_EQ(REUSE(FIRST), keep(self->maker, first, size, access));
	mr = reg(self->joiner, second, size, access);
	ASSERT_EQ(REUSE(JOINED), share_outcome(mr));
	EXPECT_EQ(0, PEER_READS(mr, second + size - SIZE, SIZE));
}

#define CHECK_JOINS(...) check_joins(_metadata, self, variant, __VA_ARGS__)

/* Each is done twice, as two of a kind can have one name and one inode number. */
TEST_F(reuse, anonymous_and_system_v_memory_joins)
{
	for (int i = 0; i < 2; i++) {
		char *bytes = map(NULL, SIZE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0), *again;
		int id = shmget(IPC_PRIVATE, SIZE, 0600);

		CHECK_JOINS(bytes, mremap(bytes, 0, SIZE, MREMAP_MAYMOVE), SIZE, ACCESS_RW);
		bytes = shmat(id, NULL, 0);
		again = shmat(id, NULL, 0);
		ASSERT_EQ(0, shmctl(id, IPC_RMID, NULL));
		CHECK_JOINS(bytes, again, SIZE, ACCESS_RW);
	}
}

TEST_F(reuse, huge_pages_join_in_whole_and_in_part)
{
	size_t huge = mem_huge_page_size();
	char *first, *second;
	int file;

	ASSERT_EQ(0, mem_add_huge_pages(2));
	self->huge_pages = 2;
	first = mem_map(2 * huge, MFD_HUGETLB, &file);
	ASSERT_NE(NULL, first);
	second = map(NULL, 2 * huge, RW, MAP_SHARED, file, 0);
	CHECK_JOINS(first, second, 2 * huge, ACCESS_RW);
	CHECK_JOINS(first + PAGE, second + PAGE, SIZE, ACCESS_RW);
	CHECK_JOINS(first + 2 * PAGE, second + 2 * PAGE, SIZE, ACCESS_RW);
	CHECK_JOINS(first + huge - 24, second + huge - 24, SIZE, ACCESS_RW);
}

TEST_F(reuse, file_may_be_open_read_only)
{
	char path[32];

	sprintf(path, "/proc/self/fd/%d", self->file);
	CHECK_JOINS(self->first, map(NULL, SIZE, PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0),
		    SIZE, ACCESS_READ);
}

TEST_F(reuse, mappings_may_be_cut_differently)
{
	ASSERT_EQ(0, madvise(self->first + PAGE, 2 * PAGE, MADV_DONTDUMP));
	ASSERT_EQ(0, madvise(self->second + 2 * PAGE, 5 * PAGE, MADV_DONTDUMP));
	CHECK_JOINS(self->first, self->second, SIZE, ACCESS_RW);
}

/* Half of SIZE from the start of each file */
static char *map_pair(int low, int high)
{
	char *bytes = map(NULL, SIZE, RW, MAP_SHARED, low, 0);

	if (bytes != MAP_FAILED &&
	    map(bytes + SIZE / 2, SIZE / 2, RW, MAP_SHARED, high, 0) == MAP_FAILED)
		return MAP_FAILED;
	return bytes;
}

/* All but the last start with the same page, and have one length. */
TEST_F(reuse, range_over_several_files_needs_them_all_the_same)
{
	int a = self->file, b, c;

	ASSERT_NE(NULL, mem_map(SIZE, 0, &b));
	ASSERT_NE(NULL, mem_map(SIZE, 0, &c));
	CHECK_JOINS(map_pair(a, b), map_pair(a, b), SIZE, ACCESS_RW);
	CHECK_JOINS(map_pair(a, c), map_pair(a, c), SIZE, ACCESS_RW);
	CHECK_JOINS(map_pair(a, a), map_pair(a, a), SIZE, ACCESS_RW);
	CHECK_JOINS(self->first, self->second, SIZE, ACCESS_RW);
	CHECK_JOINS(map_pair(b, a), map_pair(b, a), SIZE, ACCESS_RW);
	EXPECT_EQ(REUSE(JOINED), try(self->joiner, map_pair(a, b), SIZE, ACCESS_RW));
}

/* As DPDK does */
TEST_F(reuse, each_huge_page_may_be_a_file)
{
	size_t huge = mem_huge_page_size(), size = 6 * huge;
	char *bytes[2];
	int file;

	ASSERT_EQ(0, mem_add_huge_pages(size / huge));
	self->huge_pages = size / huge;
	for (int i = 0; i < 2; i++) {
		bytes[i] = map(NULL, size + huge, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		bytes[i] += -(uintptr_t)bytes[i] % huge;
	}
	for (size_t at = 0; at < size; at += huge) {
		ASSERT_NE(NULL, mem_map(huge, MFD_HUGETLB, &file));
		for (int i = 0; i < 2; i++)
			ASSERT_NE(MAP_FAILED, map(bytes[i] + at, huge, RW, MAP_SHARED, file, 0));
	}
	CHECK_JOINS(bytes[0], bytes[1], size, ACCESS_RW);
}

TEST_F(reuse, punched_page_is_not_joined_and_stays_with_its_mr)
{
	static const size_t holes[] = { 0, PAGES / 2, PAGES - 1 };
	struct ibv_mr *old = reg(self->maker, self->first, SIZE, ACCESS_RW);
	char *before = mem_map(SIZE, 0, NULL);

	ASSERT_EQ(REUSE(FIRST), share_outcome(old));
	for (size_t i = 0; i < ARRAY_SIZE(holes); i++) {
		memcpy(before, self->first, SIZE);
		ASSERT_EQ(0, punch(self->file, holes[i] * PAGE, PAGE));
		if (!i)
			EXPECT_EQ(0, peer_tries(self, DEV, peer_check_read, old,
						(uintptr_t)self->first, before, SIZE));
		CHECK_JOINS(self->first, self->second, SIZE, ACCESS_RW);
	}
}

TEST_F(reuse, file_that_is_written_anew_is_not_joined)
{
	ASSERT_EQ(REUSE(FIRST), keep(self->maker, self->first, SIZE, ACCESS_RW));
	ASSERT_EQ(0, ftruncate(self->file, 0));
	ASSERT_EQ(0, ftruncate(self->file, SIZE));
	CHECK_JOINS(self->first, self->second, SIZE, ACCESS_RW);
}

/* It works, is one MR, and can be exported as any other in a shareable PD can. */
static void check_ordinary(struct __test_metadata *_metadata, struct _test_data_reuse *self,
			   const struct _fixture_variant_reuse *variant, int outcome, char *bytes,
			   size_t size, unsigned int access)
{
	long mrs = live_mrs(self, DEV);
	struct ibv_mr *mr = reg(self->joiner, bytes, size, access);

	ASSERT_EQ(outcome, share_outcome(mr));
	EXPECT_EQ(mrs + 1, live_mrs(self, DEV));
	EXPECT_EQ(0, PEER_WRITES(mr, bytes, size));
	EXPECT_LE(0, share_export_mr(mr));
}

#define CHECK_ORDINARY(...) check_ordinary(_metadata, self, variant, __VA_ARGS__)

TEST_F(reuse, small_registration_is_ordinary)
{
	const size_t small = REUSE_SMALL_PAGES * PAGE;

	CHECK_ORDINARY(REUSE(SMALL), self->first, 1, ACCESS_RW);
	CHECK_ORDINARY(REUSE(SMALL), self->first, small, ACCESS_RW);
	CHECK_ORDINARY(REUSE(SMALL), self->second, small, ACCESS_RW);
	EXPECT_EQ(REUSE(FIRST), try(self->maker, self->first, small + 1, ACCESS_RW));
}

TEST_F(reuse, private_memory_is_ordinary)
{
	char *page = self->second + 9 * PAGE;

	ASSERT_EQ(REUSE(FIRST), keep(self->maker, self->first, SIZE, ACCESS_RW));
	CHECK_ORDINARY(REUSE(MEMORY), map(NULL, SIZE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		       SIZE, ACCESS_RW);
	CHECK_ORDINARY(REUSE(MEMORY), map(NULL, SIZE, RW, MAP_PRIVATE, self->file, 0), SIZE,
		       ACCESS_RW);
	ASSERT_EQ(page, map(page, PAGE, RW, MAP_PRIVATE, self->file, 9 * PAGE));
	CHECK_ORDINARY(REUSE(MEMORY), self->second, SIZE, ACCESS_RW);
	EXPECT_NE(0, memcmp(page, self->first + 9 * PAGE, PAGE));
}

TEST_F(reuse, flag_that_no_view_has_makes_it_ordinary)
{
	CHECK_ORDINARY(REUSE(ACCESS), self->first, SIZE, ACCESS_RW | IBV_ACCESS_MW_BIND);
	CHECK_ORDINARY(REUSE(ACCESS), self->second, SIZE, ACCESS_RW | IBV_ACCESS_MW_BIND);
}

/* Whatever a driver makes of these, the mark does not change it. */
TEST_F(reuse, odd_request_gets_the_usual_answer)
{
	const struct {
		uint64_t length, iova;
		uint32_t access;
	} requests[] = {
		{ 0, 0, ACCESS_RW },
		{ SIZE, 1, ACCESS_RW },
		{ SIZE, -(uint64_t)SIZE, ACCESS_RW },
		{ 1ULL << 32, 0, ACCESS_RW },
		{ 1ULL << 42, 0, ACCESS_RW },
		{ UINT64_MAX, 0, ACCESS_RW },
		{ SIZE, 0, IBV_ACCESS_REMOTE_WRITE },
		{ SIZE, 0, ACCESS_RW | IBV_ACCESS_ZERO_BASED },
		{ SIZE, (uintptr_t)self->second, ACCESS_RW | IBV_ACCESS_ON_DEMAND },
		{ SIZE, 0, ACCESS_RW | IBV_ACCESS_HUGETLB },
		{ SIZE, 0, ACCESS_RW | IB_UVERBS_ACCESS_OPTIONAL_LAST },
		{ SIZE, 0, ACCESS_RW | 1U << 19 },
	};
	struct raw *ctx = RAW(self->joiner->context);
	const int pds[] = { raw_open_pd(ctx, self->name, 0), self->joiner->handle };

	ASSERT_EQ(REUSE(FIRST), keep(self->maker, self->first, SIZE, ACCESS_RW));
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		int ret[2];

		for (int j = 0; j < 2; j++) {
			ret[j] = raw_reg_mr(ctx, pds[j], self->second, requests[i].length,
					    requests[i].iova, requests[i].access, NULL);
			if (ret[j] >= 0)
				ret[j] = raw_dereg_mr(ctx, ret[j], RAW_WRITE);
		}
		EXPECT_EQ(ret[0], ret[1])
			TH_LOG("request %zu of the list", i);
	}
}

static long pinned_by(struct ibv_mr *mr)
{
	struct ib_uverbs_share_reuse_info info;
	struct raw ctx;

	if (!mr)
		return -errno;
	ctx = share_raw(mr->context);
	return raw_query_reuse(&ctx, mr->handle, &info) < 0 ? -EBADE : (long)info.pinned;
}

TEST_F(reuse, query_tells_what_each_registration_pinned)
{
	EXPECT_EQ(SIZE, pinned_by(reg(self->maker, self->first, SIZE, ACCESS_RW)));
	EXPECT_EQ(0, pinned_by(reg(self->joiner, self->second, SIZE, ACCESS_RW)));
	/* Other rights and other cuts take entries, but still share the pins. */
	EXPECT_EQ(0, pinned_by(reg(self->joiner, self->second, SIZE, IBV_ACCESS_LOCAL_WRITE)));
	EXPECT_EQ(SIZE, pinned_by(reg(self->joiner, self->second, 2 * SIZE, ACCESS_RW)));
	EXPECT_EQ(self->start.pins + 2 * PAGES, usage_pins());
	EXPECT_EQ(2 * PAGE, pinned_by(reg(self->joiner, self->second + 1, PAGE, ACCESS_RW)));
}

TEST_F(reuse, only_a_view_in_the_same_pd_joins)
{
	struct ibv_mr *mr = reg(self->maker, self->first, PAGE, ACCESS_RW);
	struct ib_uverbs_share_mr_info info;
	int fd;

	ASSERT_NE(NULL, mr);
	fd = share_export_mr(mr);
	mr = share_import_mr(self->joiner, fd, &info);
	EXPECT_EQ(REUSE(NOT_ASKED), share_outcome(mr));
	/* It is the same MR. */
	EXPECT_EQ(PAGE, pinned_by(mr));
	mr = share_view_mr(self->joiner, fd, NULL, NULL, &info);
	EXPECT_EQ(REUSE(JOINED), share_outcome(mr));
	EXPECT_EQ(0, pinned_by(mr));
	mr = share_view_mr(ibv_alloc_pd(self->joiner->context), fd, NULL, NULL, &info);
	EXPECT_EQ(REUSE(NOT_ASKED), share_outcome(mr));
}

SHARE_MAIN_WITH_PINS(IB_UVERBS_SHARE_CAP_DOMAIN)
