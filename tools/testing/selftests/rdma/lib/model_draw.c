// SPDX-License-Identifier: GPL-2.0
/* Choosing calls for the model. Nothing here decides what a call must do. */
#include "model.h"

#define ANY_KIND 0
/* One argument in this many is chosen with no regard for what is valid. */
#define CARELESS 12

static const unsigned int weights[MODEL_OPS] = {
	[MODEL_ALLOC_PD] = 1,
	[MODEL_ALLOC_SHAREABLE] = 2,
	[MODEL_OPEN_PD] = 4,
	[MODEL_REG_MR] = 7,
	[MODEL_REG_CHUNK] = 9,
	[MODEL_CREATE_QP] = 2,
	[MODEL_EXPORT_PD] = 2,
	[MODEL_EXPORT_MR] = 10,
	[MODEL_IMPORT_PD] = 6,
	[MODEL_IMPORT_MR] = 8,
	[MODEL_VIEW] = 9,
	[MODEL_REVOKE] = 8,
	[MODEL_DEALLOC_PD] = 12,
	[MODEL_DEREG_MR] = 18,
	[MODEL_DESTROY_QP] = 3,
	[MODEL_PUNCH] = 1,
	[MODEL_CLOSE] = 9,
	[MODEL_SEND] = 6,
	[MODEL_RECEIVE] = 6,
};

static enum model_op draw_op(struct rng *rng)
{
	unsigned int total = 0, n;
	enum model_op op;

	for (op = 0; op < MODEL_OPS; op++)
		total += weights[op];
	n = rng_below(rng, total);
	for (op = 0; n >= weights[op]; op++)
		n -= weights[op];
	return op;
}

/* One of the set bits, or -1. */
static int draw_bit(struct rng *rng, uint32_t bits)
{
	if (!bits)
		return -1;
	for (int n = rng_below(rng, __builtin_popcount(bits)); n; n--)
		bits &= bits - 1;
	return __builtin_ctz(bits);
}

static int draw_slot(struct rng *rng, uint32_t fitting, int count)
{
	return rng_one_in(rng, CARELESS) ? (int)rng_below(rng, count) : draw_bit(rng, fitting);
}

static uint32_t draw_rights(struct rng *rng)
{
	uint32_t access = rng_below(rng, 2 * IB_UVERBS_ACCESS_REMOTE_ATOMIC);

	if (access & (IB_UVERBS_ACCESS_REMOTE_WRITE | IB_UVERBS_ACCESS_REMOTE_ATOMIC))
		access |= IB_UVERBS_ACCESS_LOCAL_WRITE;
	return access;
}

static void draw_registration(const struct model *m, struct rng *rng, struct model_call *c)
{
	c->range.offset = rng_below(rng, MODEL_MR_PAGES * m->page_size);
	c->range.length = 1 + rng_below(rng, MODEL_MR_PAGES * m->page_size);
	c->range.access = draw_rights(rng);
	c->iova = rng_below(rng, 1U << 30) * m->page_size + c->range.offset;
}

/* There are few rights, so that registrations often match, and none that a device may refuse. */
static void draw_chunk(const struct model *m, struct rng *rng, struct model_call *c)
{
	c->range.offset = MODEL_CHUNK_START(c->chunk) * m->page_size;
	c->range.length = MODEL_CHUNK_PAGES * m->page_size;
	c->range.access = IB_UVERBS_ACCESS_REMOTE_READ;
	if (!rng_one_in(rng, 4))
		c->range.access |= IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_WRITE;
	c->iova = rng_below(rng, 1U << 30) * m->page_size;
	c->mapping = rng_one_in(rng, 3) ? rng_below(rng, MODEL_OTHER_FILE) : MODEL_SHARED;
}

static void draw_range(struct rng *rng, struct model_call *c, uint64_t length, uint32_t access)
{
	struct ib_uverbs_share_range *range = &c->range;

	length = length ?: 1;
	c->has_range = true;
	range->offset = rng_below(rng, length);
	range->length = length - range->offset;
	range->length -= rng_one_in(rng, 2) * rng_below(rng, range->length);
	range->access = draw_rights(rng) & access;

	switch (rng_below(rng, 2 * CARELESS)) {
	case 0:
		range->length = 0;
		break;
	case 1:
		range->length = length - range->offset + 1;
		break;
	case 2:
		range->offset = -range->length;
		break;
	case 3:
		range->access |= 1U << rng_below(rng, 32);
		break;
	case 4:
	case 5:
		range->access = draw_rights(rng);
		break;
	case 6:
		range->reserved = 1;
		break;
	}
}

static void draw_view(const struct model *m, struct rng *rng, struct model_call *c)
{
	const struct model_fd *fd = &m->fds[c->proc][c->fd];
	uint64_t first, page;

	if (!rng_one_in(rng, 4))
		draw_range(rng, c, fd->range.length, fd->range.access);

	/* Pages on both sides of 0: the view may end at 2^64 - 1, or wrap. */
	first = m->objects[fd->object].iova + fd->range.offset + c->range.offset;
	page = (uint64_t)rng_below(rng, 4 * MODEL_MR_PAGES) - MODEL_MR_PAGES;
	c->has_iova = rng_one_in(rng, 2);
	c->iova = page * m->page_size + first % m->page_size + rng_one_in(rng, CARELESS);

	c->has_address = rng_one_in(rng, 2);
	c->mapping = rng_one_in(rng, 2) ? MODEL_SHARED : rng_below(rng, MODEL_MAPPINGS);
	c->position = m->objects[fd->object].start + fd->range.offset + c->range.offset +
		      rng_one_in(rng, CARELESS) + rng_one_in(rng, CARELESS) * m->page_size;
}

