/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Malformed requests. Each test takes a valid request for every method that the
 * program lists, spoils one thing at a time, and checks the errno and that
 * nothing was left behind.
 *
 * This is also built for 32 bits, so it uses no library but libc.
 */
#ifndef RDMA_SHARE_ABI_H
#define RDMA_SHARE_ABI_H

#include <assert.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>

#include "../kselftest_harness.h"
#include "lib/raw_share.h"
#include "lib/util.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT (3 * DEADLINE_MS / 1000)

#define PAGE ((size_t)getpagesize())
#define SIZE (2 * PAGE)
#define ACCESS (IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_READ)
/* Both halves matter, to show a field that is cut to 32 bits. */
#define MR_IOVA 0x1234567800000000ULL
#define UNKNOWN_ATTR 15
#define POISON 0xa5
#define LINK "rdmatest-abi"

/* FD is an export fd, and FILE_FD a regular file. OUT_PAIR is 16 bytes. */
enum role { END, NEW, PD, MR, FD, FILE_FD, OUT_FD, OUT_INFO, OUT_CAPS, OUT_PAIR, OPTIONAL };

/**
 * struct method - A method, with ids spelled out: built programs depend on them
 * @name: For messages
 * @object: UVERBS_OBJECT_*
 * @id: Its id in that object
 * @attrs: What each attribute is for, by id
 * @add_optional: Adds a valid input for the OPTIONAL attribute of that id
 */
struct method {
	const char *name;
	uint16_t object;
	uint16_t id;
	enum role attrs[8];
	void (*add_optional)(int id);
};

/* The methods to test. The last has no name. */
extern const struct method methods[];

static struct {
	struct raw ctx;
	char *pages;
	int pd;
	int mr;
	int fd;
	int file;
	struct ib_uverbs_reg_mr_resp keys;
	/* The numbers that the next handle and fd get, unless one leaks */
	int next_handle;
	int next_fd;

	/* The request being spoiled, which has a page to itself */
	const struct method *method;
	union raw_req *req;
	union {
		int32_t fd;
		uint64_t caps;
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

	t.pages = map_pages(SIZE);
	t.mr = raw_reg_mr(&t.ctx, t.pd, t.pages, SIZE, MR_IOVA, ACCESS, &t.keys);
	t.fd = raw_export_mr(&t.ctx, t.mr);
	ASSERT_LE(0, t.fd);
	t.file = memfd_create("file", 0);
	ASSERT_LE(0, t.file);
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
	union raw_req *req = t.req;

	t.method = method;
	memset(&t.out, POISON, sizeof(t.out));
	raw_req_init(req, &t.ctx, method->object, method->id);

	for (int id = 0; method->attrs[id]; id++) {
		enum role role = method->attrs[id];

		if (role == NEW)
			raw_req_attr(req, id, 0, 0);
		else if (role == PD || role == MR)
			raw_req_handle(req, id, role == PD ? t.pd : t.mr);
		else if (role == FD || role == FILE_FD)
			raw_req_handle(req, id, role == FD ? t.fd : t.file);
		else if (role == OUT_FD)
			raw_req_out(req, id, &t.out, sizeof(t.out.fd));
		else if (role == OUT_INFO)
			raw_req_out(req, id, &t.out, sizeof(t.out.info));
		else if (role == OUT_CAPS)
			raw_req_out(req, id, &t.out, sizeof(t.out.caps));
		else if (role == OUT_PAIR)
			raw_req_out(req, id, &t.out, 2 * sizeof(uint64_t));
		else
			method->add_optional(id);
	}
	return req->hdr.attrs;
}

/* Sends the request, releases whatever it made, and returns its errno. */
static int send_request(void)
{
	uint32_t handle;

	if (raw_call(&t.ctx, t.req))
		return errno;
	if (t.method->attrs[0] == OUT_CAPS || t.method->attrs[1] == OUT_PAIR)
		return 0;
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

TEST_F(abi, only_optional_attributes_may_be_missing)
{
	struct ib_uverbs_ioctl_hdr *hdr = &t.req->hdr;
	const struct method *m = NULL;
	int id;

	while (next_attr(&m, &id)) {
		struct ib_uverbs_attr *attrs = build(m);

		attrs[id] = attrs[--hdr->num_attrs];
		hdr->length -= sizeof(*attrs);
		EXPECT_ATTR_ERRNO(id, m->attrs[id] == OPTIONAL ? 0 : EINVAL);
	}
}

TEST_F(abi, duplicates_are_refused)
{
	const struct method *m = NULL;
	int id;

	while (next_attr(&m, &id)) {
		struct ib_uverbs_attr *attr = &build(m)[id];

		raw_req_attr(t.req, id, attr->len, attr->data);
		EXPECT_ATTR_ERRNO(id, EINVAL);
	}
}

TEST_F(abi, unknown_attribute_is_ignored_unless_mandatory)
{
	for (const struct method *m = methods; m->name; m++) {
		build(m);
		raw_req_attr(t.req, UNKNOWN_ATTR, 0, 0);
		EXPECT_ERRNO(EPROTONOSUPPORT);

		build(m);
		raw_req_attr(t.req, UNKNOWN_ATTR, 0, 0)->flags = 0;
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

	ASSERT_EQ(0, mprotect(read_only, PAGE, PROT_READ));
	ASSERT_EQ(0, mprotect(hole, PAGE, PROT_NONE));
	while (next_attr(&m, &id)) {
		enum role role = m->attrs[id];

		/* A short input is no pointer. */
		if (role != OUT_FD && role != OUT_CAPS && build(m)[id].len <= sizeof(uint64_t))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
			build(m)[id].data = bad[i];
			EXPECT_ATTR_ERRNO(id, EFAULT);
		}
		if (role == OPTIONAL)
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

TEST_F(abi, high_bits_of_an_fd_are_not_dropped)
{
	const struct method *m = NULL;
	int id;

	while (next_attr(&m, &id)) {
		if (m->attrs[id] != FD && m->attrs[id] != FILE_FD)
			continue;
		build(m)[id].data |= 1ULL << 32;
		EXPECT_ATTR_ERRNO(id, EINVAL);
	}
}

TEST_F(abi, wrong_handles_and_fds_are_refused)
{
	const int64_t fds[] = { -1, INT_MIN, INT_MAX, t.next_fd, t.ctx.fd };
	const struct method *m = NULL;
	int id;

	while (next_attr(&m, &id)) {
		enum role role = m->attrs[id];

		for (size_t i = 0; (role == FD || role == FILE_FD) && i < ARRAY_SIZE(fds); i++) {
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
		/* No object has a method with this id. */
		build(m);
		hdr->method_id = 15;
		EXPECT_ERRNO(EPROTONOSUPPORT);
	}
}

#endif /* RDMA_SHARE_ABI_H */
