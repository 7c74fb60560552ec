// SPDX-License-Identifier: GPL-2.0
/* A connection outlives its owners, and each finds it as the last one left it. */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "share_handover.h"

#define PARKED_SENDS 5
/* It is of another PD. */
#define BAD_KEY t.peer.rkey

FIXTURE(handover) {
	struct usage start;
	struct proc child;
};

SOFT_VARIANTS(handover);

FIXTURE_SETUP(handover)
{
	TARGET_SETUP();
	ASSERT_EQ(0, ends_map());
	ASSERT_EQ(0, proc_serve(&self->child));
	ASSERT_EQ(0, ends_open(DEV));
}

FIXTURE_TEARDOWN_PARENT(handover)
{
	TARGET_TEARDOWN();
}

/* What a child is told, and brings back. Its fds are its parent's until it takes them. */
struct job {
	struct ibv_device *ibv;
	struct end end;
	struct handover fds;
	struct conn_addr peer;
};

static int take_fd(pid_t pid, int fd)
{
	int pidfd = syscall(SYS_pidfd_open, pid, 0);

	fd = syscall(SYS_pidfd_getfd, pidfd, fd, 0);
	close(pidfd);
	return fd;
}

static int call(struct proc *child, proc_fn fn, struct job *job, int fd)
{
	return proc_call(child, fn, job, sizeof(*job), &fd);
}

static struct job new_job(const struct dev *dev)
{
	return (struct job){ dev->ibv, t.own, t.fds, t.peer.conn.addr };
}

static struct ibv_pd *import_pd(const struct job *job, int fd)
{
	struct ibv_context *context = ibv_open_device(job->ibv);

	return context ? share_import_pd(context, fd) : NULL;
}

static PROC_FN(create_and_dial, arg, fd)
{
	struct job *job = arg;
	struct ibv_pd *pd = import_pd(job, *fd);

	return CHECK(pd) ?:
	       TRY(handover_open(&job->end.conn, pd, DEPTH)) ?:
	       TRY(handover_export(&job->end.conn, &job->fds)) ?:
	       TRY(post_receives(&job->end, DEPTH)) ?:
	       TRY(conn_dial(&job->end.conn, &job->peer));
}

static PROC_FN(get_ready, arg, fd)
{
	return conn_ready(&((struct job *)arg)->end.conn);
}

/* The child creates the QP and posts DEPTH receives. Only the fds come back. */
static int connect_child(struct proc *child, const struct dev *dev)
{
	int pd_fd = share_export_pd(t.pds[0]), ret;
	struct job job;

	ret = TRY(conn_open(&t.peer.conn, t.peer_pd)) ?: TRY(conn_listen(&t.peer.conn));
	job = new_job(dev);
	ret = ret ?: TRY(call(child, create_and_dial, &job, pd_fd)) ?:
	      TRY(conn_answer(&t.peer.conn, &job.end.conn.addr)) ?:
	      TRY(call(child, get_ready, &job, -1));
	if (ret)
		return ret;
	t.own = job.end;
	t.fds.cq = take_fd(child->pid, job.fds.cq);
	t.fds.qp = take_fd(child->pid, job.fds.qp);
	if (dev->iwarp)
		t.own.conn.cm_fd = take_fd(child->pid, job.end.conn.cm_fd);
	return 0;
}

TEST_F(handover, parked_qp_serves_its_peer)
{
	ASSERT_EQ(0, connect_child(&self->child, DEV));
	ASSERT_EQ(0, proc_kill(&self->child));
	ASSERT_TRUE(raw_is_parked(t.fds.qp));

	t.peer.buf->rdma = 0x1234;
	ASSERT_EQ(0, peer_rdma_word(IBV_WR_RDMA_WRITE, t.own.rkey));
	EXPECT_EQ(0x1234, t.own.buf->rdma);
	t.own.buf->rdma = 0x5678;
	ASSERT_EQ(0, peer_delivers(PARKED_SENDS));
	EXPECT_EQ(0x5678, t.peer.buf->rdma);

	ASSERT_EQ(0, adopt());
	EXPECT_EQ(t.own.conn.addr.qpn, t.own.conn.qp->qp_num);
	EXPECT_EQ(IBV_QPS_RTS, t.own.conn.qp->state);
	ASSERT_EQ(0, complete(&t.own, PARKED_SENDS));
	EXPECT_TRUE(is_quiet(&t.own));

	ASSERT_EQ(0, peer_delivers(DEPTH - PARKED_SENDS));
	ASSERT_EQ(0, complete(&t.own, DEPTH - PARKED_SENDS));
	EXPECT_EQ(0, run_laps());
}

