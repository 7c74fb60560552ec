// SPDX-License-Identifier: GPL-2.0
/* The rules of Documentation/infiniband/user_share.rst, one call a function. */
#include <errno.h>
#include <string.h>

#include "model.h"

#define NEEDS_LOCAL_WRITE \
	(IB_UVERBS_ACCESS_REMOTE_WRITE | IB_UVERBS_ACCESS_REMOTE_ATOMIC)
#define RIGHTS \
	(IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_READ | \
	 NEEDS_LOCAL_WRITE)

unsigned int model_live(const struct model *m, enum model_kind kind)
{
	unsigned int count = 0;

	for (int i = 0; i < MODEL_OBJECTS; i++)
		count += m->objects[i].kind == kind;
	return count;
}

static bool reuses(const struct model *m, const struct model_object *mr)
{
	return m->objects[mr->parent].hidden;
}

/* The first registration, of @proc or with -1 of anybody, that reuses @version */
static int first_user(const struct model *m, int proc, unsigned int version)
{
	for (int i = 0; i < MODEL_OBJECTS; i++) {
		const struct model_object *mr = &m->objects[i];

		if (reuses(m, mr) && mr->version == version && (proc < 0 || mr->creator == proc))
			return i;
	}
	return MODEL_NONE;
}

/* Each version of a chunk counts once, whatever the rights and the PDs. */
static unsigned int reused_pages(const struct model *m, int proc)
{
	unsigned int pages = 0;

	for (int i = 0; i < MODEL_OBJECTS; i++)
		if (reuses(m, &m->objects[i]) && first_user(m, proc, m->objects[i].version) == i)
			pages += MODEL_CHUNK_PAGES;
	return pages;
}

unsigned int model_pins(const struct model *m)
{
	unsigned int pages = MODEL_PROCS * m->cq_pins + reused_pages(m, -1);

	for (int i = 0; i < MODEL_OBJECTS; i++)
		pages += m->objects[i].pages;
	return pages;
}

unsigned int model_vm_pin(const struct model *m, int proc)
{
	unsigned int pages = m->cq_pins + reused_pages(m, proc);

	for (int i = 0; i < MODEL_OBJECTS; i++)
		if (m->objects[i].creator == proc && !m->objects[i].orphan)
			pages += m->objects[i].pages;
	return pages;
}

static unsigned int locked_vm(const struct model *m, int user)
{
	unsigned int pages = 0;

	for (int i = 0; i < MODEL_OBJECTS; i++)
		if (m->objects[i].exported &&
		    model_user(m->objects[i].creator) == user)
			pages += m->objects[i].pages;
	return pages;
}

unsigned int model_charge(const struct model *m, int cgroup)
{
	unsigned int count = 0;

	for (int i = 0; i < MODEL_OBJECTS; i++)
		count += m->objects[i].shareable &&
			 model_cgroup(m->objects[i].creator) == cgroup;

	for (int proc = 0; proc < MODEL_PROCS; proc++) {
		if (model_cgroup(proc) != cgroup)
			continue;
		count++;	/* the CQ of its QPs */
		for (int i = 0; i < MODEL_HANDLES; i++)
			count += m->handles[proc][i].object != MODEL_NONE;
	}
	return count;
}

static void reach(const struct model *m, bool *reached, int object)
{
	if (object == MODEL_NONE)
		return;
	reached[object] = true;
	reach(m, reached, m->objects[object].pd);
	reach(m, reached, m->objects[object].parent);
}

static void free_unreachable(struct model *m)
{
	bool reached[MODEL_OBJECTS] = {};

	for (int proc = 0; proc < MODEL_PROCS; proc++) {
		for (int i = 0; i < MODEL_HANDLES; i++)
			reach(m, reached, m->handles[proc][i].object);
		for (int i = 0; i < MODEL_FDS; i++)
			reach(m, reached, m->fds[proc][i].object);
	}
	for (int i = 0; i < MODEL_IN_FLIGHT; i++)
		reach(m, reached, m->in_flight[i].object);

	for (int i = 0; i < MODEL_OBJECTS; i++)
		if (m->objects[i].kind && !reached[i])
			m->objects[i] = (struct model_object){};
}

