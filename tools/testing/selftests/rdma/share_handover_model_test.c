// SPDX-License-Identifier: GPL-2.0
/*
 * Contexts make random calls on CQs and QPs, and now and then one is closed. A
 * model that keeps no count predicts the errno of each call, which fds poll
 * readable, and the kernel's counts. A seed always gives the same calls.
 */
#include "lib/stress.h"
#include "share_handover.h"

#define CALLS 6000
#define CALLS_PER_AUDIT 16
#define CONTEXTS 2
#define HANDLES 8
#define FDS 8
/* A holder reaches at most a QP and two CQs. Object 0 never lives. */
#define OBJECTS (3 * (CONTEXTS * HANDLES + FDS) + 1)
#define NO_HANDLE 1000
/* One argument in this many is chosen with no regard for what is valid. */
#define CARELESS 10
#define MAX_ERRNO 128

enum kind { NONE, CQ, QP };
/* Each context has a handle for all of these. The last is its own. */
enum { FIRST_PD, SECOND_PD, PRIVATE_PD, PDS };
enum action { CREATE, EXPORT, ADOPT, DESTROY, ACTIONS };

struct object {
	enum kind kind;
	bool exported;
	uint32_t size, qpn;
	int pd, send_cq, recv_cq;
};

/* What the model says a handle or fd is of, and the kernel's number for it */
struct slot {
	int object, number;
};

static struct object objects[OBJECTS];
static struct slot fds[FDS];
static struct context {
	struct raw raw;
	int pds[PDS];
	struct slot handles[HANDLES];
} contexts[CONTEXTS];

static struct rng rng;
static int pd_fds[PRIVATE_PD];
static unsigned long seen[ACTIONS][QP + 1][MAX_ERRNO];

static struct slot *handle_of(struct context *c, int object)
{
	for (struct slot *s = c->handles; s < c->handles + HANDLES; s++)
		if (s->object == object)
			return s;
	return NULL;
}

static bool is_owned(int object)
{
	for (int i = 0; i < CONTEXTS; i++)
		if (handle_of(&contexts[i], object))
			return true;
	return false;
}

static void free_unreachable(void)
{
	bool reached[OBJECTS] = {};

	for (int i = 0; i < FDS; i++)
		reached[fds[i].object] = true;
	for (int i = 1; i < OBJECTS; i++)
		reached[i] |= is_owned(i);
	for (int i = 1; i < OBJECTS; i++) {
		reached[objects[i].send_cq] |= reached[i];
		reached[objects[i].recv_cq] |= reached[i];
	}
	for (int i = 1; i < OBJECTS; i++)
		if (!reached[i])
			objects[i] = (struct object){};
}

static bool has_owned_qp(int cq)
{
	for (int i = 1; i < OBJECTS; i++)
		if ((objects[i].send_cq == cq || objects[i].recv_cq == cq) && is_owned(i))
			return true;
	return false;
}

static int check_handle(const struct slot *handle, enum kind kind)
{
	if (!handle->object)
		return -ENOENT;
	return objects[handle->object].kind == kind ? 0 : -EINVAL;
}

static int predict_export(const struct slot *handle, enum kind kind)
{
	const struct object *o = &objects[handle->object];

	if (check_handle(handle, kind) || kind == CQ)
		return check_handle(handle, kind);
	return o->pd != PRIVATE_PD && objects[o->send_cq].exported &&
	       objects[o->recv_cq].exported ? 0 : -EPERM;
}

static int predict_adopt(const struct slot *handle, const struct slot *fd, enum kind kind)
{
	const struct object *blank = &objects[handle->object], *o = &objects[fd->object];

	if (check_handle(handle, kind))
		return check_handle(handle, kind);
	if (o->kind != kind)
		return fd->object ? -EINVAL : -EBADF;
	if (is_owned(fd->object) || blank->exported || has_owned_qp(handle->object))
		return -EBUSY;
	return blank->size == o->size && blank->pd == o->pd && blank->send_cq == o->send_cq &&
	       blank->recv_cq == o->recv_cq ? 0 : -EINVAL;
}

/* A slot that is for an object of @kind if there is one, and any other if not */
static struct slot *draw(struct slot *slots, int count, enum kind kind)
{
	int first = rng_below(&rng, count);

	for (int i = 0; i < count; i++)
		if (objects[slots[(first + i) % count].object].kind == kind)
			return &slots[(first + i) % count];
	return &slots[first];
}

static struct slot *draw_argument(struct slot *slots, int count, enum kind kind)
{
	return draw(slots, count, rng_one_in(&rng, CARELESS) ? rng_below(&rng, QP + 1) : kind);
}

