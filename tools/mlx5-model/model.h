/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A model of a ConnectX virtual function, whose one InfiniBand port reaches
 * only itself. See docs/mlx5-model.md.
 *
 * It has one thread. A doorbell does all its work before the guest's write
 * returns, except for what has to wait, which a timer tries again.
 *
 * Commands are laid out by the kernel's mlx5_ifc.h, and queue entries by
 * libmlx5's mlx5dv.h. A check that neither those nor the driver spell out is
 * marked "Assumed".
 *
 * This header, mkey.h and qp.h list the files in order: each calls only
 * those before it.
 */
#ifndef MODEL_H
#define MODEL_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <infiniband/mlx5dv.h>
#include <linux/const.h>
#include <linux/stddef.h>

#include "control.h"

typedef uint8_t u8;
#define BIT(bit) _BITUL(bit)
#define BIT_ULL(bit) _BITULL(bit)
#define DECLARE_FLEX_ARRAY __DECLARE_FLEX_ARRAY
#include <mlx5_ifc.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define PAGE_SHIFT 12
#define OCTOWORD 16
#define PORT_LID 1
#define PORT_GUID 0x0200000000000001ULL
#define GID_PREFIX 0xfe80000000000000ULL
#define MSIX_VECTORS 16
#define LOG_UARS 13
#define LOG_QUEUES 16
#define LOG_MKEYS 20
#define MAX_INDIRECTION 4
#define VHCA_ID 3
#define LARGEST_ATOMIC 32

/* base.c */

extern struct control control;
extern pid_t qemu;

/* Ends the model, and @qemu, which would go on without its device. */
__attribute__((noreturn, format(printf, 1, 2))) void fatal(const char *format, ...);
/* Zeroed memory. The model ends if there is none. */
void *zalloc(size_t size);
uint64_t now_ms(void);

/* qemu.c: the only file that knows how the model is hosted */

/* What the guest can do to a PCI function */
struct function {
	uint32_t (*config_read)(unsigned int offset, unsigned int size);
	void (*config_write)(unsigned int offset, unsigned int size, uint32_t value);
	uint64_t (*memory_read)(uint64_t address, unsigned int size);
	void (*memory_write)(uint64_t address, unsigned int size, uint64_t value);
};

/* Becomes QEMU with the model as a device, and returns its pid in a child. */
pid_t qemu_start(char **argv);
/* Serves one access by the guest, or waits that long. False once QEMU has gone. */
bool qemu_serve(const struct function *pci, int timeout_ms);
/* The model ends if the bytes are not in the guest's memory. */
void *physical_memory(uint64_t address, uint64_t length);
/* Eight bytes of another device */
uint64_t guest_register(uint64_t address);
void guest_interrupt(uint64_t address, uint32_t data);

/* iommu.c */

/* Where the device is on bus 0 */
#define PCI_SLOT_NUMBER 0x10

/* Translates from now on, if QEMU's arguments have an IOMMU. */
void iommu_init(char **argv);
/* How much of a page of this size is sure to be in one piece */
uint64_t iommu_contiguous(uint64_t page_size);
/* The bytes at a DMA address. The model ends if they are not mapped, or not in one piece. */
void *guest_memory(uint64_t address, uint64_t length);

/* msix.c */

extern struct vector {
	uint64_t address;
	uint32_t data;
	uint32_t masked;
} msix_table[MSIX_VECTORS];

/* Delivers what is pending, after a change to the table or to the function's flags. */
void msix_update(bool enable);
void msix_raise(unsigned int vector);

/* object.c */

enum status {
	STATUS_OK,
	STATUS_INTERNAL_ERROR,
	STATUS_BAD_OPCODE,
	STATUS_BAD_PARAM,
	STATUS_BAD_RESOURCE = 0x5,
	STATUS_LIMIT_EXCEEDED = 0x8,
	STATUS_BAD_RESOURCE_STATE,
	STATUS_BAD_QP_STATE = 0x10,
	STATUS_BAD_INPUT_LENGTH = 0x50,
};

/* How every command and every answer starts */
#define mlx5_ifc_header_in_bits mlx5_ifc_alloc_pd_in_bits
#define mlx5_ifc_header_out_bits mlx5_ifc_alloc_pd_out_bits

/* Both buffers are at least as long as the fixed part of any command. */
struct command {
	void *in;
	void *out;
	uint32_t in_length;
	uint16_t opcode;
	uint16_t op_mod;
	uint16_t uid;
};

enum kind {
	KIND_UCTX,
	KIND_UAR,
	KIND_EQ,
	KIND_PD,
	KIND_UMEM,
	KIND_MKEY,
	KIND_CQ,
	KIND_SRQ,
	KIND_QP,
	KIND_XRCD,
	KIND_COUNTER,
	KINDS,
};

#define MAX_HOLDS 6

/* The first member of everything that a command creates */
struct object {
	enum kind kind;
	uint32_t id;
	uint16_t uid;
	unsigned int users;
	struct object *holds[MAX_HOLDS];
	void (*release)(struct object *object);
};

/* What a new object is going to use, if that is @wanted */
struct use {
	enum kind kind;
	uint32_t id;
	bool wanted;
};

#define USES(...) ((const struct use [MAX_HOLDS]) { __VA_ARGS__ })

void *object_find(enum kind kind, uint32_t id);
/* The same, but only if the command's uid may name it */
void *object_get(const struct command *cmd, enum kind kind, uint32_t id);
/* The object whose number the command starts with */
void *object_named(const struct command *cmd, enum kind kind);
/* The one with the lowest number from *@id on, which moves past it */
void *object_next(enum kind kind, uint32_t *id);
/* Answers the command with the new number. On failure, NULL and *@status. */
void *object_create(struct command *cmd, enum kind kind, size_t size, const struct use *uses,
		    enum status *status);
enum status object_destroy(struct command *cmd, enum kind kind);
void object_destroy_all(void);

/* buffer.c */

/* Guest memory that a command described by a list of pages */
struct buffer {
	uint64_t *pages;
	unsigned int page_shift;
	uint64_t offset;
	uint64_t length;
};

/* @list is in the command. False if that is too short for @buffer's length. */
bool buffer_load(struct buffer *buffer, const struct command *cmd, const void *list);
/* @length bytes that do not cross a page */
void *buffer_at(const struct buffer *buffer, uint64_t offset, uint64_t length);

/* A message's bytes, wherever they are */
struct span {
	struct iovec *parts;
	size_t count;
	size_t room;
	uint64_t length;
};

void span_add(struct span *span, void *bytes, uint64_t length);
void span_free(struct span *span);
#define scoped_span __attribute__((cleanup(span_free))) struct span
/* Copies all of @from, which must fit in @to. */
void span_copy(const struct span *to, const struct span *from);
#define SPAN(bytes, size) (&(struct span){ &(struct iovec){ bytes, size }, 1, 1, size })

/* hca.c */

enum status hca_query_caps(struct command *cmd);
enum status hca_query_issi(struct command *cmd);
enum status hca_query_port(struct command *cmd);
enum status hca_query_gid(struct command *cmd);
enum status hca_query_pkey(struct command *cmd);
enum status hca_access_register(struct command *cmd);

#endif /* MODEL_H */