/* The slots that hold something of @kind, or just @object if that is given. */
static uint32_t handles_of(const struct model *m, int proc, enum model_kind kind, int object)
{
	uint32_t slots = 0;

	for (int i = 0; i < MODEL_HANDLES; i++) {
		int held = m->handles[proc][i].object;

		if (held && (!kind || m->objects[held].kind == kind) && (!object || held == object))
			slots |= 1U << i;
	}
	return slots;
}

static uint32_t fds_of(const struct model *m, int proc, enum model_kind kind)
{
	uint32_t slots = 0;

	for (int i = 0; i < MODEL_FDS; i++) {
		int held = m->fds[proc][i].object;

		if (held && (!kind || m->objects[held].kind == kind))
			slots |= 1U << i;
	}
	return slots;
}

/* False if the process has nothing to make this call with, or no room for it. */
static bool draw_arguments(const struct model *m, struct rng *rng, struct model_call *c)
{
	uint32_t no_handle = ~handles_of(m, c->proc, ANY_KIND, 0) & ((1U << MODEL_HANDLES) - 1);
	uint32_t fds = fds_of(m, c->proc, ANY_KIND), no_fd = ~fds & ((1U << MODEL_FDS) - 1);
	enum model_kind kind = MODEL_PD;
	const struct model_object *mr;
	int pd = MODEL_NONE;

	c->result = draw_bit(rng, no_handle);
	c->match.tag = rng_below(rng, 4);
	c->chunk = rng_below(rng, MODEL_CHUNKS);

	switch (c->op) {
	case MODEL_ALLOC_PD:
	case MODEL_ALLOC_SHAREABLE:
		return c->result >= 0;
	case MODEL_OPEN_PD:
		c->name = rng_one_in(rng, CARELESS) ? 0 : 1 + rng_below(rng, MODEL_NAMES);
		c->reuse = !rng_one_in(rng, 4);
		return c->result >= 0;
	case MODEL_PUNCH:
		return rng_one_in(rng, 4);
	case MODEL_IMPORT_PD:
		c->reuse = rng_one_in(rng, 2);
		c->fd = draw_slot(rng, fds, MODEL_FDS);
		return c->result >= 0 && c->fd >= 0;
	case MODEL_CLOSE:
		c->fd = draw_bit(rng, fds);
		return c->fd >= 0;
	case MODEL_SEND:
		c->fd = draw_bit(rng, fds);
		return c->fd >= 0 && m->sent - m->received < MODEL_IN_FLIGHT;
	case MODEL_RECEIVE:
		c->result = draw_bit(rng, no_fd);
		return c->result >= 0 && m->sent != m->received;
	case MODEL_IMPORT_MR:
	case MODEL_VIEW:
		c->fd = draw_slot(rng, fds & ~fds_of(m, c->proc, MODEL_PD), MODEL_FDS);
		if (c->fd < 0)
			return false;
		if (c->op == MODEL_VIEW)
			draw_view(m, rng, c);
		else if (!rng_one_in(rng, CARELESS))
			pd = m->objects[m->fds[c->proc][c->fd].object].pd;
		break;
	case MODEL_REG_MR:
		draw_registration(m, rng, c);
		break;
	case MODEL_REG_CHUNK:
		draw_chunk(m, rng, c);
		break;
	case MODEL_EXPORT_PD:
	case MODEL_EXPORT_MR:
		kind = c->op == MODEL_EXPORT_PD ? MODEL_PD : MODEL_MR;
		c->result = draw_bit(rng, no_fd);
		break;
	case MODEL_REVOKE:
		kind = MODEL_MR;
		c->result = 0;
		c->fd = draw_slot(rng, fds, MODEL_FDS);
		if (c->fd < 0)
			return false;
		if (!rng_one_in(rng, 3))
			pd = m->fds[c->proc][c->fd].object;
		c->has_match = rng_one_in(rng, 2);
		c->match.mask = rng_below(rng, 4);
		if (!rng_one_in(rng, CARELESS))
			c->match.tag &= c->match.mask;
		break;
	case MODEL_DEALLOC_PD:
		c->result = 0;
		break;
	case MODEL_DEREG_MR:
	case MODEL_DESTROY_QP:
		kind = c->op == MODEL_DEREG_MR ? MODEL_MR : MODEL_QP;
		c->result = 0;
		break;
	default:
		break;
	}

	c->handle = draw_slot(rng, handles_of(m, c->proc, kind, pd), MODEL_HANDLES);
	if (c->handle < 0 || c->result < 0)
		return false;

	mr = &m->objects[m->handles[c->proc][c->handle].object];
	if (c->op == MODEL_EXPORT_MR && rng_one_in(rng, 3))
		draw_range(rng, c, mr->length, mr->access);
	return true;
}

struct model_call model_draw(const struct model *m, struct rng *rng, int proc)
{
	struct model_call c;

	do {
		c = (struct model_call){ .op = draw_op(rng), .proc = proc };
	} while (!draw_arguments(m, rng, &c));
	return c;
}
