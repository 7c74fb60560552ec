// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Making memory keys, and counting the translation entries that they take. */
#include "mkey.h"

#define SYNDROME_INDIRECT_ATOMICS 0x45d3a4
#define SHORT_KLM BIT(30)

/* mlx5_ifc.h leaves these two unnamed, as only DEVX programs set them. */
struct mlx5_ifc_mkey_umem_bits {
	u8 before[0x320];
	u8 id[0x20];
	u8 offset[0x40];
};

static void umem_release(struct object *object)
{
	free(((struct umem *)object)->buffer.pages);
}

enum status umem_create(struct command *cmd)
{
	void *in = DEVX_ADDR_OF(create_umem_in, cmd->in, umem);
	struct buffer buffer = {
		.page_shift = DEVX_GET(umem, in, log_page_size) + PAGE_SHIFT,
		.offset = DEVX_GET(umem, in, page_offset),
	};
	enum status status;
	struct umem *umem;

	buffer.length = (DEVX_GET64(umem, in, num_of_mtt) << buffer.page_shift) - buffer.offset;
	if (!buffer_load(&buffer, cmd, DEVX_ADDR_OF(umem, in, mtt)))
		return STATUS_BAD_INPUT_LENGTH;
	umem = object_create(cmd, KIND_UMEM, sizeof(*umem), USES(), &status);
	if (!umem) {
		free(buffer.pages);
		return status;
	}
	umem->object.release = umem_release;
	umem->buffer = buffer;
	return STATUS_OK;
}

static unsigned int access_mode(const struct mkey *mkey)
{
	return MKEY(mkey, access_mode_4_2) << 2 | MKEY(mkey, access_mode_1_0);
}

bool mkey_is_indirect(const struct mkey *mkey)
{
	return access_mode(mkey) == MLX5_MKC_ACCESS_MODE_KLMS;
}

bool mkey_is_crossing(const struct mkey *mkey)
{
	return access_mode(mkey) == MLX5_MKC_ACCESS_MODE_CROSSING;
}

/* An octword holds two MTTs or one KLM. */
static uint64_t entries_of(const struct mkey *mkey)
{
	return mkey->list_bytes / OCTOWORD * (mkey_is_indirect(mkey) ? 1 : 2);
}

void mkey_set_free(struct mkey *mkey, bool free)
{
	if (!MKEY(mkey, free))
		control.entries_in_use -= entries_of(mkey);
	DEVX_SET(mkc, mkey->context, free, free);
	if (!free)
		control.entries_in_use += entries_of(mkey);
}

static void mkey_release(struct object *object)
{
	struct mkey *mkey = (struct mkey *)object;

	mkey_set_free(mkey, true);
	control.entries -= entries_of(mkey);
	free(mkey->list);
}

/* These are the rules that UCX keeps to. */
static bool allows_indirect_atomics(const struct mkey *draft,
				    const struct mlx5_wqe_umr_klm_seg *klms, uint32_t count)
{
	uint64_t bounds = DEVX_GET64(mkc, draft->context, start_addr) |
			  DEVX_GET64(mkc, draft->context, len);

	if (control.no_indirect_atomics || control.no_umr_atomics ||
	    (bounds % LARGEST_ATOMIC && !control.unaligned_atomics))
		return false;
	for (uint32_t i = 0; i < count && !control.relaxed_atomics; i++) {
		const struct mkey *parent = object_find(KIND_MKEY, be32toh(klms[i].mkey) >> 8);

		if (parent && MKEY(parent, relaxed_ordering_write))
			return false;
	}
	return true;
}

static enum status check_indirect(struct command *cmd, const struct mkey *draft,
				  const struct mlx5_wqe_umr_klm_seg *klms, uint32_t count)
{
	if (control.no_indirect_mkeys)
		return STATUS_BAD_PARAM;
	if (MKEY(draft, a) && !allows_indirect_atomics(draft, klms, count)) {
		DEVX_SET(header_out, cmd->out, syndrome, SYNDROME_INDIRECT_ATOMICS);
		return STATUS_BAD_PARAM;
	}
	for (uint32_t i = 0; control.short_klms && i < count; i++)
		if (be32toh(klms[i].byte_count) >= SHORT_KLM)
			return STATUS_BAD_PARAM;
	return STATUS_OK;
}

