// SPDX-License-Identifier: GPL-2.0
/* The ways to come by a shared object, and the verbs that then take it. */
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <sys/syscall.h>

#include "share_fixture.h"

#define SIZE (2 * PAGE)

FIXTURE(import) {
	struct usage start;
	struct holder creator;
	struct holder importer;
	struct peer peer;
	uint8_t *pool;
};

ALL_VARIANTS(import);

FIXTURE_SETUP(import)
{
	TARGET_SETUP();
	self->pool = mem_map(SIZE, 0, NULL);
	ASSERT_NE(NULL, self->pool);
	mem_fill(self->pool, SIZE, 0);
	ASSERT_EQ(0, peer_start(&self->peer, DEV, SIZE));
	ASSERT_EQ(0, holder_spawn(&self->creator, DEV));
	ASSERT_EQ(0, holder_register(&self->creator, self->pool, SIZE, ACCESS_RW));
	holder_init(&self->importer, DEV);
	self->importer.context = ibv_open_device(DEV->ibv);
	ASSERT_NE(NULL, self->importer.context);
}

FIXTURE_TEARDOWN_PARENT(import)
{
	TARGET_TEARDOWN();
}

TEST_F(import, by_context_fd_and_handle)
{
	struct holder *creator = &self->creator, *h = &self->importer;
	struct raw theirs = { holder_context_fd(creator), DEV->driver_id };
	struct usage before, after;
	int fd;

	ASSERT_LE(0, theirs.fd);
	ASSERT_EQ(0, usage_read(&before, &meter, DEV));
	fd = raw_export_pd(&theirs, creator->pd_handle);
	ASSERT_LE(0, fd);
	h->pd = share_import_pd(h->context, fd);
	ASSERT_NE(NULL, h->pd);
	close(fd);
	fd = raw_export_mr(&theirs, creator->copy.handle);
	ASSERT_LE(0, fd);
	ASSERT_EQ(0, holder_import(h, fd));
	close(fd);
	after = before;
	after.objects += 2;
	EXPECT_TRUE(usage_is(DEV, &after));

	close(theirs.fd);
	ASSERT_EQ(0, proc_kill(&creator->proc));
	EXPECT_EQ(creator->copy.rkey, h->mr->rkey);
	EXPECT_EQ(0, holder_check(h, &self->peer, self->pool));
}

TEST_F(import, by_pidfd_getfd)
{
	int pidfd = syscall(SYS_pidfd_open, self->creator.proc.pid, 0);
	int fd = holder_export(&self->creator);

	ASSERT_EQ(0, holder_keep(&self->creator, fd));
	close(fd);
	fd = syscall(SYS_pidfd_getfd, pidfd, self->creator.kept_fd, 0);
	ASSERT_LE(0, fd);
	ASSERT_EQ(0, proc_kill(&self->creator.proc));
	ASSERT_EQ(0, holder_import(&self->importer, fd));
	EXPECT_EQ(0, holder_check(&self->importer, &self->peer, self->pool));
}

TEST_F(import, export_fd_gives_nothing_but_its_object)
{
	struct holder *h = &self->importer;
	int fds[2];

	ASSERT_EQ(0, holder_import(h, holder_export(&self->creator)));
	fds[0] = share_export_pd(h->pd);
	fds[1] = share_export_mr(h->mr);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		struct raw as_context = { fds[i], DEV->driver_id };
		char byte;

		EXPECT_EQ(FD_CLOEXEC, fcntl(fds[i], F_GETFD));
		EXPECT_EQ(-ENOTTY, raw_dereg_mr(&as_context, h->mr->handle, RAW_IOCTL));
		EXPECT_GT(0, raw_dereg_mr(&as_context, h->mr->handle, RAW_WRITE));
		EXPECT_EQ(-1, read(fds[i], &byte, 1));
		EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fds[i], 0));
	}
	EXPECT_EQ(0, holder_check(h, &self->peer, self->pool));
}

/* A read-only MR over part of the pool, with an IOVA of its own. */
#define OFFSET 100
#define LENGTH (PAGE + 1)
#define IOVA (0x123400000000ULL + OFFSET)

static void check_info(struct __test_metadata *_metadata, struct _test_data_import *self, int fd)
{
	struct holder *h = &self->importer;
	uint8_t *mem = self->pool + OFFSET;

	ASSERT_EQ(0, holder_import(h, fd));
	EXPECT_EQ(IOVA, h->info.iova);
	EXPECT_EQ(LENGTH, h->info.length);
	EXPECT_EQ(ACCESS_READ, h->info.access);

	ASSERT_EQ(0, holder_connect(h, &self->peer));
	EXPECT_EQ(0, peer_check_read(&self->peer, IOVA, h->mr->rkey, mem, LENGTH));
	EXPECT_LT(0, peer_check_write(&self->peer, IOVA, h->mr->rkey, mem, 1));
}

