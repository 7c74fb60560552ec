// SPDX-License-Identifier: GPL-2.0
/*
 * Malformed requests. Each test takes a valid request for every method, spoils
 * one thing at a time, and checks the errno and that nothing was left behind.
 *
 * This is also built as a 32-bit program, so it uses no library but libc.
 */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>

#include "../kselftest_harness.h"
#include "lib/raw.h"
#include "lib/util.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT (3 * DEADLINE_MS / 1000)

#define PAGE ((size_t)getpagesize())
#define SIZE (2 * PAGE)
#define ACCESS (IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_READ)
/* Both halves matter, to show a field that is cut to 32 bits. */
#define MR_IOVA 0x1234567800000000ULL
#define VIEW_IOVA 0xfedcba9800000001ULL
#define UNKNOWN_ATTR 15
#define POISON 0xa5
#define LINK "share-abi"

static_assert(sizeof(struct ib_uverbs_share_range) == 24, "range");
static_assert(sizeof(struct ib_uverbs_share_mr_info) == 32, "info");

enum role { END, NEW, PD, MR, FD, OUT_FD, OUT_INFO, RANGE, IOVA };

/* The ids are spelled out, as programs that are already built depend on them. */
static const struct method {
	const char *name;
	uint16_t object;
	uint16_t id;
	enum role attrs[7];
} methods[] = {
	{ "PD_ALLOC_SHAREABLE", UVERBS_OBJECT_PD, 18, { NEW } },
	{ "PD_EXPORT", UVERBS_OBJECT_PD, 19, { PD, OUT_FD } },
	{ "PD_IMPORT", UVERBS_OBJECT_PD, 20, { NEW, FD } },
	{ "MR_VIEW", UVERBS_OBJECT_MR, 18, { NEW, FD, PD, OUT_INFO, RANGE, IOVA } },
	{ "MR_EXPORT", UVERBS_OBJECT_MR, 19, { MR, OUT_FD, RANGE } },
	{ "MR_IMPORT", UVERBS_OBJECT_MR, 20, { NEW, FD, PD, OUT_INFO } },
	{}
};

static const struct method *const mr_view = &methods[3], *const mr_import = &methods[5];

static struct {
	struct raw ctx;
	int pd;
	int mr;
	int fd;
	struct ib_uverbs_reg_mr_resp keys;
	/* The numbers that the next handle and fd get, unless one leaks */
	int next_handle;
	int next_fd;

	/* The request being spoiled, which has a page to itself */
	const struct method *method;
	union uverbs_req *req;
	struct ib_uverbs_share_range range;
	union {
		int32_t fd;
		struct ib_uverbs_share_mr_info info;
		uint8_t bytes[64];
	} out;
} t;

FIXTURE(abi) {
	bool made_device;
};

FIXTURE_VARIANT(abi) {
	const char *driver;
	uint32_t driver_id;
};

FIXTURE_VARIANT_ADD(abi, rxe) { "rxe", RDMA_DRIVER_RXE };
FIXTURE_VARIANT_ADD(abi, siw) { "siw", RDMA_DRIVER_SIW };

/* A device refuses a request that has another driver's id. */
static int open_first(struct raw *ctx, uint32_t driver_id)
{
	int ret = -ENODEV;
	glob_t cdevs;

	if (glob("/dev/infiniband/uverbs*", 0, NULL, &cdevs))
		return ret;
	for (size_t i = 0; ret && i < cdevs.gl_pathc; i++)
		ret = raw_open(ctx, basename(cdevs.gl_pathv[i]), driver_id);
	globfree(&cdevs);
	return ret;
}

static int next_handle(const struct raw *ctx)
{
	int pd = raw_alloc_pd(ctx);

	return pd < 0 ? pd : raw_dealloc_pd(ctx, pd, RAW_WRITE) ?: pd;
}

static int next_fd(void)
{
	int fd = dup(STDERR_FILENO);

	return close(fd) ?: fd;
}

