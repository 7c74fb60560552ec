/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef PROBE_PROBE_H
#define PROBE_PROBE_H

#include <stdbool.h>
#include <stdint.h>
#include <infiniband/mlx5dv.h>

#define TARGET_BYTES (512 * 1024)
#define MESSAGE_BYTES 8
#define ACCESS_ALL (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | \
		    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

/* A PD, with a buffer for the near end of each message */
struct domain {
	struct ibv_pd *pd;
	uint32_t pdn;
	struct ibv_mr *buffer;
};

/* What each question has to work with. @parent covers @target. */
struct rig {
	struct ibv_context *context;
	uint8_t port;
	struct domain home, other;
	char *target;
	struct ibv_mr *parent;
	/* IBV_ACCESS_RELAXED_ORDERING, if the device refuses keys without that */
	unsigned int ordering;
};

extern struct rig rig;

/* rig.c */

/* Ends the process, and with it the question, for lack of an answer. */
__attribute__((noreturn)) void give_up(const char *why);
/* Gives up, saying that it cannot @what and why, if @ptr is NULL. */
void *need(void *ptr, const char *what);
/* The same, if @err is not 0 */
void need_zero(int err, const char *what);
/* An MR in @domain, with the ordering that the device needs */
struct ibv_mr *rig_register(struct domain *domain, void *bytes, size_t size, uint64_t iova,
			    unsigned int access);
void rig_open(struct ibv_device *device, uint8_t port);

/* uid0.c */

/* The number of a PD in a new context without DEVX */
uint32_t uid0_pd(void);

/* loop.c */

/* Two QPs that are connected to each other. After a failure, make new ones. */
struct loop {
	struct domain *domain;
	struct ibv_cq *cq;
	struct ibv_qp *near, *far;
};

void connect_to(struct ibv_qp *qp, const struct ibv_qp *peer);
/* @flags are MLX5DV_QP_CREATE_*. */
void loop_open(struct loop *loop, struct domain *domain, uint32_t flags);
/* The same, with a near end that takes loop_add_remote_write() */
void loop_open_raw(struct loop *loop, struct domain *domain);
void loop_close(struct loop *loop);
/* Returns the status of the next completion. */
enum ibv_wc_status loop_wait(struct loop *loop);
enum ibv_wc_status loop_do(struct loop *loop, struct ibv_qp *qp, struct ibv_send_wr *wr);
/* Asks, by a UMR work request, that @key allow remote writes. */
void loop_add_remote_write(struct loop *loop, uint32_t key);
/* Whether a WRITE, READ or fetch-and-add of MESSAGE_BYTES succeeds */
bool loop_rdma(struct loop *loop, enum ibv_wr_opcode opcode, uint32_t key, uint64_t address);
/* The same over QPs of its own. The bytes that moved must be those at @offset of the target. */
bool reaches(struct domain *domain, enum ibv_wr_opcode opcode, uint32_t key, uint64_t address,
	     uint64_t offset);

/* mkey.c */

/*
 * A key like a view, over @length bytes at @offset of the target. An indirect
 * one has @repeats equal KLMs, which point into @parent at @parent_address.
 * A @crossing one names @parent, and has its addresses.
 */
struct key_attr {
	struct domain *domain;
	uint64_t address, offset, length;
	unsigned int access;
	bool umr_en, crossing;
	unsigned int repeats;
	uint32_t parent;
	uint64_t parent_address;
};

struct key_attr direct_key(uint64_t offset, uint64_t length, unsigned int access);
struct key_attr indirect_key(uint64_t offset, uint64_t length, unsigned int access);
/* Returns the key, or 0 if the firmware refuses. It lasts as long as the process. */
uint32_t key_create(struct key_attr attr);
/* The same for a key that goes at once */
bool key_is_accepted(struct key_attr attr);

/* questions.c */

struct question {
	const char *name;
	const char *text;
	bool (*ask)(void);
	/* The series works without it. */
	bool optional;
};

extern const struct question questions[];

#endif /* PROBE_PROBE_H */