void model_kill(struct model *m, int proc)
{
	memset(m->handles[proc], 0, sizeof(m->handles[proc]));
	memset(m->fds[proc], 0, sizeof(m->fds[proc]));
	for (int i = 0; i < MODEL_OBJECTS; i++)
		if (m->objects[i].creator == proc)
			m->objects[i].orphan = true;
	free_unreachable(m);
}

static int handle_object(const struct model *m, const struct model_call *c)
{
	return m->handles[c->proc][c->handle].object;
}

static int check_handle(const struct model *m, const struct model_call *c,
			enum model_kind kind)
{
	int object = handle_object(m, c);

	if (object == MODEL_NONE)
		return -ENOENT;
	return m->objects[object].kind == kind ? 0 : -EINVAL;
}

static int check_room(const struct model *m, const struct model_call *c,
		      unsigned int cost)
{
	unsigned int charge = model_charge(m, model_cgroup(c->proc));

	return charge + cost > MODEL_CGROUP_MAX ? -EAGAIN : 0;
}

/* A write() command charges its new handle before it looks up the PD. */
static int check_child(const struct model *m, const struct model_call *c)
{
	return check_room(m, c, 1) ?: check_handle(m, c, MODEL_PD);
}

/* An ioctl goes by the order of its attributes, where ours have the PD first. */
static int check_import(const struct model *m, const struct model_call *c)
{
	const struct model_fd *fd = &m->fds[c->proc][c->fd];
	int err = check_handle(m, c, MODEL_PD) ?: check_room(m, c, 1);

	if (err)
		return err;
	if (fd->object == MODEL_NONE)
		return -EBADF;
	return m->objects[fd->object].kind == MODEL_PD ? -EINVAL : 0;
}

/* Cuts @range down to @want, whose offset counts from the start of @range. */
static int narrow(struct ib_uverbs_share_range *range,
		  const struct ib_uverbs_share_range *want)
{
	uint32_t access = want->access & ~IB_UVERBS_ACCESS_OPTIONAL_RANGE;
	uint64_t end = want->offset + want->length;

	if (want->reserved || end <= want->offset || end > range->length)
		return -EINVAL;
	if (access & ~RIGHTS)
		return -EINVAL;
	if (access & NEEDS_LOCAL_WRITE &&
	    !(access & IB_UVERBS_ACCESS_LOCAL_WRITE))
		return -EINVAL;
	if (access & ~range->access)
		return -EACCES;

	range->offset += want->offset;
	range->length = want->length;
	range->access = access;
	return 0;
}

static int add_handle(struct model *m, const struct model_call *c, int object)
{
	m->handles[c->proc][c->result] = (struct model_handle){
		.object = object,
		.pd_slot = m->objects[object].kind == MODEL_PD ? -1 : c->handle,
		.reuse = c->reuse,
	};
	return 0;
}

static int new_object(struct model *m, const struct model_call *c,
		      struct model_object object)
{
	int i = MODEL_NONE + 1;

	while (m->objects[i].kind)
		i++;
	object.creator = c->proc;
	if (object.kind != MODEL_PD)
		object.pd = handle_object(m, c);
	m->objects[i] = object;
	return i;
}

static int add_object(struct model *m, const struct model_call *c,
		      struct model_object object)
{
	return add_handle(m, c, new_object(m, c, object));
}

static int alloc_pd(struct model *m, const struct model_call *c, bool shareable)
{
	struct model_object pd = { .kind = MODEL_PD, .shareable = shareable };

	return check_room(m, c, 1 + shareable) ?: add_object(m, c, pd);
}

static int open_pd(struct model *m, const struct model_call *c)
{
	struct model_object pd = { .kind = MODEL_PD, .shareable = true, .name = c->name };
	int err = check_room(m, c, 1);

	if (err || !c->name)
		return err ?: -EBADF;
	for (int i = 0; i < MODEL_OBJECTS; i++)
		if (m->objects[i].name == c->name)
			return add_handle(m, c, i);
	return check_room(m, c, 2) ?: add_object(m, c, pd);
}

