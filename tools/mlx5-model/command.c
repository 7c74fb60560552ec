// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The command queue: mailboxes in, an answer and an event out. */
#include <err.h>

#include "qp.h"

#define SLOTS 32
#define BLOCK_BYTES 512
/* More than the fixed part of any command or answer, capabilities included */
#define MIN_BUFFER 8192

struct slot {
	uint32_t type;
	uint32_t in_length;
	uint64_t in_blocks;
	uint8_t in[16];
	uint8_t out[16];
	uint64_t out_blocks;
	uint32_t out_length;
	uint8_t token[3];
	uint8_t owned_by_device;
};

struct block {
	uint8_t data[BLOCK_BYTES];
	uint8_t reserved[48];
	uint64_t next;
};

/* Commands that have been carried out, and that the driver has yet to hear of */
static struct answer {
	uint64_t slot;
	uint64_t due;
	bool by_event;
} answers[SLOTS];

static enum status create_plain(struct command *cmd, enum kind kind)
{
	enum status status;

	object_create(cmd, kind, sizeof(struct object), USES(), &status);
	return status;
}

static enum status execute(struct command *cmd)
{
	switch (cmd->opcode) {
	case MLX5_CMD_OP_ENABLE_HCA:
		object_destroy_all();
		return STATUS_OK;
	/* Zeros are a good answer to these. */
	case MLX5_CMD_OP_DISABLE_HCA:
	case MLX5_CMD_OP_INIT_HCA:
	case MLX5_CMD_OP_TEARDOWN_HCA:
	case MLX5_CMD_OP_SET_HCA_CAP:
	case MLX5_CMD_OP_SET_ISSI:
	case MLX5_CMD_OP_MANAGE_PAGES: /* 6.1 sends this even when no page is asked for. */
	case MLX5_CMD_OP_QUERY_ADAPTER:
	case MLX5_CMD_OP_QUERY_PAGES:
	case MLX5_CMD_OP_QUERY_Q_COUNTER:
	case MLX5_CMD_OP_QUERY_SPECIAL_CONTEXTS:
	case MLX5_CMD_OP_MODIFY_HCA_VPORT_CONTEXT:
	case MLX5_CMD_OP_MAD_IFC:
	case MLX5_CMD_OP_NOP:
		return STATUS_OK;

	case MLX5_CMD_OP_QUERY_HCA_CAP:
		return hca_query_caps(cmd);
	case MLX5_CMD_OP_QUERY_ISSI:
		return hca_query_issi(cmd);
	case MLX5_CMD_OP_QUERY_HCA_VPORT_CONTEXT:
		return hca_query_port(cmd);
	case MLX5_CMD_OP_QUERY_HCA_VPORT_GID:
		return hca_query_gid(cmd);
	case MLX5_CMD_OP_QUERY_HCA_VPORT_PKEY:
		return hca_query_pkey(cmd);
	case MLX5_CMD_OP_ACCESS_REG:
		return hca_access_register(cmd);

	case MLX5_CMD_OP_CREATE_UCTX:
		return create_plain(cmd, KIND_UCTX);
	case MLX5_CMD_OP_DESTROY_UCTX:
		return object_destroy(cmd, KIND_UCTX);
	case MLX5_CMD_OP_ALLOC_UAR:
		return create_plain(cmd, KIND_UAR);
	case MLX5_CMD_OP_DEALLOC_UAR:
		return object_destroy(cmd, KIND_UAR);
	case MLX5_CMD_OP_ALLOC_PD:
		return create_plain(cmd, KIND_PD);
	case MLX5_CMD_OP_DEALLOC_PD:
		return object_destroy(cmd, KIND_PD);
	case MLX5_CMD_OP_ALLOC_XRCD:
		return create_plain(cmd, KIND_XRCD);
	case MLX5_CMD_OP_DEALLOC_XRCD:
		return object_destroy(cmd, KIND_XRCD);
	case MLX5_CMD_OP_ALLOC_Q_COUNTER:
		return create_plain(cmd, KIND_COUNTER);
	case MLX5_CMD_OP_DEALLOC_Q_COUNTER:
		return object_destroy(cmd, KIND_COUNTER);

	case MLX5_CMD_OP_CREATE_UMEM:
		return umem_create(cmd);
	case MLX5_CMD_OP_DESTROY_UMEM:
		return object_destroy(cmd, KIND_UMEM);
	case MLX5_CMD_OP_CREATE_MKEY:
		return mkey_create(cmd);
	case MLX5_CMD_OP_DESTROY_MKEY:
		return object_destroy(cmd, KIND_MKEY);

	case MLX5_CMD_OP_CREATE_EQ:
		return eq_create(cmd);
	case MLX5_CMD_OP_DESTROY_EQ:
		return object_destroy(cmd, KIND_EQ);
	case MLX5_CMD_OP_CREATE_CQ:
		return cq_create(cmd);
	case MLX5_CMD_OP_DESTROY_CQ:
		return object_destroy(cmd, KIND_CQ);

	case MLX5_CMD_OP_CREATE_RMP:
		return srq_create(cmd);
	case MLX5_CMD_OP_CREATE_XRC_SRQ:
		return create_plain(cmd, KIND_SRQ);
	case MLX5_CMD_OP_DESTROY_RMP:
	case MLX5_CMD_OP_DESTROY_XRC_SRQ:
		return object_destroy(cmd, KIND_SRQ);

	case MLX5_CMD_OP_CREATE_QP:
		return qp_create(cmd);
	case MLX5_CMD_OP_DESTROY_QP:
		return object_destroy(cmd, KIND_QP);
	case MLX5_CMD_OP_QUERY_QP:
		return qp_query(cmd);
	case MLX5_CMD_OP_RST2INIT_QP:
	case MLX5_CMD_OP_INIT2INIT_QP:
	case MLX5_CMD_OP_INIT2RTR_QP:
	case MLX5_CMD_OP_RTR2RTS_QP:
	case MLX5_CMD_OP_RTS2RTS_QP:
	case MLX5_CMD_OP_2ERR_QP:
	case MLX5_CMD_OP_2RST_QP:
		return qp_modify(cmd);
	/* Groups can be joined, but nothing is delivered to them. */
	case MLX5_CMD_OP_ATTACH_TO_MCG:
	case MLX5_CMD_OP_DETACH_FROM_MCG:
		return object_named(cmd, KIND_QP) ? STATUS_OK : STATUS_BAD_RESOURCE;
	default:
		return STATUS_BAD_OPCODE;
	}
}