/* Adding to an epoll set polls, so only a wake-up can make it ready later. */
TEST_F(handover, death_wakes_a_standby)
{
	struct epoll_event event = { .events = EPOLLIN }, ready[2];
	int set = epoll_create1(EPOLL_CLOEXEC);

	ASSERT_EQ(0, connect_child(&self->child, DEV));
	ASSERT_EQ(0, epoll_ctl(set, EPOLL_CTL_ADD, t.fds.cq, &event));
	ASSERT_EQ(0, epoll_ctl(set, EPOLL_CTL_ADD, t.fds.qp, &event));
	EXPECT_EQ(0, epoll_wait(set, ready, 2, 0));
	EXPECT_EQ(0, handover_info(t.fds.qp, "parked="));

	ASSERT_EQ(0, proc_kill(&self->child));
	EXPECT_EQ(2, epoll_wait(set, ready, 2, 0));
	EXPECT_EQ(1, handover_info(t.fds.qp, "parked="));

	ASSERT_EQ(0, adopt());
	EXPECT_EQ(0, epoll_wait(set, ready, 2, 0));
}

/* The grandchild has the context open until the last other copy of the pipe is closed. */
static PROC_FN(fork_a_lingerer, arg, fd)
{
	struct ibv_cq *cq = ((struct job *)arg)->end.conn.cq;
	struct ibv_qp_init_attr attr = { .send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC };
	char byte;

	/* A QP that is not exported would keep the CQ busy. */
	if (!ibv_create_qp(ibv_alloc_pd(cq->context), &attr))
		return -errno;
	if (!fork())
		_exit(read(*fd, &byte, 1));
	return 0;
}

static PROC_FN(close_a_copy_of_the_context, arg, fd)
{
	return close(dup(((struct job *)arg)->end.conn.cq->context->cmd_fd));
}

TEST_F(handover, dead_owners_child_keeps_no_successor_waiting)
{
	struct job job;
	int ends[2];

	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(0, connect_child(&self->child, DEV));
	job = new_job(DEV);
	ASSERT_EQ(0, call(&self->child, fork_a_lingerer, &job, ends[0]));
	ASSERT_EQ(0, call(&self->child, close_a_copy_of_the_context, &job, -1));
	EXPECT_FALSE(raw_is_parked(t.fds.cq));

	ASSERT_EQ(0, proc_kill(&self->child));
	EXPECT_EQ(0, adopt() ?: peer_delivers(DEPTH) ?: complete(&t.own, DEPTH) ?: run_laps());
	ASSERT_EQ(0, close(ends[1]));
	EXPECT_LT(0, wait(NULL));
}

static void *close_in_a_table_of_its_own(void *unused)
{
	return (void *)(long)(unshare(CLONE_FILES) ?: close(t.pds[0]->context->cmd_fd));
}

TEST_F(handover, thread_that_closes_its_own_copy_takes_nothing_from_the_owner)
{
	pthread_t thread;
	void *failed;

	ASSERT_EQ(0, ends_connect());
	ASSERT_EQ(0, pthread_create(&thread, NULL, close_in_a_table_of_its_own, NULL));
	ASSERT_EQ(0, pthread_join(thread, &failed));
	ASSERT_EQ(NULL, failed);
	EXPECT_FALSE(raw_is_parked(t.fds.cq));
}

TEST_F(handover, child_that_exits_takes_nothing_from_the_owner)
{
	pid_t child;

	ASSERT_EQ(0, ends_connect());
	child = fork();
	if (!child)
		_exit(handover_export(&t.own.conn, &t.fds));
	ASSERT_EQ(child, waitpid(child, NULL, 0));
	EXPECT_FALSE(raw_is_parked(t.fds.cq));
	EXPECT_EQ(0, run_laps());
}

static bool has_failed(void *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	return !ibv_query_qp(qp, &attr, IBV_QP_STATE, &init) && attr.qp_state == IBV_QPS_ERR;
}

