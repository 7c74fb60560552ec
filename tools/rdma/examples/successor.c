// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * An echo server whose worker can be killed at any instruction. A keeper accepts
 * one connection, holds it, and starts a successor for each worker that is killed.
 *
 *	cc successor.c -o successor $(pkg-config --cflags --libs rdma-share librdmacm)
 *	./successor ADDRESS
 *
 * The client sends the numbers 1, 2, 3... in 8 bytes each, at most WINDOW ahead
 * of the echoes that it has received.
 */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>
#include <arpa/inet.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <rdma/rdma_cma.h>
#include <rdma-share/verbs.h>

#define WINDOW	8
/* The receives beyond the window make up for those that a death leaves unposted. */
#define SLOTS	(4 * WINDOW)
#define CQ_SIZE	(8 * SLOTS)

/* A wr_id is a count, and what it counts. */
enum { RECEIVE = 1, ECHO, FENCE, KINDS };

/*
 * All that a successor needs is in memory that the keeper has registered. The
 * counts are atomic so that they are stored in the order in which they are written.
 */
static struct state {
	uint64_t in[SLOTS], out[SLOTS];
	/* Receives that have been posted, have completed, and have been dealt with */
	_Atomic uint64_t posted, filled, handled;
	_Atomic uint64_t echoed, workers;
	struct ibv_wc wc;
} *state;

static uint32_t lkey;

static void check(bool ok, const char *what)
{
	if (!ok)
		err(1, "cannot %s", what);
}

static struct ibv_qp_init_attr qp_attr(struct ibv_cq *cq)
{
	return (struct ibv_qp_init_attr){
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 2 * SLOTS, SLOTS, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};
}

/* Counting first means that a death may skip a slot, but never posts one twice. */
static void post_receives(struct ibv_qp *qp)
{
	while (state->posted < state->handled + SLOTS) {
		uint64_t n = state->posted++;
		struct ibv_sge sge = { (uintptr_t)&state->in[n % SLOTS], sizeof(uint64_t), lkey };
		struct ibv_recv_wr *bad, wr = { n * KINDS + RECEIVE, NULL, &sge, 1 };

		errno = ibv_post_recv(qp, &wr, &bad);
		check(!errno, "post a receive");
	}
}

/*
 * A fence is an empty WRITE, of which the client sees nothing. Without its flag, siw
 * would complete it ahead of any READ that a worker had posted.
 */
static void post_send(struct ibv_qp *qp, int kind, uint64_t n)
{
	struct ibv_sge sge = { (uintptr_t)&state->out[n % SLOTS], sizeof(uint64_t), lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = n * KINDS + kind,
		.sg_list = &sge,
		.num_sge = kind == ECHO,
		.opcode = kind == ECHO ? IBV_WR_SEND : IBV_WR_RDMA_WRITE,
		.send_flags = kind == FENCE ? IBV_SEND_FENCE : 0,
	};

	errno = ibv_post_send(qp, &wr, &bad);
	check(!errno, "post a send");
}

/* It does no harm to note a completion twice. */
static void note_completion(void)
{
	uint64_t n = state->wc.wr_id / KINDS, kind = state->wc.wr_id % KINDS;

	if (state->wc.status)
		errx(1, "the connection failed: %s", ibv_wc_status_str(state->wc.status));
	if (kind == RECEIVE)
		state->filled = n + 1;
	else if (kind == ECHO && state->echoed < n)
		state->echoed = n;
}

/* Polling straight into the shared state means that a death loses no completion. */
static void wait_for_completion(struct ibv_cq *cq)
{
	bool armed = false;
	void *unused;

	for (; !ibv_poll_cq(cq, 1, &state->wc); armed = !armed) {
		if (armed) {
			check(!ibv_get_cq_event(cq->channel, &cq, &unused), "wait for the CQ");
			ibv_ack_cq_events(cq, 1);
		} else {
			check(!ibv_req_notify_cq(cq, 0), "arm the CQ");
		}
	}
	note_completion();
}

static struct ibv_qp *adopt(struct ibv_device *device, int cq_fd, int qp_fd)
{
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_comp_channel *channel;
	struct ibv_qp_init_attr attr;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;

	check(context, "open the device");
	pd = rdma_share_import_pd(context, qp_fd);
	check(pd, "import the PD");
	channel = ibv_create_comp_channel(context);
	check(channel, "create a channel");