/* A mailbox starts in the slot, and goes on in a chain of blocks. */
static void map_mailbox(struct span *span, uint8_t *start, uint64_t blocks, uint32_t length)
{
	span_add(span, start, MIN(length, 16));
	while (span->length < length) {
		struct block *block = guest_memory(be64toh(blocks), sizeof(*block));

		span_add(span, block->data, MIN(length - span->length, BLOCK_BYTES));
		blocks = block->next;
	}
}

static void run(struct slot *slot)
{
	struct command cmd = { .in_length = be32toh(slot->in_length) };
	uint32_t out_length = be32toh(slot->out_length);
	scoped_span in = {}, out = {};
	enum status status;

	map_mailbox(&in, slot->in, slot->in_blocks, cmd.in_length);
	map_mailbox(&out, slot->out, slot->out_blocks, out_length);
	cmd.in = zalloc(MAX(cmd.in_length, MIN_BUFFER));
	cmd.out = zalloc(MAX(out_length, MIN_BUFFER));
	span_copy(SPAN(cmd.in, cmd.in_length), &in);
	cmd.opcode = DEVX_GET(header_in, cmd.in, opcode);
	cmd.op_mod = DEVX_GET(header_in, cmd.in, op_mod);
	cmd.uid = DEVX_GET(header_in, cmd.in, uid);

	control.commands++;
	control.command_bytes += cmd.in_length;
	control.longest_command = MAX(control.longest_command, cmd.in_length);
	if (control.fail_nth && !--control.fail_nth)
		status = STATUS_INTERNAL_ERROR;
	else
		status = execute(&cmd);
	if (status) {
		control.refused_commands++;
		warnx("command %#x, op_mod %#x, uid %u: status %#x", cmd.opcode, cmd.op_mod,
		      cmd.uid, status);
	}

	DEVX_SET(header_out, cmd.out, status, status);
	span_copy(&out, SPAN(cmd.out, out_length));
	free(cmd.in);
	free(cmd.out);
}

bool command_timer(void)
{
	bool waiting = false;

	for (int i = 0; i < SLOTS; i++) {
		struct answer *answer = &answers[i];
		struct slot *slot;

		waiting |= answer->slot;
		if (!answer->slot || now_ms() < answer->due)
			continue;
		slot = guest_memory(answer->slot, sizeof(*slot));
		answer->slot = 0;
		__atomic_store_n(&slot->owned_by_device, 0, __ATOMIC_RELEASE);
		if (answer->by_event)
			eq_report(EVENT_COMMAND, 0, BIT(i));
	}
	return waiting;
}

void command_doorbell(uint64_t queue, uint32_t slots)
{
	for (int i = 0; i < SLOTS; i++) {
		struct answer answer = { queue + i * sizeof(struct slot), 0, false };
		struct slot *slot = guest_memory(answer.slot, sizeof(*slot));

		if (!(slots & BIT(i)))
			continue;
		/* The command that creates the queue for these events gets none. */
		answer.by_event = eq_for(EVENT_COMMAND);
		if (control.slow_mailbox)
			answer.due = now_ms() + be32toh(slot->in_length) / BLOCK_BYTES;
		run(slot);
		answers[i] = answer;
	}
	command_timer();
}