TEST_F(handover, one_send_too_many)
{
	ASSERT_EQ(0, ends_connect());
	ASSERT_EQ(0, post_receives(&t.own, 2));
	ASSERT_EQ(0, park());
	/* In one call, so that the third is out before the first two complete */
	ASSERT_EQ(0, post_sends(&t.peer, 3));
	ASSERT_EQ(0, complete(&t.peer, 2));
	ASSERT_TRUE(DEV->iwarp ? !wait_until(has_failed, t.peer.conn.qp) : is_quiet(&t.peer));

	ASSERT_EQ(0, adopt());
	ASSERT_EQ(0, complete(&t.own, 2));
	if (DEV->iwarp) {
		EXPECT_EQ(0, wait_until(has_failed, t.own.conn.qp));
		EXPECT_TRUE(is_quiet(&t.own));
		return;
	}
	ASSERT_EQ(0, post_receives(&t.own, 1));
	ASSERT_EQ(0, complete(&t.own, 1));
	ASSERT_EQ(0, complete(&t.peer, 1));
	EXPECT_EQ(0, run_laps());
}

static PROC_FN(adopt_cq_only, arg, fd)
{
	struct job *job = arg;
	struct ibv_context *context = ibv_open_device(job->ibv);

	return CHECK(context) ?: handover_adopt_cq(handover_blank_cq(context, NULL, *fd), *fd);
}

TEST_F(handover, successor_may_die_between_its_adopts)
{
	struct job job = new_job(DEV);

	ASSERT_EQ(0, ends_connect());
	ASSERT_EQ(0, post_receives(&t.own, 4));
	ASSERT_EQ(0, peer_delivers(2));
	ASSERT_EQ(0, park());

	ASSERT_EQ(0, call(&self->child, adopt_cq_only, &job, t.fds.cq));
	EXPECT_FALSE(raw_is_parked(t.fds.cq));
	ASSERT_EQ(0, peer_delivers(1));
	ASSERT_EQ(0, proc_kill(&self->child));
	ASSERT_EQ(0, peer_delivers(1));

	ASSERT_EQ(0, adopt());
	ASSERT_EQ(0, complete(&t.own, 4));
	EXPECT_EQ(0, run_laps());
}

/* The provider's doorbell is a write() to cmd_fd, which here raises SIGPIPE. */
static PROC_FN(die_at_the_doorbell, arg, fd)
{
	struct job *job = arg;
	struct handover fds = { take_fd(getppid(), job->fds.cq), *fd };
	struct ibv_pd *pd = import_pd(job, fds.qp);
	int ends[2], ret;

	ret = TRY(handover_adopt(&job->end.conn, pd, &fds)) ?: TRY(pipe(ends));
	if (ret)
		return ret;
	close(ends[0]);
	signal(SIGPIPE, SIG_DFL);
	pd->context->cmd_fd = ends[1];
	return post_sends(&job->end, 1);
}

TEST_F(handover, send_without_a_doorbell_arrives)
{
	struct job job;
	int status;

	ASSERT_EQ(0, ends_connect());
	ASSERT_EQ(0, post_receives(&t.peer, 1));
	ASSERT_EQ(0, park());

	job = new_job(DEV);
	ASSERT_EQ(-EPIPE, call(&self->child, die_at_the_doorbell, &job, t.fds.qp));
	ASSERT_EQ(self->child.pid, waitpid(self->child.pid, &status, 0));
	ASSERT_EQ(W_EXITCODE(0, SIGPIPE), status);
	t.own.sent++;

	/* Only an adoption can send it: this one, or the child's if its work ran late. */
	ASSERT_EQ(0, adopt());
	ASSERT_EQ(0, complete(&t.peer, 1));
	ASSERT_EQ(0, complete(&t.own, 1));
	EXPECT_EQ(0, run_laps());
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0);
}