static char *map_pages(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void remove_device(void)
{
	RUN("rdma", "link", "delete", LINK);
	RUN("ip", "link", "delete", LINK);
}

FIXTURE_SETUP(abi)
{
	int ret = open_first(&t.ctx, variant->driver_id);

	if (ret && !RUN("ip", "link", "add", LINK, "up", "type", "dummy")) {
		self->made_device = true;
		RUN("rdma", "link", "add", LINK, "type", variant->driver, "netdev", LINK);
		ret = open_first(&t.ctx, variant->driver_id);
	}
	t.pd = ret ?: raw_alloc_shareable_pd(&t.ctx);
	if (ret || t.pd == -EPROTONOSUPPORT) {
		if (!ret)
			close(t.ctx.fd);
		if (self->made_device)
			remove_device();
		SKIP(return, "needs CONFIG_INFINIBAND_USER_SHARE and a %s device", variant->driver);
	}

	t.mr = raw_reg_mr(&t.ctx, t.pd, map_pages(SIZE), SIZE, MR_IOVA, ACCESS, &t.keys);
	t.fd = raw_export_mr(&t.ctx, t.mr, NULL);
	ASSERT_LE(0, t.fd);
	t.req = (void *)map_pages(PAGE);
	ASSERT_NE(MAP_FAILED, t.req);
	t.next_handle = next_handle(&t.ctx);
	t.next_fd = next_fd();
}

/* A reference left on the MR would keep it pinned, and one on the PD's handle busy. */
FIXTURE_TEARDOWN(abi)
{
	long pinned = -1;

	EXPECT_EQ(t.next_handle, next_handle(&t.ctx));
	EXPECT_EQ(t.next_fd, next_fd());
	EXPECT_EQ(0, close(t.fd));
	EXPECT_EQ(0, raw_dereg_mr(&t.ctx, t.mr, RAW_WRITE));
	EXPECT_EQ(0, raw_dealloc_pd(&t.ctx, t.pd, RAW_WRITE));
	EXPECT_EQ(0, file_number("/proc/self/status", "VmPin:", &pinned));
	EXPECT_EQ(0, pinned);
	close(t.ctx.fd);
	if (self->made_device)
		remove_device();
}

/* Builds a valid request for @method, in which attribute n has id n. */
static struct ib_uverbs_attr *build(const struct method *method)
{
	union uverbs_req *req = t.req;
	uint64_t iova = VIEW_IOVA;

	t.method = method;
	t.range = (struct ib_uverbs_share_range){ 1, PAGE, IB_UVERBS_ACCESS_REMOTE_READ, 0 };
	memset(&t.out, POISON, sizeof(t.out));
	uverbs_req_init(req, t.ctx.driver_id, method->object, method->id);

	for (int id = 0; method->attrs[id]; id++) {
		enum role role = method->attrs[id];

		if (role == NEW)
			uverbs_req_new(req, id);
		else if (role == PD || role == MR)
			uverbs_req_handle(req, id, role == PD ? t.pd : t.mr);
		else if (role == FD)
			uverbs_req_fd(req, id, t.fd);
		else if (role == OUT_FD)
			uverbs_req_out(req, id, &t.out, sizeof(t.out.fd));
		else if (role == OUT_INFO)
			uverbs_req_out(req, id, &t.out, sizeof(t.out.info));
		else if (role == RANGE)
			uverbs_req_in(req, id, &t.range, sizeof(t.range));
		else
			uverbs_req_in(req, id, &iova, sizeof(iova));
	}
	return req->hdr.attrs;
}

/* Sends the request, releases whatever it made, and returns its errno. */
static int send_request(void)
{
	uint32_t handle;

	if (uverbs_req_call(t.req, t.ctx.fd))
		return errno;
	if (t.method->attrs[0] != NEW)
		return close(t.out.fd);
	handle = t.req->hdr.attrs[0].data;
	if (t.method->object == UVERBS_OBJECT_PD)
		return raw_dealloc_pd(&t.ctx, handle, RAW_IOCTL);
	return raw_dereg_mr(&t.ctx, handle, RAW_IOCTL);
}

static void expect(struct __test_metadata *_metadata, int line, int id, int err)
{
	EXPECT_EQ(err, send_request())
		TH_LOG("line %d: %s, attribute %d", line, t.method->name, id);
}

#define EXPECT_ERRNO(err) expect(_metadata, __LINE__, -1, err)
#define EXPECT_ATTR_ERRNO(id, err) expect(_metadata, __LINE__, id, err)

/* Steps through each attribute of each method. */
static bool next_attr(const struct method **m, int *id)
{
	if (!*m) {
		*m = methods;
		*id = 0;
	} else if (!(*m)->attrs[++*id]) {
		++*m;
		*id = 0;
	}
	return (*m)->name;
}

TEST_F(abi, valid_requests_succeed)
{
	for (const struct method *m = methods; m->name; m++) {
		build(m);
		EXPECT_ERRNO(0);
	}
}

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

	build(mr_view);
	EXPECT_ERRNO(0);
	EXPECT_EQ(VIEW_IOVA, info->iova);
	EXPECT_EQ(t.range.length, info->length);
	EXPECT_NE(t.keys.rkey, info->rkey);
	EXPECT_EQ(t.range.access, info->access);
	EXPECT_EQ(0, info->reserved);
	EXPECT_EQ(POISON, t.out.bytes[sizeof(*info)]);
}

