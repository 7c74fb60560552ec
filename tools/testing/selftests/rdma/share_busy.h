/* SPDX-License-Identifier: GPL-2.0 */
/* Checking that an object keeps the PD handle that it was made through busy. */
#ifndef RDMA_SHARE_BUSY_H
#define RDMA_SHARE_BUSY_H

#include "share_fixture.h"

FIXTURE(busy) {
	struct usage start;
	struct holder owner;
	struct ibv_context *other;
	struct conn conn;
	void *pool;
	int fd;
};

ALL_VARIANTS(busy);

FIXTURE_SETUP(busy)
{
	TARGET_SETUP();
	self->pool = mem_map(PAGE, 0, NULL);
	ASSERT_NE(NULL, self->pool);
	holder_init(&self->owner, DEV);
	self->fd = holder_share(&self->owner, self->pool, PAGE, ACCESS_RW);
	ASSERT_LE(0, self->fd);
	/* For its CQ and its path. */
	ASSERT_EQ(0, conn_open(&self->conn, self->owner.pd));
	self->other = ibv_open_device(DEV->ibv);
	ASSERT_NE(NULL, self->other);
}

FIXTURE_TEARDOWN_PARENT(busy)
{
	TARGET_TEARDOWN();
}

/* Each make_*() returns the handle of a new child of @pd, or a negative errno. */
struct parent {
	struct ibv_pd *pd;
	struct raw raw;
	struct ibv_cq *cq;
	struct ibv_ah_attr path;
	void *pool;
	int fd;
};

/* An InfiniBand port has no WQs, and its provider makes AHs without the kernel. */
enum drivers { ANY, ROCE, SOFT, ROCE_ADAPTER };

struct child {
	const char *name;
	int (*make)(struct parent *p);
	enum drivers drivers;
	uint16_t object;
	uint16_t destroy;
};

static int destroy(struct parent *p, const struct child *child, uint32_t handle)
{
	union raw_req req;
	uint32_t events;

	/* Each of these methods takes the handle first, then room for an event count. */
	raw_req_init(&req, &p->raw, child->object, child->destroy);
	raw_req_handle(&req, 0, handle);
	if (child->object != UVERBS_OBJECT_MR && child->object != UVERBS_OBJECT_AH)
		raw_req_out(&req, 1, &events, sizeof(events));
	return raw_call(&p->raw, &req);
}

static struct parent parent_of(struct _test_data_busy *self, const struct dev *dev,
			       struct ibv_pd *pd)
{
	return (struct parent){
		.pd = pd,
		.raw = { self->owner.context->cmd_fd, dev->driver_id },
		.cq = self->conn.cq,
		.path = self->conn.path,
		.pool = self->pool,
		.fd = self->fd,
	};
}

/* Takes @p's PD handle through the life of two children, and deallocates it. */
static void check_child(struct __test_metadata *_metadata, struct parent *p,
			const struct raw *other, const struct child *child, enum raw_path path)
{
	int handles[] = { child->make(p), child->make(p) };
	int pd_fd = raw_export_pd(&p->raw, p->pd->handle);

	ASSERT_TRUE(handles[0] >= 0 && handles[1] >= 0)
		TH_LOG("cannot make a %s: %d", child->name, handles[1]);

	/* Other handles for the same PD are free to go, here and elsewhere. */
	EXPECT_EQ(0, raw_dealloc_pd(&p->raw, raw_import_pd(&p->raw, pd_fd), path));
	EXPECT_EQ(0, raw_dealloc_pd(other, raw_import_pd(other, pd_fd), path));
	close(pd_fd);

	for (size_t i = 0; i < ARRAY_SIZE(handles); i++) {
		ASSERT_EQ(-EBUSY, raw_dealloc_pd(&p->raw, p->pd->handle, path))
			TH_LOG("not busy with a %s", child->name);
		ASSERT_EQ(0, destroy(p, child, handles[i]));
	}
	ASSERT_EQ(0, raw_dealloc_pd(&p->raw, p->pd->handle, path))
		TH_LOG("still busy after a %s", child->name);
}

static void check_each_path(struct __test_metadata *_metadata, struct _test_data_busy *self,
			    const struct dev *dev, const struct child *child, bool imported)
{
	struct raw other = { self->other->cmd_fd, dev->driver_id };
	struct ibv_context *context = self->owner.context;
	struct usage before;

	ASSERT_EQ(0, usage_read(&before, &meter, dev));
	for (enum raw_path path = RAW_WRITE; path <= RAW_IOCTL; path++) {
		struct ibv_pd *pd = imported ? share_import_pd(context, self->fd) :
					       share_alloc_pd(context);
		struct parent p = parent_of(self, dev, pd);

		ASSERT_NE(NULL, pd);
		check_child(_metadata, &p, &other, child, path);
	}
	EXPECT_TRUE(usage_is(dev, &before))
		TH_LOG("after a %s", child->name);
}

#endif /* RDMA_SHARE_BUSY_H */