/* Destroying a CQ waits until as many events are acknowledged as the kernel counted. */
TEST_F(handover, completion_events_go_to_the_successor)
{
	struct ibv_comp_channel *old;
	struct ibv_cq *cq;
	void *cq_context;

	ASSERT_EQ(0, ends_connect());
	old = t.own.conn.channel;
	ASSERT_EQ(0, post_receives(&t.own, 5));
	ASSERT_EQ(0, ibv_req_notify_cq(t.own.conn.cq, 0));
	ASSERT_EQ(0, peer_delivers(1));
	ASSERT_EQ(0, ibv_get_cq_event(old, &cq, &cq_context));
	ibv_ack_cq_events(cq, 1);

	/* Neither an event that was not read, nor the request for another, is left behind. */
	ASSERT_EQ(0, ibv_req_notify_cq(t.own.conn.cq, 0));
	ASSERT_EQ(0, peer_delivers(1));
	ASSERT_EQ(0, ibv_req_notify_cq(t.own.conn.cq, 0));
	ASSERT_EQ(0, ibv_destroy_qp(t.own.conn.qp));
	ASSERT_EQ(0, ibv_destroy_cq(t.own.conn.cq));
	ASSERT_EQ(0, adopt());
	ASSERT_EQ(0, peer_delivers(1));
	EXPECT_FALSE(is_readable(t.own.conn.channel->fd));

	ASSERT_EQ(0, ibv_req_notify_cq(t.own.conn.cq, 0));
	ASSERT_EQ(0, peer_delivers(1));
	ASSERT_TRUE(is_readable(t.own.conn.channel->fd));
	ASSERT_EQ(0, ibv_get_cq_event(t.own.conn.channel, &cq, &cq_context));
	ASSERT_EQ(t.own.conn.cq, cq);
	ibv_ack_cq_events(cq, 1);

	/* A parked CQ that is armed has nobody to tell. */
	ASSERT_EQ(0, ibv_req_notify_cq(t.own.conn.cq, 0));
	ASSERT_EQ(0, park());
	ASSERT_EQ(0, peer_delivers(1));
	ASSERT_EQ(0, adopt());
	EXPECT_FALSE(is_readable(t.own.conn.channel->fd));
	EXPECT_FALSE(is_readable(old->fd));
	EXPECT_EQ(0, complete(&t.own, 5));
}

static int expect_event(struct ibv_context *context, enum ibv_event_type type, void *object)
{
	struct ibv_async_event event;
	int ret;

	ret = TRY(wait_readable(context->async_fd)) ?: TRY(ibv_get_async_event(context, &event));
	if (ret)
		return ret;
	ret = CHECK(event.event_type == type && (void *)event.element.qp == object);
	ibv_ack_async_event(&event);
	return ret;
}

/* rxe reports that it has drained, and siw that it has refused a key. */
static int raise_qp_event(enum ibv_event_type *type)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	*type = t.own.conn.iwarp ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_SQ_DRAINED;
	if (t.own.conn.iwarp)
		return CHECK(peer_rdma_word(IBV_WR_RDMA_WRITE, BAD_KEY) > 0);
	return -ibv_modify_qp(t.own.conn.qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY);
}

TEST_F(handover, qp_events_go_to_the_successor)
{
	enum ibv_event_type type;

	ASSERT_EQ(0, ends_connect());
	ASSERT_EQ(0, hand_over());
	ASSERT_EQ(0, raise_qp_event(&type));
	EXPECT_EQ(0, expect_event(t.pds[1]->context, type, t.own.conn.qp));
	EXPECT_FALSE(is_readable(t.pds[0]->context->async_fd));
	EXPECT_EQ(0, park());
}

TEST_F(handover, unread_event_goes_to_each_successor_until_it_is_read)
{
	enum ibv_event_type type;

	ASSERT_EQ(0, ends_connect());
	ASSERT_EQ(0, raise_qp_event(&type));
	ASSERT_EQ(0, wait_readable(t.pds[0]->context->async_fd));
	ASSERT_EQ(0, hand_over());
	ASSERT_TRUE(is_readable(t.pds[1]->context->async_fd));

	/* The file goes first, as it may when its process is killed. */
	ASSERT_EQ(0, close(t.pds[1]->context->async_fd));
	ASSERT_EQ(0, hand_over());
	ASSERT_TRUE(is_readable(t.pds[0]->context->async_fd));
	EXPECT_EQ(0, expect_event(t.pds[0]->context, type, t.own.conn.qp));

	ASSERT_EQ(0, park());
	ASSERT_EQ(0, handover_adopt(&t.own.conn, t.pds[0], &t.fds));
	EXPECT_FALSE(is_readable(t.pds[0]->context->async_fd));
}

TEST_F(handover, event_from_before_the_export_goes_to_the_successor)
{
	enum ibv_event_type type;

	ASSERT_EQ(0, handover_open(&t.own.conn, t.pds[0], DEPTH));
	ASSERT_EQ(0, conn_open(&t.peer.conn, t.peer_pd));
	ASSERT_EQ(0, conn_pair(&t.peer.conn, &t.own.conn));
	ASSERT_EQ(0, raise_qp_event(&type));
	ASSERT_EQ(0, wait_readable(t.pds[0]->context->async_fd));
	ASSERT_EQ(0, handover_export(&t.own.conn, &t.fds));
	ASSERT_EQ(0, hand_over());
	ASSERT_TRUE(is_readable(t.pds[1]->context->async_fd));
	EXPECT_EQ(0, expect_event(t.pds[1]->context, type, t.own.conn.qp));
}

