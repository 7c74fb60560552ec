// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The keys that views are, made through DEVX, since a stock kernel has no views. */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "probe.h"

#define CREATE_MKEY 0x200
#define MODE_MTT 1
#define MODE_KLM 2
#define ANY_QP 0xffffff
#define KLM_ALIGNMENT 4
#define VARIANT 0x5a

/* For DEVX_SET(): each byte of these stands for one bit of the command. */
struct mlx5_ifc_create_bits {
	uint8_t opcode[0x10];
	uint8_t to_0x90[0x80];
	uint8_t umr_en[1];
	uint8_t atomic[1];
	uint8_t remote_write[1];
	uint8_t remote_read[1];
	uint8_t local_write[1];
	uint8_t local_read[1];
	uint8_t mode[2];
	uint8_t to_0xa0[8];
	uint8_t qpn[0x18];
	uint8_t variant[8];
	uint8_t to_0xe8[0x28];
	uint8_t pdn[0x18];
	uint8_t address[0x40];
	uint8_t length[0x40];
	uint8_t to_0x220[0xa0];
	uint8_t octwords[0x20];
	uint8_t to_0x25b[0x1b];
	uint8_t log_page_size[5];
	uint8_t to_0x300[0xa0];
	uint8_t octwords_given[0x20];
	uint8_t umem_id[0x20];
	uint8_t umem_offset[0x40];
	uint8_t to_0x880[0x500];
};

struct key_attr direct_key(uint64_t offset, uint64_t length, unsigned int access)
{
	return (struct key_attr){
		.domain = &rig.home,
		.address = offset,
		.offset = offset,
		.length = length,
		.access = access,
	};
}

struct key_attr indirect_key(uint64_t offset, uint64_t length, unsigned int access)
{
	struct key_attr attr = direct_key(offset, length, access);

	attr.repeats = 1;
	attr.parent = rig.parent->lkey;
	attr.parent_address = (uintptr_t)rig.target;
	return attr;
}

static void describe_pages(void *in, const struct key_attr *attr)
{
	uint32_t pages = howmany(attr->offset % getpagesize() + attr->length, getpagesize());

	DEVX_SET(create, in, mode, MODE_MTT);
	DEVX_SET(create, in, log_page_size, __builtin_ctz(getpagesize()));
	DEVX_SET(create, in, octwords, howmany(pages, 2));
	DEVX_SET(create, in, octwords_given, howmany(pages, 2));
	DEVX_SET(create, in, umem_id, rig.umem->umem_id);
	DEVX_SET64(create, in, umem_offset, attr->offset);
}

static void describe_klms(void *in, const struct key_attr *attr)
{
	struct mlx5_wqe_umr_klm_seg *klms = in + DEVX_ST_SZ_BYTES(create);

	DEVX_SET(create, in, mode, MODE_KLM);
	DEVX_SET(create, in, octwords, roundup(attr->repeats, KLM_ALIGNMENT));
	DEVX_SET(create, in, octwords_given, attr->repeats);
	for (unsigned int i = 0; i < attr->repeats; i++) {
		klms[i].byte_count = htobe32(attr->length);
		klms[i].mkey = htobe32(attr->parent);
		klms[i].address = htobe64(attr->parent_address + attr->offset);
	}
}

uint32_t key_create(struct key_attr attr)
{
	size_t size = DEVX_ST_SZ_BYTES(create) +
		      roundup(attr.repeats, KLM_ALIGNMENT) * sizeof(struct mlx5_wqe_umr_klm_seg);
	void *in = need(calloc(1, size), "allocate memory");
	struct mlx5dv_devx_obj *object;
	uint32_t out[4] = {};

	DEVX_SET(create, in, opcode, CREATE_MKEY);
	DEVX_SET(create, in, umr_en, attr.umr_en);
	DEVX_SET(create, in, atomic, !!(attr.access & IBV_ACCESS_REMOTE_ATOMIC));
	DEVX_SET(create, in, remote_write, !!(attr.access & IBV_ACCESS_REMOTE_WRITE));
	DEVX_SET(create, in, remote_read, !!(attr.access & IBV_ACCESS_REMOTE_READ));
	DEVX_SET(create, in, local_write, !!(attr.access & IBV_ACCESS_LOCAL_WRITE));
	DEVX_SET(create, in, local_read, 1);
	DEVX_SET(create, in, qpn, ANY_QP);
	DEVX_SET(create, in, variant, VARIANT);
	DEVX_SET(create, in, pdn, attr.domain->pdn);
	DEVX_SET64(create, in, address, attr.address);
	DEVX_SET64(create, in, length, attr.length * (attr.repeats ?: 1));
	if (attr.repeats)
		describe_klms(in, &attr);
	else
		describe_pages(in, &attr);

	object = mlx5dv_devx_obj_create(rig.context, in, size, out, sizeof(out));
	/* The first byte of the answer is the firmware's status. */
	if (!object && be32toh(out[0]) >> 24) {
		free(in);
		return 0;
	}
	need(object, "send a DEVX command");
	free(in);
	return be32toh(out[2]) << 8 | VARIANT;
}
