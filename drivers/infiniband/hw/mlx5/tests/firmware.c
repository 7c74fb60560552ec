// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A stand-in for the firmware, written from mlx5_ifc.h. An object is a copy of
 * the mailbox that created it. A command that is unknown or inconsistent fails
 * the test.
 */
#include <kunit/static_stub.h>
#include "firmware.h"
#include "seam.h"

#define OCTWORD 16

static void *mkc_of(void *in)
{
	return MLX5_ADDR_OF(create_mkey_in, in, memory_key_mkey_entry);
}

static void *list_of(void *in)
{
	return MLX5_ADDR_OF(create_mkey_in, in, klm_pas_mtt);
}

/* All commands here keep their opcode, uid and object id in the same place. */
static u16 opcode_of(void *in)
{
	return MLX5_GET(dealloc_pd_in, in, opcode);
}

static u16 uid_of(void *in)
{
	return MLX5_GET(dealloc_pd_in, in, uid);
}

static bool is_indirect(void *in)
{
	return MLX5_GET(mkc, mkc_of(in), access_mode_1_0) ==
	       MLX5_MKC_ACCESS_MODE_KLMS;
}

static u64 entries_in(void *in, u64 octwords)
{
	return is_indirect(in) ? octwords : 2 * octwords;
}

static u64 entries_reserved(void *in)
{
	return entries_in(in, MLX5_GET(mkc, mkc_of(in),
				       translations_octword_size));
}

static u64 entries_filled(void *in)
{
	return entries_in(in, MLX5_GET(create_mkey_in, in,
				       translations_octword_actual_size));
}

static void *find(struct firmware_stub *fw, u16 opcode, u32 id)
{
	void *in = xa_load(&fw->objects, id);

	return in && opcode_of(in) == opcode ? in : NULL;
}

static void *find_mkey(struct firmware_stub *fw, u32 key)
{
	void *in = find(fw, MLX5_CMD_OP_CREATE_MKEY, key >> 8);

	return in && MLX5_GET(mkc, mkc_of(in), mkey_7_0) == (u8)key ? in : NULL;
}

/* The mailbox that created a PD, a QP or an SRQ */
void *fw_mailbox(struct firmware_stub *fw, u32 id)
{
	void *in = xa_load(&fw->objects, id);

	KUNIT_ASSERT_NOT_NULL(fw->test, in);
	return in;
}

void *fw_mkc(struct firmware_stub *fw, u32 key)
{
	void *in = find_mkey(fw, key);

	KUNIT_ASSERT_NOT_NULL(fw->test, in);
	return mkc_of(in);
}

/* Find the byte that a QP in @pdn reaches with @key and @iova, if any. */
bool fw_translate(struct firmware_stub *fw, u32 pdn, u32 key, u64 iova,
		  u64 *dma)
{
	void *in = find_mkey(fw, key);
	u64 start, offset, page, i;
	struct mlx5_mtt *mtts;
	struct mlx5_klm *klms;
	unsigned int shift;
	void *mkc;

	if (!in)
		return false;

	mkc = mkc_of(in);
	start = MLX5_GET64(mkc, mkc, start_addr);
	offset = iova - start;
	if (MLX5_GET(mkc, mkc, free) || MLX5_GET(mkc, mkc, pd) != pdn ||
	    offset >= MLX5_GET64(mkc, mkc, len))
		return false;

	if (is_indirect(in)) {
		klms = list_of(in);
		for (i = 0; i < entries_filled(in); i++) {
			if (offset < be32_to_cpu(klms[i].bcount))
				break;
			offset -= be32_to_cpu(klms[i].bcount);
		}
		return i < entries_filled(in) &&
		       fw_translate(fw, pdn, be32_to_cpu(klms[i].key),
				    be64_to_cpu(klms[i].va) + offset, dma);
	}

	shift = MLX5_GET(mkc, mkc, log_page_size);
	i = (iova >> shift) - (start >> shift);
	if (i >= entries_filled(in))
		return false;

	mtts = list_of(in);
	page = be64_to_cpu(mtts[i].ptag);
	if (MLX5_GET(create_mkey_in, in, pg_access))
		page ^= MLX5_IB_MTT_PRESENT;
	*dma = page + (iova & (BIT_ULL(shift) - 1));
	return IS_ALIGNED(page, BIT_ULL(shift));
}

static void check_mkey(struct firmware_stub *fw, void *in, int inlen)
{
	u64 filled = MLX5_GET(create_mkey_in, in,
			      translations_octword_actual_size);
	struct kunit *test = fw->test;
	void *mkc = mkc_of(in);

	KUNIT_ASSERT_LE(test, MLX5_ST_SZ_BYTES(create_mkey_in) +
			      filled * OCTWORD, (u64)inlen);
	KUNIT_EXPECT_LE(test, entries_filled(in), entries_reserved(in));
	KUNIT_EXPECT_NOT_NULL(test, find(fw, MLX5_CMD_OP_ALLOC_PD,
					 MLX5_GET(mkc, mkc, pd)));
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, mkc, qpn), 0xffffff);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, mkc, length64), 0);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, mkc, access_mode_4_2), 0);

	if (is_indirect(in)) {
		KUNIT_EXPECT_EQ(test, entries_reserved(in) & 3, 0);
		return;
	}
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, mkc, access_mode_1_0),
			MLX5_MKC_ACCESS_MODE_MTT);
	KUNIT_EXPECT_GE(test, MLX5_GET(mkc, mkc, log_page_size), 12);
	KUNIT_EXPECT_LE(test, MLX5_GET(mkc, mkc, log_page_size), 31);
}

