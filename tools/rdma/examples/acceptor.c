// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * An echo server in two processes. An acceptor listens, connects the worker's QP
 * to one client, and exits. Only standard calls are used.
 *
 *	cc acceptor.c -o acceptor $(pkg-config --cflags --libs libibverbs librdmacm)
 *	./acceptor ADDRESS
 *
 * The client sends messages of 8 bytes, at most WINDOW ahead of their echoes.
 */
#include <err.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <arpa/inet.h>
#include <sys/wait.h>
#include <rdma/rdma_cma.h>

#define WINDOW	8
#define SLOTS	(4 * WINDOW)

/* What the worker needs to make a QP for a client */
struct offer {
	char device[IBV_SYSFS_NAME_MAX];
	int steps;
	struct ibv_qp_attr attrs[3];
	int masks[3];
};

union fd_message {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static uint64_t slots[SLOTS];

static void check(bool ok, const char *what)
{
	if (!ok)
		err(1, "cannot %s", what);
}

/* Sends @fd, or receives one if that is -1. */
static int pass_fd(int sock, int fd)
{
	union fd_message control = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr msg = {
		.msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	check((fd < 0 ? recvmsg(sock, &msg, 0) : sendmsg(sock, &msg, 0)) == 1, "pass an fd");
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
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

static void accept_for_worker(struct rdma_cm_id *id, int sock)
{
	static const enum ibv_qp_state states[] = { IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS };
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_conn_param param = { .rnr_retry_count = 7 };
	struct offer offer = {};

	/* On iWARP, accepting takes the last step. */
	offer.steps = id->verbs->device->transport_type == IBV_TRANSPORT_IWARP ? 2 : 3;
	strcpy(offer.device, ibv_get_device_name(id->verbs->device));
	for (int i = 0; i < offer.steps; i++) {
		offer.attrs[i].qp_state = states[i];
		check(!rdma_init_qp_attr(id, &offer.attrs[i], &offer.masks[i]), "get attributes");
	}
	check(write(sock, &offer, sizeof(offer)) > 0 &&
	      read(sock, &param.qp_num, sizeof(param.qp_num)) > 0, "ask the worker for a QP");

	/* The connection lasts as long as its channel's fd, so it gets one of its own. */
	check(channel && !rdma_migrate_id(id, channel) && !rdma_accept(id, &param), "accept");
	expect_event(channel, RDMA_CM_EVENT_ESTABLISHED);
	pass_fd(sock, channel->fd);
}

static void post_receive(struct ibv_qp *qp, struct ibv_mr *mr, uint64_t slot)
{
	struct ibv_sge sge = { (uintptr_t)&slots[slot], sizeof(*slots), mr->lkey };
	struct ibv_recv_wr *bad, wr = { slot, NULL, &sge, 1 };

	check(!ibv_post_recv(qp, &wr, &bad), "post a receive");
}

static void post_echo(struct ibv_qp *qp, struct ibv_mr *mr, uint64_t slot)
{
	struct ibv_sge sge = { (uintptr_t)&slots[slot], sizeof(*slots), mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = slot,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
	};

	check(!ibv_post_send(qp, &wr, &bad), "post a send");
}

/* A worker that has joined a pool uses pool->pd and pool->mr in place of this. */
static struct ibv_mr *register_slots(const char *device)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;

	while (list && *list && strcmp(ibv_get_device_name(*list), device))
		list++;
	context = list && *list ? ibv_open_device(*list) : NULL;
	pd = context ? ibv_alloc_pd(context) : NULL;
	mr = pd ? ibv_reg_mr(pd, slots, sizeof(slots), IBV_ACCESS_LOCAL_WRITE) : NULL;
	check(mr, "register memory");
	return mr;
}

static struct ibv_qp *make_qp(struct ibv_mr *mr, struct offer *offer)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(mr->context);
	struct ibv_cq *cq = ibv_create_cq(mr->context, 2 * SLOTS, NULL, channel, 0);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { SLOTS, SLOTS, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *qp = channel && cq ? ibv_create_qp(mr->pd, &attr) : NULL;

	check(qp, "create a QP");
	for (int i = 0; i < offer->steps; i++)
		check(!ibv_modify_qp(qp, &offer->attrs[i], offer->masks[i]), "connect the QP");
	for (int slot = 0; slot < SLOTS; slot++)
		post_receive(qp, mr, slot);
	return qp;
}

/*
 * The events in @cm_fd carry the acceptor's pointers, so they are not for this
 * process's librdmacm. That there is one means that the connection has ended.
 */
static void echo(struct ibv_qp *qp, struct ibv_mr *mr, int cm_fd)
{
	struct ibv_cq *cq = qp->send_cq;
	struct pollfd fds[2] = { { cm_fd, POLLIN, 0 }, { cq->channel->fd, POLLIN, 0 } };
	struct ibv_wc wc;
	void *unused;

	for (;;) {
		check(!ibv_req_notify_cq(cq, 0), "arm the CQ");
		while (ibv_poll_cq(cq, 1, &wc) == 1 && !wc.status)
			(wc.opcode == IBV_WC_RECV ? post_echo : post_receive)(qp, mr, wc.wr_id);
		check(poll(fds, 2, -1) > 0, "wait");
		if (fds[0].revents)
			return;
		check(!ibv_get_cq_event(cq->channel, &cq, &unused), "get an event");
		ibv_ack_cq_events(cq, 1);
	}
}

int main(int argc, char **argv)
{
	int socks[2], cm_fd;
	struct offer offer;
	struct ibv_qp *qp;
	struct ibv_mr *mr;

	if (argc != 2)
		errx(2, "name the IPv4 address of an RDMA device");
	setlinebuf(stdout);
	check(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, socks), "make a socket");
	if (!fork()) {
		close(socks[0]);
		accept_for_worker(wait_for_client(argv[1]), socks[1]);
		return 0;
	}
	close(socks[1]);

	check(read(socks[0], &offer, sizeof(offer)) > 0, "hear from the acceptor");
	mr = register_slots(offer.device);
	qp = make_qp(mr, &offer);
	check(write(socks[0], &qp->qp_num, sizeof(qp->qp_num)) > 0, "answer the acceptor");
	cm_fd = pass_fd(socks[0], -1);

	/* Waiting only shows that nothing depends on the acceptor any more. */
	check(wait(NULL) > 0, "wait for the acceptor");
	printf("worker %d\n", getpid());
	echo(qp, mr, cm_fd);
	return 0;
}
