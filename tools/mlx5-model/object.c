// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The numbers, owners and lifetimes of everything that commands create. */
#include "model.h"

#define UID_SHARED 0xffff
/* In a command and in its answer, an object's number is the third word. */
#define NUMBER(message) (((uint32_t *)(message))[2])

static struct table {
	uint64_t *live;
	uint32_t first, end;
	/* Where the search for a free number starts, and past the highest in use */
	uint32_t next, top;
	struct object **objects;
} tables[KINDS] = {
	[KIND_UCTX] = { &control.uctxs, 1, UID_SHARED },
	[KIND_UAR] = { &control.uars, 8, BIT(LOG_UARS) },
	[KIND_EQ] = { &control.eqs, 1, 256 },
	[KIND_PD] = { &control.pds, 1, BIT(LOG_QUEUES) },
	[KIND_MKEY] = { &control.mkeys, 16, BIT(LOG_MKEYS) },
	[KIND_UMEM] = { &control.umems, 1, BIT(LOG_QUEUES) },
	[KIND_CQ] = { &control.cqs, 1, BIT(LOG_QUEUES) },
	[KIND_QP] = { &control.qps, 16, BIT(LOG_QUEUES) },
	[KIND_SRQ] = { &control.srqs, 1, BIT(LOG_QUEUES) },
	[KIND_XRCD] = { &control.xrcds, 1, BIT(LOG_QUEUES) },
	[KIND_COUNTER] = { &control.counters, 1, 256 },
};

void *object_find(enum kind kind, uint32_t id)
{
	return id < tables[kind].top ? tables[kind].objects[id] : NULL;
}

void *object_next(enum kind kind, uint32_t *id)
{
	void *object = NULL;

	while (!object && *id < tables[kind].top)
		object = tables[kind].objects[(*id)++];
	return object;
}

/*
 * Assumed: uid 0 may name anything, and another uid only its own and what is shared.
 * The driver makes MRs and XRC QPs with uid 0 over a DEVX context's PDs and CQs, and
 * marks as shared the event queues and counters that such a context must name. KLMs
 * are exempt: UCX points those of DEVX mkeys at MRs.
 */
static bool may_name(uint16_t uid, const struct object *object)
{
	if (object->uid == uid || object->uid == UID_SHARED || uid == UID_SHARED)
		return true;
	if (uid)
		return !object->uid && control.devx_in_any_pd;
	return !control.uid0_isolated || (object->kind != KIND_CQ && object->kind != KIND_UAR);
}

void *object_get(const struct command *cmd, enum kind kind, uint32_t id)
{
	struct object *object = object_find(kind, id);

	return object && may_name(cmd->uid, object) ? object : NULL;
}

void *object_named(const struct command *cmd, enum kind kind)
{
	return object_get(cmd, kind, be32toh(NUMBER(cmd->in)) & 0xffffff);
}

/* An mkey gets the lowest free number, so that a stale one soon names another's. */
static uint32_t free_number(enum kind kind)
{
	struct table *table = &tables[kind];

	if (!table->objects)
		table->objects = zalloc(table->end * sizeof(*table->objects));
	for (uint32_t tries = table->end; tries; tries--, table->next++) {
		if (table->next < table->first || table->next >= table->end)
			table->next = table->first;
		if (!table->objects[table->next])
			return table->next++;
	}
	return 0;
}

void *object_create(struct command *cmd, enum kind kind, size_t size, const struct use *uses,
		    enum status *status)
{
	struct object *object, draft = { .kind = kind, .uid = cmd->uid };
	struct table *table = &tables[kind];

	*status = STATUS_BAD_RESOURCE;
	for (int i = 0; i < MAX_HOLDS - 1; i++) {
		draft.holds[i] = uses[i].wanted ? object_get(cmd, uses[i].kind, uses[i].id) : NULL;
		if (uses[i].wanted && !draft.holds[i])
			return NULL;
	}
	draft.holds[MAX_HOLDS - 1] = object_find(KIND_UCTX, cmd->uid);
	if (cmd->uid && cmd->uid != UID_SHARED && !draft.holds[MAX_HOLDS - 1])
		return NULL;

	draft.id = free_number(kind);
	*status = draft.id ? STATUS_OK : STATUS_LIMIT_EXCEEDED;
	if (*status)
		return NULL;

	object = zalloc(size);
	*object = draft;
	for (int i = 0; i < MAX_HOLDS; i++)
		if (object->holds[i])
			object->holds[i]->users++;
	table->objects[object->id] = object;
	table->top = MAX(table->top, object->id + 1);
	++*table->live;
	NUMBER(cmd->out) = htobe32(object->id);
	return object;
}

static void object_free(struct object *object)
{
	struct table *table = &tables[object->kind];

	if (object->release)
		object->release(object);
	for (int i = 0; i < MAX_HOLDS; i++)
		if (object->holds[i])
			object->holds[i]->users--;
	table->objects[object->id] = NULL;
	if (object->kind == KIND_MKEY)
		table->next = MIN(table->next, object->id);
	--*table->live;
	free(object);
}

/* Assumed, as perftest frees a UAR under a CQ: it then goes with its uid. */
static void free_idle_uars(uint16_t uid)
{
	struct object *uar;

	for (uint32_t id = 0; (uar = object_next(KIND_UAR, &id));)
		if (uar->uid == uid && !uar->users)
			object_free(uar);
}

enum status object_destroy(struct command *cmd, enum kind kind)
{
	struct object *object = object_named(cmd, kind);

	if (!object)
		return STATUS_BAD_RESOURCE;
	if (kind == KIND_UCTX)
		free_idle_uars(object->id);
	/* Assumed: what is in use cannot go. That includes a uid with objects. */
	if (object->users)
		return STATUS_BAD_RESOURCE_STATE;
	object_free(object);
	return STATUS_OK;
}

/* A kind uses only those before it. */
void object_destroy_all(void)
{
	struct object *object;

	for (int kind = KINDS - 1; kind >= 0; kind--)
		for (uint32_t id = 0; (object = object_next(kind, &id));)
			object_free(object);
}