/* No two chunks ever have the same. */
static unsigned int version_of(const struct model *m, int chunk)
{
	return 1 + chunk + MODEL_CHUNKS * m->punches[chunk];
}

static int punch(struct model *m, const struct model_call *c)
{
	for (int i = 0; i < MODEL_OBJECTS; i++)
		m->objects[i].foreign |= m->objects[i].version == version_of(m, c->chunk);
	m->punches[c->chunk]++;
	return 0;
}

static bool may_pin(const struct model_call *c)
{
	return c->mapping != MODEL_READ_ONLY || !(c->range.access & IB_UVERBS_ACCESS_LOCAL_WRITE);
}

/* @mr is what an ordinary registration would have been. */
static int reuse_mr(struct model *m, const struct model_call *c, struct model_object mr)
{
	struct model_object hidden;

	if (!first_user(m, c->proc, mr.version) &&
	    model_vm_pin(m, c->proc) + mr.pages > MODEL_MEMLOCK_PAGES)
		return -ENOMEM;

	mr.shareable = false;
	mr.pages = 0;
	hidden = mr;
	hidden.hidden = true;
	for (int i = 0; i < MODEL_OBJECTS; i++)
		if (m->objects[i].hidden && m->objects[i].pd == handle_object(m, c) &&
		    m->objects[i].version == mr.version && m->objects[i].access == mr.access)
			mr.parent = i;

	m->outcome = mr.parent ? IB_UVERBS_SHARE_REUSE_JOINED : IB_UVERBS_SHARE_REUSE_FIRST;
	mr.parent = mr.parent ?: new_object(m, c, hidden);
	return add_object(m, c, mr);
}

static int reg_mr(struct model *m, const struct model_call *c)
{
	uint64_t end = c->iova % m->page_size + c->range.length;
	struct model_object mr = {
		.kind = MODEL_MR,
		.shareable = m->objects[handle_object(m, c)].shareable,
		.pages = (end + m->page_size - 1) / m->page_size,
		.version = c->op == MODEL_REG_CHUNK ? version_of(m, c->chunk) : 0,
		.foreign = c->mapping == MODEL_PRIVATE,
		.start = c->range.offset,
		.iova = c->iova,
		.length = c->range.length,
		.access = c->range.access,
	};
	int err = check_child(m, c);

	if (err)
		return err;

	if (!m->handles[c->proc][c->handle].reuse)
		m->outcome = IB_UVERBS_SHARE_REUSE_NOT_ASKED;
	else if (!mr.version)
		m->outcome = IB_UVERBS_SHARE_REUSE_SMALL;
	else if (mr.foreign || !may_pin(c))
		m->outcome = IB_UVERBS_SHARE_REUSE_MEMORY;
	else
		return reuse_mr(m, c, mr);

	if (model_vm_pin(m, c->proc) + mr.pages > MODEL_MEMLOCK_PAGES)
		return -ENOMEM;
	if (!may_pin(c))
		return -EFAULT;
	return check_room(m, c, 1 + mr.shareable) ?: add_object(m, c, mr);
}

static int create_qp(struct model *m, const struct model_call *c)
{
	struct model_object qp = { .kind = MODEL_QP };

	return check_child(m, c) ?: add_object(m, c, qp);
}

static int export(struct model *m, const struct model_call *c,
		  enum model_kind kind)
{
	struct model_object *object = &m->objects[handle_object(m, c)];
	struct model_fd fd = {
		.object = handle_object(m, c),
		.granted = c->has_range,
		.range = { .length = object->length, .access = object->access },
	};
	int err = check_handle(m, c, kind);

	if (err)
		return err;
	if (!object->shareable)
		return -EPERM;
	err = fd.granted ? narrow(&fd.range, &c->range) : 0;
	if (err)
		return err;
	if (!object->exported &&
	    locked_vm(m, model_user(object->creator)) + object->pages >
	    MODEL_MEMLOCK_PAGES)
		return -ENOMEM;

