/* SPDX-License-Identifier: GPL-2.0 */
/* Other processes that register memory, each as its own user and with its own context. */
#ifndef RDMA_PINS_MEMBER_H
#define RDMA_PINS_MEMBER_H

#include <time.h>

#include "pins_fixture.h"

#define FIRST_MEMBER_UID 2000000
/* Enough for any driver's queues */
#define PORT_MEMLOCK (4 * MB)

/**
 * struct member - A child, which has the mappings that its parent had
 * @proc: The child
 * @uid: Its user
 * @own: What its port adds to the counts
 * @allowance: How many pages its RLIMIT_MEMLOCK leaves it
 * @addr: What it registers next
 * @size: Likewise
 * @access: Likewise
 * @mr: Its last MR
 * @charged: Its VmPin after its last call
 * @asleep_ms: For how long it did not run during its last registration
 */
struct member {
	struct proc proc;
	uid_t uid;
	struct counts own;
	long allowance;
	void *addr;
	size_t size;
	int access;
	struct ibv_mr *mr;
	long charged;
	long asleep_ms;
};

static inline long clock_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

enum request { MEMBER_REG, MEMBER_CHECK, MEMBER_DEREG };

struct member_message {
	enum request request;
	int ret;
	struct member member;
};

static inline int member_do(enum request request, struct member *m)
{
	int ret;

	if (request == MEMBER_CHECK)
		return port_reaches(&port, m->mr, m->access == ACCESS_RW) ? 0 : -EBADMSG;
	if (request == MEMBER_DEREG)
		return -ibv_dereg_mr(m->mr);

	m->asleep_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID) - clock_ms(CLOCK_MONOTONIC);
	m->mr = reg(m->addr, m->size, m->access);
	ret = m->mr ? 0 : -errno;
	m->asleep_ms += clock_ms(CLOCK_MONOTONIC) - clock_ms(CLOCK_THREAD_CPUTIME_ID);
	return ret;
}

static inline int member_serve(int sock, void *arg)
{
	const struct member *m = arg;
	struct member_message msg;
	struct rlimit limit;
	int ret;

	ret = TRY(drop_privileges(m->uid, PORT_MEMLOCK + m->allowance * PAGE)) ?:
	      TRY(port_open(&port, device));
	base_charge = usage_vm_pin(getpid());
	limit.rlim_cur = (base_charge + m->allowance) * PAGE;
	limit.rlim_max = limit.rlim_cur;
	ret = ret ?: TRY(setrlimit(RLIMIT_MEMLOCK, &limit)) ?: TRY(msg_send(sock, "", 1, -1));
	while (!ret && TEMP_FAILURE_RETRY(read(sock, &msg, sizeof(msg))) > 0) {
		msg.ret = member_do(msg.request, &msg.member);
		msg.member.charged = charged_pages();
		ret = msg_send(sock, &msg, sizeof(msg), -1);
	}
	return ret;
}

/* Counting starts afresh, so start all members before any of them registers. */
static inline int member_start(struct member *m, long allowance)
{
	static uid_t uid = FIRST_MEMBER_UID;
	int ret;

	*m = (struct member){ .uid = uid++, .allowance = allowance };
	rebase();
	ret = TRY(proc_start(&m->proc, member_serve, m)) ?:
	      TRY(msg_recv(m->proc.sock, &(char){ 0 }, 1, NULL));
	m->own = (struct counts){ registered_pages(), pinned_pages(), usage_pins() - base.pins };
	rebase();
	return ret;
}

static inline int member_ask(struct member *m, enum request request)
{
	struct member_message msg = { .request = request, .member = *m };

	return TRY(msg_send(m->proc.sock, &msg, sizeof(msg), -1));
}

/* Waits for the answer to the last request. */
static inline int member_wait(struct member *m)
{
	struct member_message msg;
	int ret = TRY(msg_recv(m->proc.sock, &msg, sizeof(msg), NULL));

	if (ret)
		return ret;
	*m = msg.member;
	return msg.ret;
}

static inline int member_call(struct member *m, enum request request)
{
	return member_ask(m, request) ?: member_wait(m);
}

static inline int member_begin_reg(struct member *m, void *addr, size_t size, int access)
{
	m->addr = addr;
	m->size = size;
	m->access = access;
	return member_ask(m, MEMBER_REG);
}

/* This moves words through the new key too. */
static inline int member_reg(struct member *m, void *addr, size_t size, int access)
{
	return member_begin_reg(m, addr, size, access) ?: member_wait(m) ?:
	       member_call(m, MEMBER_CHECK);
}

/* What it held for its own port is no longer counted. */
static inline int member_kill(struct member *m)
{
	base.registered -= m->own.registered;
	base.pinned -= m->own.pinned;
	base.pins -= m->own.pins;
	return proc_kill(&m->proc);
}

#endif /* RDMA_PINS_MEMBER_H */