TEST_F(import, info_describes_the_mr)
{
	struct ibv_pd *pd = share_alloc_pd(self->importer.context);
	struct ibv_mr *mr;

	ASSERT_NE(NULL, pd);
	mr = ibv_reg_mr_iova2(pd, self->pool + OFFSET, LENGTH, IOVA, ACCESS_READ);
	ASSERT_NE(NULL, mr);
	check_info(_metadata, self, share_export_mr(mr));
}

TEST_F(import, info_describes_an_mr_registered_by_ioctl)
{
	struct raw *raw = RAW(self->importer.context);
	int pd = raw_alloc_shareable_pd(raw), mr;

	ASSERT_LE(0, pd);
	mr = raw_reg_mr_by_ioctl(raw, pd, self->pool + OFFSET, LENGTH, IOVA, ACCESS_READ);
	if (mr == -EPROTONOSUPPORT)
		SKIP(return, "this kernel registers by write() alone");
	ASSERT_LE(0, mr);
	check_info(_metadata, self, raw_export_mr(raw, mr));
}

static int next_event(struct rdma_event_channel *channel, enum rdma_cm_event_type type,
		      struct rdma_cm_id **id)
{
	struct rdma_cm_event *event;
	int ret = wait_readable(channel->fd);

	if (ret || rdma_get_cm_event(channel, &event))
		return ret ?: -errno;
	ret = event->event == type ? 0 : -ECONNABORTED;
	*id = event->id;
	rdma_ack_cm_event(event);
	return ret;
}

TEST_F(import, rdma_create_qp_takes_an_imported_pd)
{
	struct ibv_qp_init_attr attr = { .cap = { 2, 2, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct rdma_conn_param param = { .responder_resources = 1, .initiator_depth = 1 };
	struct rdma_event_channel *ours = rdma_create_event_channel();
	struct rdma_event_channel *theirs = rdma_create_event_channel();
	struct rdma_cm_id *listener, *server, *client;
	struct ibv_qp_init_attr client_attr = attr;
	struct holder *h = &self->importer;
	struct conn_addr addr;
	struct ibv_mr *mr;
	struct conn conn;
	struct op read;

	ASSERT_EQ(0, peer_listen(&self->peer, &addr));
	if (!addr.sin.sin_family)
		SKIP(return, "%s has no IPv4 address", DEV->name);
	addr.sin.sin_port = 0;

	ASSERT_TRUE(ours && theirs);
	ASSERT_EQ(0, rdma_create_id(ours, &listener, NULL, RDMA_PS_TCP));
	ASSERT_EQ(0, rdma_bind_addr(listener, (struct sockaddr *)&addr.sin));
	ASSERT_EQ(0, rdma_listen(listener, 1));
	h->context = listener->verbs;
	ASSERT_EQ(0, holder_import(h, holder_export(&self->creator)));

	/* The client has librdmacm's own PD. */
	ASSERT_EQ(0, rdma_create_id(theirs, &client, NULL, RDMA_PS_TCP));
	ASSERT_EQ(0, rdma_resolve_addr(client, (struct sockaddr *)&addr.sin,
				       rdma_get_local_addr(listener), DEADLINE_MS));
	ASSERT_EQ(0, next_event(theirs, RDMA_CM_EVENT_ADDR_RESOLVED, &client));
	ASSERT_EQ(0, rdma_resolve_route(client, DEADLINE_MS));
	ASSERT_EQ(0, next_event(theirs, RDMA_CM_EVENT_ROUTE_RESOLVED, &client));
	ASSERT_EQ(0, rdma_create_qp(client, NULL, &client_attr));
	ASSERT_EQ(0, rdma_connect(client, &param));

	ASSERT_EQ(0, next_event(ours, RDMA_CM_EVENT_CONNECT_REQUEST, &server));
	ASSERT_EQ(0, rdma_create_qp(server, h->pd, &attr));
	ASSERT_EQ(0, rdma_accept(server, &param));
	ASSERT_EQ(0, next_event(theirs, RDMA_CM_EVENT_ESTABLISHED, &client));
	ASSERT_EQ(0, next_event(ours, RDMA_CM_EVENT_ESTABLISHED, &server));

	mr = ibv_reg_mr(client->pd, self->peer.buf, SIZE, ACCESS_RW);
	ASSERT_NE(NULL, mr);
	conn = (struct conn){
		.qp = client->qp,
		.cq = client->send_cq,
		.channel = client->send_cq_channel,
	};
	read = (struct op){
		.opcode = IBV_WR_RDMA_READ,
		.local = { (uintptr_t)mr->addr, SIZE, mr->lkey },
		.remote_addr = h->info.iova,
		.rkey = h->mr->rkey,
	};
	ASSERT_EQ(0, conn_do(&conn, &read));
	EXPECT_EQ(0, memcmp(mr->addr, self->pool, SIZE));
}

SHARE_MAIN