	object->exported = true;
	if (fd.granted)
		fd.grant = (struct model_grant){ ++m->grants, c->match.tag };
	m->fds[c->proc][c->result] = fd;
	return 0;
}

static int import_pd(struct model *m, const struct model_call *c)
{
	const struct model_fd *fd = &m->fds[c->proc][c->fd];
	int err = check_room(m, c, 1);

	if (err)
		return err;
	if (fd->object == MODEL_NONE)
		return -EBADF;
	if (fd->granted)
		return -EACCES;
	return add_handle(m, c, m->objects[fd->object].pd ?: fd->object);
}

static int import_mr(struct model *m, const struct model_call *c)
{
	const struct model_fd *fd = &m->fds[c->proc][c->fd];
	int err = check_import(m, c);

	if (err)
		return err;
	if (fd->granted)
		return -EACCES;
	if (m->objects[fd->object].pd != handle_object(m, c))
		return -EINVAL;
	return add_handle(m, c, fd->object);
}

/* The view has its first byte @offset into @parent. */
static int check_mapped(const struct model *m, const struct model_call *c,
			const struct model_object *parent, uint64_t offset, uint32_t access)
{
	uint64_t start = parent->start + offset;

	if (!c->has_address)
		return 0;
	if (c->position % m->page_size != start % m->page_size)
		return -EINVAL;
	if (c->mapping == MODEL_PRIVATE ||
	    (c->mapping == MODEL_READ_ONLY && access & IB_UVERBS_ACCESS_LOCAL_WRITE))
		return -EFAULT;
	return c->mapping == MODEL_OTHER_FILE || c->position != start || parent->foreign ?
	       -ESTALE : 0;
}

static int view(struct model *m, const struct model_call *c)
{
	const struct model_fd *fd = &m->fds[c->proc][c->fd];
	struct model_object mr = { .kind = MODEL_MR, .parent = fd->object };
	struct ib_uverbs_share_range range = fd->range;
	int err = check_import(m, c);
	uint64_t page_offset;

	if (!err && c->has_range)
		err = narrow(&range, &c->range);
	if (err)
		return err;
	if (m->objects[fd->object].kind == MODEL_REVOKED)
		return -EKEYREVOKED;
	err = check_mapped(m, c, &m->objects[mr.parent], range.offset, range.access);
	if (err)
		return err;

	mr.grant = fd->grant;
	page_offset = (m->objects[mr.parent].iova + range.offset) % m->page_size;
	mr.iova = c->has_iova ? c->iova : page_offset;
	mr.length = range.length;
	mr.access = range.access;
	if (c->has_range)
		mr.access |= c->range.access & IB_UVERBS_ACCESS_RELAXED_ORDERING;
	if (mr.iova % m->page_size != page_offset ||
	    mr.length - 1 > UINT64_MAX - mr.iova)
		return -EINVAL;
	return add_object(m, c, mr);
}

static struct model_fd *nth_fd(struct model *m, int n)
{
	if (n < MODEL_PROCS * MODEL_FDS)
		return &m->fds[n / MODEL_FDS][n % MODEL_FDS];
	n -= MODEL_PROCS * MODEL_FDS;
	return n < MODEL_IN_FLIGHT ? &m->in_flight[n] : NULL;
}

static void revoke_grant(struct model *m, unsigned int id)
{
	int tomb = MODEL_NONE + 1;
	struct model_fd *fd;

	while (m->objects[tomb].kind)
		tomb++;
	m->objects[tomb].kind = MODEL_REVOKED;
	for (int i = 0; (fd = nth_fd(m, i)); i++)
		if (fd->object && fd->grant.id == id)
			fd->object = tomb;
	for (int i = 0; i < MODEL_OBJECTS; i++) {
		if (m->objects[i].grant.id == id) {
			m->objects[i].parent = MODEL_NONE;
			m->objects[i].revoked = true;
		}
	}
	m->revoked++;
	free_unreachable(m);
}

static bool matches(const struct model_call *c, struct model_grant grant)
{
	return grant.id && (grant.tag & c->match.mask) == c->match.tag;
}