TEST_F(handover, qp_event_waits_for_a_successor)
{
	ASSERT_EQ(0, ends_connect());
	ASSERT_LT(0, peer_rdma_word(IBV_WR_RDMA_WRITE, BAD_KEY));
	if (!is_readable(t.pds[0]->context->async_fd))
		SKIP(return, "the driver has no event for a bad key");
	ASSERT_EQ(0, expect_event(t.pds[0]->context, IBV_EVENT_QP_ACCESS_ERR, t.own.conn.qp));

	ASSERT_EQ(0, ends_connect());
	ASSERT_EQ(0, park());
	ASSERT_LT(0, peer_rdma_word(IBV_WR_RDMA_WRITE, BAD_KEY));
	ASSERT_EQ(0, adopt());
	EXPECT_EQ(0, expect_event(t.pds[1]->context, IBV_EVENT_QP_ACCESS_ERR, t.own.conn.qp));

	/* It is raised once, and the third owner counts from 0. */
	ASSERT_EQ(0, hand_over());
	EXPECT_FALSE(is_readable(t.pds[0]->context->async_fd));
	EXPECT_EQ(0, park());
}

static bool last_has_landed(void *unused)
{
	return t.own.buf->in[t.peer.sent - 1] == t.peer.sent - 1;
}

TEST_F(handover, cq_event_waits_for_a_successor)
{
	struct ibv_context *context = t.pds[1]->context;
	struct ibv_cq *cq;

	ASSERT_EQ(0, ends_connect());
	ASSERT_EQ(0, post_receives(&t.own, capacity()));
	ASSERT_EQ(0, peer_delivers(capacity()));
	ASSERT_EQ(0, post_receives(&t.own, 2));
	ASSERT_EQ(0, park());

	/* This overflows the CQ. Freeing the QP waits until it has dealt with the message. */
	ASSERT_EQ(0, post_sends(&t.peer, 1));
	ASSERT_EQ(0, wait_until(last_has_landed, NULL));
	ASSERT_EQ(0, close(t.fds.qp));

	cq = handover_blank_cq(context, NULL, t.fds.cq);
	ASSERT_EQ(0, handover_adopt_cq(cq, t.fds.cq));
	ASSERT_TRUE(is_readable(context->async_fd));
	EXPECT_EQ(0, expect_event(context, IBV_EVENT_CQ_ERR, cq));
	EXPECT_FALSE(is_readable(context->async_fd));
	EXPECT_EQ(0, ibv_destroy_cq(cq));
	EXPECT_FALSE(is_readable(t.pds[0]->context->async_fd));
}

TEST_F(handover, error_state_ends_it_and_passes_on)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct ibv_wc wc;

	ASSERT_EQ(0, ends_connect());
	ASSERT_EQ(0, post_receives(&t.own, 2));
	ASSERT_EQ(0, ibv_modify_qp(t.own.conn.qp, &attr, IBV_QP_STATE));
	ASSERT_EQ(0, hand_over());
	EXPECT_EQ(IBV_QPS_ERR, t.own.conn.qp->state);
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(IBV_WC_WR_FLUSH_ERR, conn_wait(&t.own.conn, &wc));
		EXPECT_EQ(i, wc.wr_id);
	}
	EXPECT_TRUE(is_quiet(&t.own));
}

TEST_F(handover, qp_may_be_connected_after_it_has_moved)
{
	ASSERT_EQ(0, handover_open(&t.own.conn, t.pds[0], DEPTH));
	ASSERT_EQ(0, handover_export(&t.own.conn, &t.fds));
	ASSERT_EQ(0, post_receives(&t.own, 2));
	ASSERT_EQ(0, hand_over());
	ASSERT_EQ(0, conn_open(&t.peer.conn, t.peer_pd));
	ASSERT_EQ(0, conn_pair(&t.peer.conn, &t.own.conn));
	ASSERT_EQ(0, peer_delivers(2));
	ASSERT_EQ(0, complete(&t.own, 2));
	EXPECT_EQ(0, run_laps());
}

HANDOVER_MAIN