TEST_F(abi, sizes_are_exact)
{
	const struct method *m = NULL;
	int id;

	while (next_attr(&m, &id)) {
		int len = build(m)[id].len;
		const int wrong[] = { 0, len - 4, len - 1, len + 1, len + 8, UINT16_MAX };

		for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
			if (wrong[i] < 0 || wrong[i] == len)
				continue;
			build(m)[id].len = wrong[i];
			EXPECT_ATTR_ERRNO(id, EINVAL);
		}
	}
}

TEST_F(abi, only_range_and_iova_may_be_missing)
{
	struct ib_uverbs_ioctl_hdr *hdr = &t.req->hdr;
	const struct method *m = NULL;
	int id;

	while (next_attr(&m, &id)) {
		struct ib_uverbs_attr *attrs = build(m);

		/* Without its range a view starts at the start of a page. */
		if (m == mr_view && m->attrs[id] == RANGE)
			attrs[id + 1].data &= -(uint64_t)PAGE;
		attrs[id] = attrs[--hdr->num_attrs];
		hdr->length -= sizeof(*attrs);
		EXPECT_ATTR_ERRNO(id, m->attrs[id] == RANGE || m->attrs[id] == IOVA ? 0 : EINVAL);
	}
}

TEST_F(abi, duplicates_are_refused)
{
	const struct method *m = NULL;
	int id;

	while (next_attr(&m, &id)) {
		struct ib_uverbs_attr *attr = &build(m)[id];

		uverbs_req_attr(t.req, id, attr->len, attr->data);
		EXPECT_ATTR_ERRNO(id, EINVAL);
	}
}

TEST_F(abi, unknown_attribute_is_ignored_unless_mandatory)
{
	for (const struct method *m = methods; m->name; m++) {
		build(m);
		uverbs_req_attr(t.req, UNKNOWN_ATTR, 0, 0);
		EXPECT_ERRNO(EPROTONOSUPPORT);

		build(m);
		uverbs_req_attr(t.req, UNKNOWN_ATTR, 0, 0)->flags = 0;
		EXPECT_ERRNO(0);
	}
}

TEST_F(abi, bad_pointers_fault)
{
	char *read_only = map_pages(3 * PAGE), *hole = read_only + 2 * PAGE;
	const uint64_t bad[] = { 0, (uintptr_t)hole, (uintptr_t)hole - 2, 0xffffffff00000000ULL,
				 UINT64_MAX };
	const struct method *m = NULL;
	int id;

	ASSERT_EQ(0, mprotect(read_only, PAGE, PROT_READ) ?: mprotect(hole, PAGE, PROT_NONE));
	while (next_attr(&m, &id)) {
		enum role role = m->attrs[id];

		if (role != OUT_FD && role != OUT_INFO && role != RANGE)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
			build(m)[id].data = bad[i];
			EXPECT_ATTR_ERRNO(id, EFAULT);
		}
		if (role == RANGE)
			continue;
		build(m)[id].data = (uintptr_t)read_only;
		EXPECT_ATTR_ERRNO(id, EFAULT);
	}
}