static int revoke_matching(struct model *m, const struct model_call *c, int mr)
{
	struct model_fd *fd;

	for (int i = 0; (fd = nth_fd(m, i)); i++)
		if (fd->object == mr && matches(c, fd->grant))
			revoke_grant(m, fd->grant.id);
	for (int i = 0; i < MODEL_OBJECTS; i++)
		if (m->objects[i].parent == mr && matches(c, m->objects[i].grant))
			revoke_grant(m, m->objects[i].grant.id);
	return 0;
}

static int revoke_call(struct model *m, const struct model_call *c)
{
	const struct model_fd *fd = &m->fds[c->proc][c->fd];
	int mr = handle_object(m, c), err = check_handle(m, c, MODEL_MR);

	m->revoked = 0;
	if (err)
		return err;
	if (c->has_match && c->match.tag & ~c->match.mask)
		return -EINVAL;
	if (!m->objects[mr].shareable)
		return -EPERM;
	if (c->has_match)
		return revoke_matching(m, c, mr);

	if (fd->object == MODEL_NONE)
		return -EBADF;
	if (m->objects[fd->object].kind == MODEL_REVOKED)
		return 0;
	if (!fd->granted || fd->object != mr)
		return -EINVAL;
	revoke_grant(m, fd->grant.id);
	return 0;
}

static int destroy(struct model *m, const struct model_call *c,
		   enum model_kind kind)
{
	struct model_handle *handles = m->handles[c->proc];
	int err = check_handle(m, c, kind);

	if (err)
		return err;
	for (int i = 0; i < MODEL_HANDLES; i++)
		if (handles[i].object && handles[i].pd_slot == c->handle)
			return -EBUSY;

	handles[c->handle].object = MODEL_NONE;
	free_unreachable(m);
	return 0;
}

static int close_fd(struct model *m, const struct model_call *c)
{
	m->fds[c->proc][c->fd].object = MODEL_NONE;
	free_unreachable(m);
	return 0;
}

static int send_fd(struct model *m, const struct model_call *c)
{
	m->in_flight[m->sent++ % MODEL_IN_FLIGHT] = m->fds[c->proc][c->fd];
	return 0;
}

static int receive_fd(struct model *m, const struct model_call *c)
{
	struct model_fd *fd = &m->in_flight[m->received++ % MODEL_IN_FLIGHT];

	m->fds[c->proc][c->result] = *fd;
	fd->object = MODEL_NONE;
	return 0;
}

int model_apply(struct model *m, const struct model_call *c)
{
	switch (c->op) {
	case MODEL_ALLOC_PD:
		return alloc_pd(m, c, false);
	case MODEL_ALLOC_SHAREABLE:
		return alloc_pd(m, c, true);
	case MODEL_OPEN_PD:
		return open_pd(m, c);
	case MODEL_REG_MR:
	case MODEL_REG_CHUNK:
		return reg_mr(m, c);
	case MODEL_CREATE_QP:
		return create_qp(m, c);
	case MODEL_EXPORT_PD:
		return export(m, c, MODEL_PD);
	case MODEL_EXPORT_MR:
		return export(m, c, MODEL_MR);
	case MODEL_IMPORT_PD:
		return import_pd(m, c);
	case MODEL_IMPORT_MR:
		return import_mr(m, c);
	case MODEL_VIEW:
		return view(m, c);
	case MODEL_REVOKE:
		return revoke_call(m, c);
	case MODEL_DEALLOC_PD:
		return destroy(m, c, MODEL_PD);
	case MODEL_DEREG_MR:
		return destroy(m, c, MODEL_MR);
	case MODEL_DESTROY_QP:
		return destroy(m, c, MODEL_QP);
	case MODEL_PUNCH:
		return punch(m, c);
	case MODEL_CLOSE:
		return close_fd(m, c);
	case MODEL_SEND:
		return send_fd(m, c);
	case MODEL_RECEIVE:
		return receive_fd(m, c);
	default:
		return -EPROTONOSUPPORT;
	}
}
