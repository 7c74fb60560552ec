// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the adapter says of itself and of its port. */
#include "model.h"

#define CAPS_GENERAL 0
#define CAPS_ATOMIC 3
#define ATOMIC_COMPARE_SWAP_AND_FETCH_ADD 0x3
/* Each size in bytes is a bit of this. Only 8 is used, as there are no masked operations. */
#define ATOMIC_SIZES (2 * LARGEST_ATOMIC - 8)

#define REGISTER_PMTU 0x5003
#define REGISTER_PTYS 0x5004
#define REGISTER_PVLC 0x500f
#define PORT_MTU 4096
#define PORT_LINK_UP 5
#define WIDTH_4X BIT(2)

#define CAP(field, value) DEVX_SET(cmd_hca_cap, caps, field, value)

static void general_caps(void *caps)
{
	CAP(vhca_id, VHCA_ID);
	CAP(num_ports, 1);
	CAP(ib_virt, 1);
	CAP(rc, 1);
	CAP(uc, 1);
	CAP(ud, 1);
	CAP(xrc, 1);
	CAP(atomic, 1);
	CAP(log_max_msg, 30);
	CAP(device_frequency_khz, 156250);
	CAP(log_pg_sz, PAGE_SHIFT);
	CAP(log_bf_reg_size, 9);
	CAP(cqe_version, 1);
	CAP(sctr_data_cqe, 1);

	CAP(log_max_uctx, 16);
	CAP(log_max_umem, LOG_QUEUES);
	CAP(log_max_pd, LOG_QUEUES);
	CAP(log_max_xrcd, LOG_QUEUES);
	CAP(log_max_qp, LOG_QUEUES);
	CAP(log_max_cq, LOG_QUEUES);
	CAP(log_max_srq, LOG_QUEUES);
	CAP(log_max_rmp, LOG_QUEUES);
	CAP(log_max_eq, 4);
	CAP(max_qp_cnt, 255);
	CAP(log_max_mcg, 8);
	CAP(max_qp_mcg, 64);

	CAP(log_max_qp_sz, 15);
	CAP(log_max_srq_sz, 15);
	CAP(log_max_cq_sz, 22);
	CAP(log_max_eq_sz, 22);
	CAP(max_wqe_sz_sq, 1024);
	CAP(max_wqe_sz_rq, 512);
	CAP(log_max_ra_req_qp, 4);
	CAP(log_max_ra_res_qp, 4);

	CAP(log_max_mkey, LOG_MKEYS);
	CAP(log_max_mrw_sz, 64);
	CAP(log_max_klm_list_size, 16);
	CAP(max_indirection, control.no_indirect_mkeys ? 0 : MAX_INDIRECTION);
	CAP(crossing_vhca_mkey, control.crossing_keys);
	CAP(imaicl, 1);
	CAP(umr_extended_translation_offset, 1);
	/* The driver cannot load pages by a work request that may not set atomic rights. */
	CAP(umr_modify_entity_size_disabled, control.no_umr_pages || control.no_umr_atomics);
	CAP(umr_modify_atomic_disabled, control.no_umr_atomics);
	CAP(relaxed_ordering_read, 1);
	CAP(relaxed_ordering_write, 1);
	CAP(relaxed_ordering_read_umr, 1);
	/* Assumed: what a command may not clear, a work request may not either. */
	CAP(relaxed_ordering_write_umr, !control.relaxed_only);
}

static void atomic_caps(void *caps)
{
	/* Operands are in the host's byte order. */
	DEVX_SET(atomic_caps, caps, atomic_req_8B_endianness_mode, 1);
	DEVX_SET(atomic_caps, caps, supported_atomic_req_8B_endianness_mode_1, 1);
	DEVX_SET(atomic_caps, caps, atomic_operations, ATOMIC_COMPARE_SWAP_AND_FETCH_ADD);
	DEVX_SET(atomic_caps, caps, atomic_size_qp, ATOMIC_SIZES);
}

enum status hca_query_caps(struct command *cmd)
{
	void *caps = DEVX_ADDR_OF(query_hca_cap_out, cmd->out, capability);

	/* The low bit chooses the current or the highest, which are the same. */
	if (cmd->op_mod >> 1 == CAPS_GENERAL)
		general_caps(caps);
	else if (cmd->op_mod >> 1 == CAPS_ATOMIC)
		atomic_caps(caps);
	return STATUS_OK;
}

enum status hca_query_issi(struct command *cmd)
{
	DEVX_SET(query_issi_out, cmd->out, supported_issi_dw0, BIT(1));
	return STATUS_OK;
}

enum status hca_query_port(struct command *cmd)
{
	void *port = DEVX_ADDR_OF(query_hca_vport_context_out, cmd->out, hca_vport_context);

	DEVX_SET(hca_vport_context, port, port_physical_state, PORT_LINK_UP);
	DEVX_SET(hca_vport_context, port, port_state, IBV_PORT_ACTIVE);
	DEVX_SET(hca_vport_context, port, vport_state, IBV_PORT_ACTIVE);
	DEVX_SET(hca_vport_context, port, lid, PORT_LID);
	DEVX_SET(hca_vport_context, port, sm_lid, PORT_LID);
	DEVX_SET64(hca_vport_context, port, system_image_guid, PORT_GUID);
	DEVX_SET64(hca_vport_context, port, node_guid, PORT_GUID);
	DEVX_SET64(hca_vport_context, port, port_guid, PORT_GUID);
	return STATUS_OK;
}

enum status hca_query_gid(struct command *cmd)
{
	union ibv_gid *gid = cmd->out + DEVX_ST_SZ_BYTES(query_hca_vport_gid_out);

	if (!DEVX_GET(query_hca_vport_gid_in, cmd->in, gid_index)) {
		gid->global.subnet_prefix = htobe64(GID_PREFIX);
		gid->global.interface_id = htobe64(PORT_GUID);
	}
	return STATUS_OK;
}

enum status hca_query_pkey(struct command *cmd)
{
	void *pkey = cmd->out + DEVX_ST_SZ_BYTES(query_hca_vport_pkey_out);

	if (!DEVX_GET(query_hca_vport_pkey_in, cmd->in, pkey_index))
		DEVX_SET(pkey, pkey, pkey, 0xffff);
	return STATUS_OK;
}

/* Other registers read as zeros, and writes are dropped. */
enum status hca_access_register(struct command *cmd)
{
	void *data = cmd->out + DEVX_ST_SZ_BYTES(access_register_out);

	switch (DEVX_GET(access_register_in, cmd->in, register_id)) {
	case REGISTER_PMTU:
		DEVX_SET(pmtu_reg, data, max_mtu, PORT_MTU);
		DEVX_SET(pmtu_reg, data, oper_mtu, PORT_MTU);
		break;
	case REGISTER_PTYS:
		DEVX_SET(ptys_reg, data, ib_link_width_oper, WIDTH_4X);
		DEVX_SET(ptys_reg, data, ib_proto_oper, 1);
		break;
	case REGISTER_PVLC:
		DEVX_SET(pvlc_reg, data, vl_hw_cap, 1);
		break;
	}
	return STATUS_OK;
}