static bool starts_in_another_pd(const struct umem *umem, uint32_t pd)
{
	const struct mkey *mkey;

	for (uint32_t id = 0; (mkey = object_next(KIND_MKEY, &id));) {
		const struct umem *other = (struct umem *)mkey->object.holds[1];

		if (other && other->buffer.pages[0] == umem->buffer.pages[0] &&
		    MKEY(mkey, pd) != pd)
			return true;
	}
	return false;
}

static enum status check_umem(struct command *cmd, const struct mkey *draft)
{
	struct umem *umem = object_get(cmd, KIND_UMEM, DEVX_GET(mkey_umem, cmd->in, id));

	if (!umem)
		return STATUS_BAD_RESOURCE;
	/* Assumed: there can be no offset. The driver allows one only for some page sizes. */
	if (DEVX_GET64(mkey_umem, cmd->in, offset) ||
	    DEVX_GET64(mkc, draft->context, len) > umem->buffer.length)
		return STATUS_BAD_PARAM;
	return control.one_pd_per_page && starts_in_another_pd(umem, MKEY(draft, pd)) ?
	       STATUS_BAD_PARAM : STATUS_OK;
}

static bool is_supported(const struct mkey *draft)
{
	uint64_t start = DEVX_GET64(mkc, draft->context, start_addr);

	if (control.no_top_address && start && !(start + DEVX_GET64(mkc, draft->context, len)))
		return false;
	/* Assumed: that does not go for a window, which is made with no rights. */
	if (control.relaxed_only && !MKEY(draft, relaxed_ordering_write) &&
	    !(mkey_is_indirect(draft) && MKEY(draft, free)))
		return false;
	if (mkey_is_crossing(draft))
		return control.crossing_keys && MKEY(draft, crossing_target_vhca_id) == VHCA_ID;
	return access_mode(draft) < MLX5_MKC_ACCESS_MODE_KSM;
}

/* Any uid may give physical addresses. It is the driver that makes DEVX name a umem instead. */
enum status mkey_create(struct command *cmd)
{
	uint64_t given = DEVX_GET(create_mkey_in, cmd->in, translations_octword_actual_size);
	bool over_umem = DEVX_GET(create_mkey_in, cmd->in, mkey_umem_valid);
	void *list = DEVX_ADDR_OF(create_mkey_in, cmd->in, klm_pas_mtt);
	enum status status = STATUS_OK;
	struct mkey *mkey, draft = {};

	memcpy(draft.context, DEVX_ADDR_OF(create_mkey_in, cmd->in, memory_key_mkey_entry),
	       sizeof(draft.context));
	if (mkey_is_crossing(&draft))
		over_umem = false;
	else
		draft.list_bytes = (uint64_t)MKEY(&draft, translations_octword_size) * OCTOWORD;
	if (over_umem)
		given = 0;

	if (!is_supported(&draft) || given * OCTOWORD > draft.list_bytes)
		return STATUS_BAD_PARAM;
	if (given && list + given * OCTOWORD > cmd->in + cmd->in_length)
		return STATUS_BAD_INPUT_LENGTH;
	if (mkey_is_indirect(&draft))
		status = check_indirect(cmd, &draft, list, given);
	if (!status && over_umem)
		status = check_umem(cmd, &draft);
	if (status)
		return status;
	/* Assumed: a key reserves its entries when it is made, even if it is free. */
	if (control.table_size && control.entries + entries_of(&draft) > control.table_size)
		return STATUS_LIMIT_EXCEEDED;

	mkey = object_create(cmd, KIND_MKEY, sizeof(*mkey),
			     USES({ KIND_PD, MKEY(&draft, pd), true },
				  { KIND_UMEM, DEVX_GET(mkey_umem, cmd->in, id), over_umem }),
			     &status);
	if (!mkey)
		return status;
	draft.object = mkey->object;
	draft.object.release = mkey_release;
	draft.list = memcpy(zalloc(draft.list_bytes), list, given * OCTOWORD);
	*mkey = draft;
	control.entries += entries_of(mkey);
	if (!MKEY(mkey, free))
		control.entries_in_use += entries_of(mkey);
	return STATUS_OK;
}

struct mkey *mkey_find(const struct actor *actor, uint32_t key)
{
	struct mkey *mkey = object_find(KIND_MKEY, key >> 8);

	if (!mkey || !actor->pd)
		return mkey;
	if (mkey->object.holds[0] != actor->pd)
		return NULL;
	return MKEY(mkey, qpn) == ANY_QP || MKEY(mkey, qpn) == actor->qpn ? mkey : NULL;
}