static int number(const struct slot *s, int none)
{
	return s->object ? s->number : none;
}

static int note(enum action action, enum kind kind, int expected, int ret)
{
	seen[action][kind][-expected]++;
	if (expected == (ret < 0 ? ret : 0))
		return 0;
	fprintf(stderr, "# action %d on kind %d gave %d, not %d\n", action, kind, ret, expected);
	return -EBADE;
}

static bool is_cq(const struct slot *handle)
{
	return handle && objects[handle->object].kind == CQ;
}

/* Makes an object like @o, if the context has room for it and has its CQs. */
static int create(struct context *c, struct object o, struct slot **made)
{
	struct slot *send_cq = handle_of(c, o.send_cq), *recv_cq = handle_of(c, o.recv_cq);
	struct slot *handle = handle_of(c, NONE);
	int id = 1;

	if (!handle || !o.kind || (o.kind == QP && !(is_cq(send_cq) && is_cq(recv_cq))))
		return 0;
	if (o.kind == CQ)
		handle->number = raw_create_sized_cq(&c->raw, o.size);
	else
		handle->number = raw_create_sized_qp(&c->raw, c->pds[o.pd], send_cq->number,
						     recv_cq->number, o.size, &o.qpn);
	while (objects[id].kind)
		id++;
	o.exported = false;
	objects[id] = o;
	handle->object = id;
	*made = handle;
	return note(CREATE, o.kind, 0, handle->number);
}

static int step_create(struct context *c, enum kind kind)
{
	struct object o = { .kind = kind, .size = rng_one_in(&rng, 4) ? 4 : 1 };
	struct slot *handle;

	if (kind == QP) {
		o.pd = rng_one_in(&rng, 4) ? rng_below(&rng, PDS) : FIRST_PD;
		o.send_cq = draw(c->handles, HANDLES, CQ)->object;
		o.recv_cq = rng_one_in(&rng, 3) ? draw(c->handles, HANDLES, CQ)->object : o.send_cq;
	}
	return create(c, o, &handle);
}

/* The new fd takes the place of another, which is closed. */
static int step_export(struct context *c, enum kind kind)
{
	struct slot *handle = draw_argument(c->handles, HANDLES, kind), *fd = draw(fds, FDS, NONE);
	int expected = predict_export(handle, kind);
	int ret = (kind == CQ ? raw_export_cq : raw_export_qp)(&c->raw, number(handle, NO_HANDLE));

	if (ret >= 0) {
		close(number(fd, -1));
		*fd = (struct slot){ handle->object, ret };
		objects[handle->object].exported = true;
	}
	return note(EXPORT, kind, expected, ret);
}

/* One that fits, or now and then one that may differ in a single respect */
static struct object draw_blank(struct context *c, const struct slot *fd)
{
	struct object o = objects[fd->object];

	switch (rng_below(&rng, o.kind == QP ? 10 : 1)) {
	case 1:
		o.size = o.size == 1 ? 4 : 1;
		break;
	case 2:
		o.pd = rng_below(&rng, PDS);
		break;
	case 3:
		o.send_cq = draw(c->handles, HANDLES, CQ)->object;
		break;
	case 4:
		o.recv_cq = draw(c->handles, HANDLES, CQ)->object;
		break;
	}
	return o;
}

static int step_adopt(struct context *c, enum kind kind)
{
	struct slot *handle, *fd = draw_argument(fds, FDS, kind);
	int expected, ret;

	/* Lean towards what is parked, and for a QP towards the owner of its CQ. */
	for (int i = 0; i < 3 && fd->object && is_owned(fd->object); i++)
		fd = draw(fds, FDS, kind);
	for (int i = 0; i < CONTEXTS && objects[fd->object].kind == QP; i++)
		if (handle_of(&contexts[i], objects[fd->object].send_cq))
			c = &contexts[i];

	handle = draw_argument(c->handles, HANDLES, kind);
	if (!rng_one_in(&rng, 3) && create(c, draw_blank(c, fd), &handle))
		return -EBADE;
	expected = predict_adopt(handle, fd, kind);
	ret = (kind == CQ ? raw_adopt_cq : raw_adopt_qp)(&c->raw, number(handle, NO_HANDLE),
							 number(fd, -1));
	if (ret >= 0)
		handle->object = fd->object;
	return note(ADOPT, kind, expected, ret) ?:
	       CHECK(ret < 0 || ret == objects[fd->object].qpn);
}