	/* The fd is readable once the last owner has gone. */
	check(poll(&(struct pollfd){ cq_fd, POLLIN, 0 }, 1, -1) == 1, "wait for the CQ's owner");
	cq = ibv_create_cq(context, CQ_SIZE, NULL, channel, 0);
	check(cq && !rdma_share_adopt_cq(cq, cq_fd), "adopt the CQ");
	attr = qp_attr(cq);
	qp = ibv_create_qp(pd, &attr);
	check(qp && !rdma_share_adopt_qp(qp, qp_fd), "adopt the QP");
	return qp;
}

static void work(struct ibv_qp *qp)
{
	uint64_t me = ++state->workers;

	/* The last worker may have posted an echo and not counted it. That completes first. */
	note_completion();
	post_send(qp, FENCE, me);
	while (state->wc.wr_id != me * KINDS + FENCE)
		wait_for_completion(qp->send_cq);

	for (;;) {
		for (; state->handled < state->filled; state->handled++) {
			uint64_t n = state->in[state->handled % SLOTS];

			/* A slot that was skipped or has been answered holds an older number. */
			if (n <= state->echoed)
				continue;
			state->out[n % SLOTS] = n;
			post_send(qp, ECHO, n);
			state->echoed = n;
		}
		post_receives(qp);
		wait_for_completion(qp->send_cq);
	}
}

static struct rdma_cm_id *expect_event(struct rdma_event_channel *channel,
				       enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	check(!rdma_get_cm_event(channel, &event), "get an event");
	if (event->event != type)
		errx(1, "unexpected %s", rdma_event_str(event->event));
	id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

static struct rdma_cm_id *wait_for_client(const char *address)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct sockaddr_in sin = { AF_INET, 0, { inet_addr(address) }, {} };
	struct rdma_cm_id *listener;

	check(channel && !rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP) &&
	      !rdma_bind_addr(listener, (void *)&sin) && !rdma_listen(listener, 1), "listen");
	printf("port %u\n", ntohs(rdma_get_src_port(listener)));
	return expect_event(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
}

/* This leaves the connection parked, with its receives posted. */
static void accept_and_export(struct rdma_cm_id *id, int *cq_fd, int *qp_fd)
{
	struct rdma_conn_param param = { .rnr_retry_count = 7 };
	struct ibv_cq *cq = ibv_create_cq(id->verbs, CQ_SIZE, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = qp_attr(cq);
	struct ibv_pd *pd = rdma_share_alloc_pd(id->verbs);
	struct ibv_mr *mr;

	check(cq && pd, "create a CQ and a shareable PD");
	mr = ibv_reg_mr(pd, state, sizeof(*state), IBV_ACCESS_LOCAL_WRITE);
	check(mr && !rdma_create_qp(id, pd, &attr), "create an MR and a QP");
	lkey = mr->lkey;
	*cq_fd = rdma_share_export_cq(cq);
	check(*cq_fd >= 0, "export the CQ");
	*qp_fd = rdma_share_export_qp(id->qp);
	check(*qp_fd >= 0, "export the QP");

	post_receives(id->qp);
	check(!rdma_accept(id, &param), "accept");
	expect_event(id->channel, RDMA_CM_EVENT_ESTABLISHED);
	rdma_destroy_qp(id);
	check(!ibv_destroy_cq(cq), "park the CQ");
}

int main(int argc, char **argv)
{
	int cq_fd, qp_fd, status;
	struct rdma_cm_id *id;

	if (argc != 2)
		errx(2, "name the IPv4 address of an rxe or siw device");
	setlinebuf(stdout);
	state = mmap(NULL, sizeof(*state), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		     -1, 0);
	check(state != MAP_FAILED, "map memory");
	id = wait_for_client(argv[1]);
	accept_and_export(id, &cq_fd, &qp_fd);

	do {
		struct pollfd ends[2] = { { id->channel->fd, POLLIN, 0 }, { -1, POLLIN, 0 } };
		pid_t pid = fork();

		check(pid >= 0, "start a worker");
		if (!pid) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			work(adopt(id->verbs->device, cq_fd, qp_fd));
		}
		printf("worker %d\n", pid);
		ends[1].fd = syscall(SYS_pidfd_open, pid, 0);
		check(ends[1].fd >= 0 && poll(ends, 2, -1) > 0, "watch the worker");
		/* The client has hung up. */
		if (ends[0].revents)
			return 0;
		close(ends[1].fd);
		waitpid(pid, &status, 0);
	} while (WIFSIGNALED(status));
	return 1;
}