static int create(struct firmware_stub *fw, void *in, int inlen, void *out)
{
	void *copy = kmemdup(in, inlen, GFP_KERNEL);
	u32 id = ++fw->next_id;

	if (!copy || xa_insert(&fw->objects, id, copy, GFP_KERNEL)) {
		kfree(copy);
		return -ENOMEM;
	}
	if (opcode_of(in) == MLX5_CMD_OP_CREATE_MKEY)
		fw->entries += entries_reserved(in);
	MLX5_SET(alloc_pd_out, out, pd, id);
	return 0;
}

static int destroy(struct firmware_stub *fw, void *in, u16 created_by)
{
	u32 id = MLX5_GET(dealloc_pd_in, in, pd);
	void *object = find(fw, created_by, id);

	if (!object || uid_of(object) != uid_of(in)) {
		KUNIT_FAIL(fw->test, "command %#x: uid %u has no object %u",
			   opcode_of(in), uid_of(in), id);
		return -EINVAL;
	}
	if (created_by == MLX5_CMD_OP_CREATE_MKEY)
		fw->entries -= entries_reserved(object);
	kfree(xa_erase(&fw->objects, id));
	return 0;
}

static int fw_exec(struct mlx5_core_dev *mdev, void *in, int inlen, void *out,
		   int outlen)
{
	struct firmware_stub *fw = container_of(mdev, typeof(*fw), mdev);

	fw->last_uid = uid_of(in);
	if (++fw->commands == fw->fail_at)
		return -EIO;

	switch (opcode_of(in)) {
	case MLX5_CMD_OP_CREATE_MKEY:
		check_mkey(fw, in, inlen);
		fallthrough;
	case MLX5_CMD_OP_ALLOC_PD:
	case MLX5_CMD_OP_CREATE_QP:
	case MLX5_CMD_OP_CREATE_SRQ:
		return create(fw, in, inlen, out);
	case MLX5_CMD_OP_DESTROY_MKEY:
		return destroy(fw, in, MLX5_CMD_OP_CREATE_MKEY);
	case MLX5_CMD_OP_DEALLOC_PD:
		return destroy(fw, in, MLX5_CMD_OP_ALLOC_PD);
	case MLX5_CMD_OP_DESTROY_QP:
		return destroy(fw, in, MLX5_CMD_OP_CREATE_QP);
	case MLX5_CMD_OP_DESTROY_SRQ:
		return destroy(fw, in, MLX5_CMD_OP_CREATE_SRQ);
	case MLX5_CMD_OP_ATTACH_TO_MCG:
	case MLX5_CMD_OP_DETACH_FROM_MCG:
		return 0;
	}

	KUNIT_FAIL(fw->test, "unexpected command %#x", opcode_of(in));
	return -EOPNOTSUPP;
}

static int fw_create_mkey(struct mlx5_core_dev *mdev, u32 *key, u32 *in,
			  int inlen)
{
	u32 out[MLX5_ST_SZ_DW(create_mkey_out)] = {};
	int err;

	MLX5_SET(create_mkey_in, in, opcode, MLX5_CMD_OP_CREATE_MKEY);
	err = fw_exec(mdev, in, inlen, out, sizeof(out));
	if (!err)
		*key = MLX5_GET(create_mkey_out, out, mkey_index) << 8 |
		       MLX5_GET(mkc, mkc_of(in), mkey_7_0);
	return err;
}

static int fw_destroy_mkey(struct mlx5_core_dev *mdev, u32 key)
{
	u32 in[MLX5_ST_SZ_DW(destroy_mkey_in)] = {};

	MLX5_SET(destroy_mkey_in, in, opcode, MLX5_CMD_OP_DESTROY_MKEY);
	MLX5_SET(destroy_mkey_in, in, mkey_index, key >> 8);
	return fw_exec(mdev, in, sizeof(in), NULL, 0);
}

/* The stubs serve only the calling thread, so call this from the test's. */
void fw_start(struct firmware_stub *fw, struct kunit *test)
{
	int i;

	fw->test = test;
	xa_init(&fw->objects);
	for (i = 0; i < MLX5_CAP_NUM; i++)
		fw->mdev.caps.hca[i] = &fw->caps[i];
	fw->mdev.priv.dbg.qp_debugfs = ERR_PTR(-ENODEV);

	fw_set_cap(fw, pg, 1);
	fw_set_cap(fw, umr_extended_translation_offset, 1);
	fw_set_cap(fw, max_indirection, 4);
	fw_set_cap(fw, log_max_klm_list_size, 16);
	fw_set_cap(fw, log_max_qp_sz, 15);
	fw_set_cap(fw, log_max_srq_sz, 15);
	fw_set_cap(fw, max_wqe_sz_sq, 1024);
	fw_set_cap(fw, max_wqe_sz_rq, 512);
	fw_set_cap(fw, dct, 1);
	fw_set_cap(fw, sctr_data_cqe, 1);

	kunit_activate_static_stub(test, mlx5_ib_seam_exec, fw_exec);
	kunit_activate_static_stub(test, mlx5_ib_seam_create_mkey,
				   fw_create_mkey);
	kunit_activate_static_stub(test, mlx5_ib_seam_destroy_mkey,
				   fw_destroy_mkey);
}

void fw_stop(struct firmware_stub *fw)
{
	unsigned long id;
	void *in;

	xa_for_each(&fw->objects, id, in) {
		KUNIT_FAIL(fw->test, "object %lu of command %#x is left", id,
			   opcode_of(in));
		kfree(in);
	}
	xa_destroy(&fw->objects);
}