/* The kernel stores a new handle, and marks an output, in the request itself. */
TEST_F(abi, read_only_request_faults)
{
	for (const struct method *m = methods; m->name; m++) {
		build(m);
		ASSERT_EQ(0, mprotect(t.req, PAGE, PROT_READ));
		EXPECT_ERRNO(EFAULT);
		ASSERT_EQ(0, mprotect(t.req, PAGE, PROT_READ | PROT_WRITE));
	}
}

TEST_F(abi, reserved_fields_must_be_zero)
{
	const struct method *m = NULL;
	int id;

	while (next_attr(&m, &id)) {
		build(m)[id].attr_data.reserved = 1;
		EXPECT_ATTR_ERRNO(id, EINVAL);

		for (int bit = 0; m->attrs[id] == RANGE && bit < 32; bit++) {
			build(m);
			t.range.reserved = 1U << bit;
			EXPECT_ATTR_ERRNO(id, EINVAL);
		}
	}
	for (m = methods; m->name; m++) {
		build(m);
		t.req->hdr.reserved1 = 1;
		EXPECT_ERRNO(EPROTONOSUPPORT);
		build(m);
		t.req->hdr.reserved2 = 1;
		EXPECT_ERRNO(EPROTONOSUPPORT);
	}
}

TEST_F(abi, high_bits_are_not_dropped)
{
	const uint64_t high = 1ULL << 32;
	const struct method *m = NULL;
	int id;

	while (next_attr(&m, &id)) {
		if (m->attrs[id] == FD) {
			build(m)[id].data |= high;
			EXPECT_ATTR_ERRNO(id, EINVAL);
		} else if (m->attrs[id] == RANGE) {
			build(m);
			t.range.offset |= high;
			EXPECT_ATTR_ERRNO(id, EINVAL);
			build(m);
			t.range.length |= high;
			EXPECT_ATTR_ERRNO(id, EINVAL);
		}
	}
}

TEST_F(abi, wrong_handles_and_fds_are_refused)
{
	const int64_t fds[] = { -1, INT_MIN, INT_MAX, t.next_fd, t.ctx.fd };
	const struct method *m = NULL;
	int id;

	while (next_attr(&m, &id)) {
		enum role role = m->attrs[id];

		for (size_t i = 0; role == FD && i < ARRAY_SIZE(fds); i++) {
			build(m)[id].data_s64 = fds[i];
			EXPECT_ATTR_ERRNO(id, EBADF);
		}
		if (role != PD && role != MR)
			continue;
		/* Where the call makes a handle, this is the one that it is making. */
		build(m)[id].data = t.next_handle;
		EXPECT_ATTR_ERRNO(id, ENOENT);
		build(m)[id].data = role == PD ? t.mr : t.pd;
		EXPECT_ATTR_ERRNO(id, EINVAL);
		build(m)[id].data_s64 = -1;
		EXPECT_ATTR_ERRNO(id, EINVAL);
	}
}

TEST_F(abi, bad_headers_are_refused)
{
	struct ib_uverbs_ioctl_hdr *hdr = &t.req->hdr;

	for (const struct method *m = methods; m->name; m++) {
		build(m);
		hdr->length--;
		EXPECT_ERRNO(EINVAL);
		build(m);
		hdr->num_attrs++;
		EXPECT_ERRNO(EINVAL);
		build(m);
		hdr->driver_id = RDMA_DRIVER_UNKNOWN;
		EXPECT_ERRNO(EINVAL);
		/* Kept for revoking a grant */
		build(m);
		hdr->method_id = 17;
		EXPECT_ERRNO(EPROTONOSUPPORT);
	}
}

TEST_HARNESS_MAIN