static int step_destroy(struct context *c, enum kind kind)
{
	struct slot *handle = draw_argument(c->handles, HANDLES, kind);
	int expected = check_handle(handle, kind) ?: has_owned_qp(handle->object) ? -EBUSY : 0;
	int ret;

	ret = (kind == CQ ? raw_destroy_cq : raw_destroy_qp)(&c->raw, number(handle, NO_HANDLE));
	if (!ret)
		handle->object = NONE;
	return note(DESTROY, kind, expected, ret);
}

static int open_context(struct context *c, const struct dev *dev)
{
	int ret;

	*c = (struct context){};
	ret = TRY(raw_open(&c->raw, dev->ibv->dev_name, dev->driver_id));
	for (int i = 0; i < PDS && !ret; i++) {
		c->pds[i] = i == PRIVATE_PD ? raw_alloc_pd(&c->raw) :
					      raw_import_pd(&c->raw, pd_fds[i]);
		ret = CHECK(c->pds[i] >= 0);
	}
	return ret;
}

static int step(const struct dev *dev)
{
	struct context *c = &contexts[rng_below(&rng, CONTEXTS)];
	enum kind kind = CQ + rng_below(&rng, 2);
	unsigned int dice = rng_below(&rng, 100);
	struct slot *fd = &fds[rng_below(&rng, FDS)];
	int ret = 0;

	if (dice < 14) {
		ret = step_create(c, kind);
	} else if (dice < 36) {
		ret = step_export(c, kind);
	} else if (dice < 58) {
		ret = step_adopt(c, kind);
	} else if (dice < 94) {
		ret = step_destroy(c, kind);
	} else if (dice < 98) {
		close(number(fd, -1));
		fd->object = NONE;
	} else {
		ret = TRY(close(c->raw.fd)) ?: open_context(c, dev);
	}
	free_unreachable();

	for (fd = fds; fd < fds + FDS && !ret; fd++)
		ret = CHECK(!fd->object || raw_is_parked(fd->number) == !is_owned(fd->object));
	return ret;
}

static struct usage predict_usage(struct usage usage)
{
	for (int i = 1; i < OBJECTS; i++) {
		usage.res.cqs += objects[i].kind == CQ;
		usage.res.qps += objects[i].kind == QP;
		usage.objects += objects[i].exported + is_owned(i);
	}
	for (int i = 0; i < FDS; i++)
		usage.fds += fds[i].object != NONE;
	return usage;
}

static bool saw_every_result(void)
{
	bool all = seen[EXPORT][QP][EPERM] && seen[DESTROY][CQ][EBUSY];

	for (enum kind k = CQ; k <= QP; k++) {
		for (enum action a = EXPORT; a < ACTIONS; a++)
			all &= seen[a][k][0] && seen[a][k][ENOENT] && seen[a][k][EINVAL];
		all &= seen[ADOPT][k][EBUSY] && seen[ADOPT][k][EBADF];
	}
	return all;
}

FIXTURE(model) {
	struct usage start;
};

SOFT_VARIANTS(model);

FIXTURE_SETUP(model)
{
	struct raw raw;

	TARGET_SETUP();
	rng_init(&rng);
	ASSERT_EQ(0, raw_open(&raw, DEV->ibv->dev_name, DEV->driver_id));
	for (int i = 0; i < PRIVATE_PD; i++)
		pd_fds[i] = raw_export_pd(&raw, raw_alloc_shareable_pd(&raw));
	for (int i = 0; i < CONTEXTS; i++)
		ASSERT_EQ(0, open_context(&contexts[i], DEV));
}

FIXTURE_TEARDOWN_PARENT(model)
{
	TARGET_TEARDOWN();
}

TEST_F_TIMEOUT(model, predicts_the_kernel, STRESS_TIMEOUT)
{
	unsigned long calls = CALLS * stress_scale(), n;
	struct usage empty, expected;

	ASSERT_EQ(0, usage_read(&empty, &meter, DEV));
	for (n = 1; n <= calls || (!saw_every_result() && n <= 4 * calls); n++) {
		ASSERT_EQ(0, step(DEV))
			TH_LOG("at call %lu", n);
		if (n % CALLS_PER_AUDIT)
			continue;
		expected = predict_usage(empty);
		ASSERT_TRUE(usage_is(DEV, &expected))
			TH_LOG("after call %lu", n);
	}
	TH_LOG("%lu calls, which adopted %lu CQs and %lu QPs", n - 1, seen[ADOPT][CQ][0],
	       seen[ADOPT][QP][0]);
	EXPECT_TRUE(saw_every_result());
}

HANDOVER_MAIN
