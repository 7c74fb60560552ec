// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The keys that views are, made through DEVX, since a stock kernel has no views. */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "probe.h"

#define QUERY_HCA_CAP 0x100
#define CURRENT_GENERAL_CAPS 1
#define CREATE_MKEY 0x200
#define MODE_MTT 1
#define MODE_KLM 2
#define MODE_CROSSING 6
#define ANY_QP 0xffffff
#define KLM_ALIGNMENT 4
#define VARIANT 0x5a

/* For DEVX_SET(): each byte of these stands for one bit of the command. */
struct mlx5_ifc_create_bits {
	uint8_t opcode[0x10];
	uint8_t to_0x83[0x73];
	uint8_t mode_high[3];
	uint8_t to_0x8d[7];
	uint8_t relaxed_write[1];
	uint8_t to_0x90[2];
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
	uint8_t to_0x200[0x80];
	uint8_t crossed_vhca[0x10];
	uint8_t to_0x220[0x10];
	uint8_t octwords[0x20];
	uint8_t to_0x25b[0x1b];
	uint8_t log_page_size[5];
	uint8_t to_0x300[0xa0];
	uint8_t octwords_given[0x20];
	uint8_t umem_id[0x20];
	uint8_t to_0x880[0x540];
};

struct mlx5_ifc_query_bits {
	uint8_t opcode[0x10];
	uint8_t to_0x30[0x20];
	uint8_t which[0x10];
	uint8_t to_0x80[0x40];
};

struct mlx5_ifc_caps_bits {
	uint8_t to_0xb0[0xb0];
	uint8_t vhca[0x10];
	uint8_t to_0x8080[0x7fc0];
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

/* Each key has a umem of exactly its bytes, and in the key's page size, so it needs no offset. */
static void describe_pages(void *in, const struct key_attr *attr)
{
	uint32_t pages = howmany(attr->offset % getpagesize() + attr->length, getpagesize());
	struct mlx5dv_devx_umem_in bytes = {
		.addr = rig.target + attr->offset,
		.size = attr->length,
		.access = IBV_ACCESS_LOCAL_WRITE,
		.pgsz_bitmap = getpagesize(),
	};
	struct mlx5dv_devx_umem *umem =
		need(mlx5dv_devx_umem_reg_ex(rig.context, &bytes), "pin memory for DEVX");

	DEVX_SET(create, in, mode, MODE_MTT);
	DEVX_SET(create, in, log_page_size, __builtin_ctz(getpagesize()));
	DEVX_SET(create, in, octwords, howmany(pages, 2));
	DEVX_SET(create, in, octwords_given, howmany(pages, 2));
	DEVX_SET(create, in, umem_id, umem->umem_id);
}

/* As the driver makes one, to the function that it is on */
static void describe_crossing(void *in, const struct key_attr *attr)
{
	uint32_t query[DEVX_ST_SZ_DW(query)] = {}, caps[DEVX_ST_SZ_DW(caps)];

	DEVX_SET(query, query, opcode, QUERY_HCA_CAP);
	DEVX_SET(query, query, which, CURRENT_GENERAL_CAPS);
	need_zero(mlx5dv_devx_general_cmd(rig.context, query, sizeof(query), caps, sizeof(caps)),
		  "query the device");

	DEVX_SET(create, in, mode, MODE_CROSSING & 3);
	DEVX_SET(create, in, mode_high, MODE_CROSSING >> 2);
	DEVX_SET(create, in, crossed_vhca, DEVX_GET(caps, caps, vhca));
	DEVX_SET(create, in, octwords, attr->parent);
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

static struct mlx5dv_devx_obj *create(struct key_attr attr, uint32_t *key)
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
	DEVX_SET(create, in, relaxed_write,
		 !!((attr.access | rig.ordering) & IBV_ACCESS_RELAXED_ORDERING));
	DEVX_SET(create, in, qpn, ANY_QP);
	DEVX_SET(create, in, variant, VARIANT);
	DEVX_SET(create, in, pdn, attr.domain->pdn);
	DEVX_SET64(create, in, address, attr.address);
	DEVX_SET64(create, in, length, attr.length * (attr.repeats ?: 1));
	if (attr.crossing)
		describe_crossing(in, &attr);
	else if (attr.repeats)
		describe_klms(in, &attr);
	else
		describe_pages(in, &attr);

	object = mlx5dv_devx_obj_create(rig.context, in, size, out, sizeof(out));
	/* The first byte of the answer is the firmware's status. */
	if (!(be32toh(out[0]) >> 24))
		need(object, "send a DEVX command");
	free(in);
	*key = be32toh(out[2]) << 8 | VARIANT;
	return object;
}

uint32_t key_create(struct key_attr attr)
{
	uint32_t key;

	return create(attr, &key) ? key : 0;
}

bool key_is_accepted(struct key_attr attr)
{
	struct mlx5dv_devx_obj *object = create(attr, &(uint32_t){ 0 });

	if (object)
		need_zero(mlx5dv_devx_obj_destroy(object), "destroy a key");
	return object;
}
