// SPDX-License-Identifier: GPL-2.0
/* No holder can take an object from another, and the last one frees it. */
#include "share_fixture.h"

#define PAGES 4
#define SIZE (PAGES * PAGE)

FIXTURE(lifetime) {
	struct usage start;
	struct peer peer;
	uint8_t *pool;
	/* With the peer running and no holder yet. */
	long pins, pds, mrs, qps;
};

ALL_VARIANTS(lifetime);

FIXTURE_SETUP(lifetime)
{
	struct usage now;

	TARGET_SETUP();
	self->pool = mem_map(2 * SIZE, 0, NULL);
	ASSERT_NE(NULL, self->pool);
	mem_fill(self->pool, 2 * SIZE, 0);
	ASSERT_EQ(0, peer_start(&self->peer, DEV, SIZE));
	ASSERT_EQ(0, usage_read(&now, &meter, DEV));
	self->pins = now.pins;
	self->pds = now.res.pds;
	self->mrs = now.res.mrs;
	self->qps = now.res.qps;
}

FIXTURE_TEARDOWN_PARENT(lifetime)
{
	TARGET_TEARDOWN();
}

static bool pins_are(void *pins)
{
	return usage_pins() == *(long *)pins;
}

/* Whether the device has just these objects beside the peer's. */
static bool alive(struct _test_data_lifetime *self, const struct dev *dev, long pds, long mrs)
{
	struct nldev_counts res = {};
	int ret = nldev_counts(dev->index, &res);
	long pins = self->pins + mrs * PAGES + (res.qps - self->qps) * dev->conn_pins;

	if (!ret && res.pds == self->pds + pds && res.mrs == self->mrs + mrs &&
	    !wait_until(pins_are, &pins))
		return true;
	ksft_print_msg("found %ld PDs, %ld MRs and %ld pins\n", res.pds - self->pds,
		       res.mrs - self->mrs, usage_pins() - self->pins);
	return false;
}

/* Registers the pool, and returns its export fd. */
static int share_pool(struct _test_data_lifetime *self, struct holder *creator)
{
	return holder_share(creator, self->pool, SIZE, ACCESS_RW);
}

enum { CREATOR, IMPORTER, KEEPER, ROLES };

static PROC_FN(lend_fd, kept_fd, fd)
{
	*fd = dup(*(int *)kept_fd);
	return 0;
}

/* The keeper has only an fd, so a passer-by has to import from it. */
static int check_keeper(struct _test_data_lifetime *self, struct holder *keeper,
			const struct dev *dev)
{
	struct holder passer;
	int fd = -1, ret;

	holder_init(&passer, dev);
	ret = TRY(proc_call(&keeper->proc, lend_fd, &keeper->kept_fd, sizeof(int), &fd)) ?:
	      TRY(holder_import(&passer, fd)) ?:
	      TRY(holder_check(&passer, &self->peer, self->pool)) ?:
	      TRY(holder_release(&passer)) ?:
	      TRY(ibv_close_device(passer.context));
	close(fd);
	return ret;
}

static void leave_in_every_order(struct __test_metadata *_metadata,
				 struct _test_data_lifetime *self, const struct dev *dev,
				 bool killed)
{
	static const int orders[][ROLES] = {
		{ CREATOR, IMPORTER, KEEPER }, { CREATOR, KEEPER, IMPORTER },
		{ IMPORTER, CREATOR, KEEPER }, { IMPORTER, KEEPER, CREATOR },
		{ KEEPER, CREATOR, IMPORTER }, { KEEPER, IMPORTER, CREATOR },
	};
	struct holder h[ROLES];

	for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
		const int *order = orders[i];
		int fd;

		for (int role = 0; role < ROLES && (killed || !i); role++)
			ASSERT_EQ(0, holder_spawn(&h[role], dev));
		fd = share_pool(self, &h[CREATOR]);
		ASSERT_LE(0, fd);
		ASSERT_EQ(0, holder_import(&h[IMPORTER], fd));
		ASSERT_EQ(0, holder_keep(&h[KEEPER], fd));
		close(fd);

		for (int left = 1; left <= ROLES; left++) {
			struct holder *leaver = &h[order[left - 1]];
			bool held = left < ROLES;
			int ret = 0;

			ASSERT_EQ(0, killed ? proc_kill(&leaver->proc) : holder_release(leaver));
			ASSERT_TRUE(alive(self, dev, held, held))
				TH_LOG("order %zu, after %d left", i, left);
			if (held && order[left] == KEEPER)
				ret = check_keeper(self, &h[KEEPER], dev);
			else if (held)
				ret = holder_check(&h[order[left]], &self->peer, self->pool);
			ASSERT_EQ(0, ret)
				TH_LOG("order %zu, after %d left", i, left);
		}
	}
}

TEST_F(lifetime, holders_release_in_any_order)
{
	leave_in_every_order(_metadata, self, DEV, false);
}

TEST_F(lifetime, holders_are_killed_in_any_order)
{
	leave_in_every_order(_metadata, self, DEV, true);
}

TEST_F(lifetime, connection_outlives_creator)
{
	struct holder creator, importer;
	int fd;

	ASSERT_EQ(0, holder_spawn(&creator, DEV));
	holder_init(&importer, DEV);
	fd = share_pool(self, &creator);
	ASSERT_EQ(0, holder_import(&importer, fd));
	close(fd);
	ASSERT_EQ(0, holder_check(&importer, &self->peer, self->pool));

	ASSERT_EQ(0, proc_kill(&creator.proc));
	EXPECT_EQ(0, peer_check_write(&self->peer, importer.info.iova, creator.copy.rkey,
				      self->pool, SIZE));
}

TEST_F(lifetime, killed_holder_frees_its_own_objects)
{
	struct holder creator, worker;
	struct usage before;
	int fd;

	ASSERT_EQ(0, holder_spawn(&creator, DEV));
	fd = share_pool(self, &creator);
	/* The peer keeps its last QP, so let it have one from the start. */
	ASSERT_EQ(0, holder_connect(&creator, &self->peer));
	ASSERT_EQ(0, usage_read(&before, &meter, DEV));

	ASSERT_EQ(0, holder_spawn(&worker, DEV));
	ASSERT_EQ(0, holder_import(&worker, fd));
	ASSERT_EQ(0, holder_register(&worker, self->pool + SIZE, SIZE, ACCESS_RW));
	ASSERT_EQ(0, holder_connect(&worker, &self->peer));
	ASSERT_TRUE(alive(self, DEV, 1, 2));

	ASSERT_EQ(0, proc_kill(&worker.proc));
	EXPECT_TRUE(usage_is(DEV, &before));
	EXPECT_EQ(0, holder_check(&creator, &self->peer, self->pool));
}

TEST_F(lifetime, importer_exports_again)
{
	struct holder chain[3];
	int fd;

	for (size_t i = 0; i < ARRAY_SIZE(chain); i++)
		ASSERT_EQ(0, holder_spawn(&chain[i], DEV));
	ASSERT_EQ(0, holder_register(&chain[0], self->pool, SIZE, ACCESS_RW));
	for (size_t i = 1; i < ARRAY_SIZE(chain); i++) {
		fd = holder_export(&chain[i - 1]);
		ASSERT_LE(0, fd);
		ASSERT_EQ(0, proc_wait(&chain[i - 1].proc));
		ASSERT_EQ(0, holder_import(&chain[i], fd));
		close(fd);
		EXPECT_EQ(chain[0].copy.rkey, chain[i].copy.rkey);
		EXPECT_EQ(0, holder_check(&chain[i], &self->peer, self->pool));
		EXPECT_TRUE(alive(self, DEV, 1, 1));
	}
}

TEST_F(lifetime, each_import_is_a_hold_of_its_own)
{
	struct holder h[3];
	int fd;

	/* The creator's own context imports twice. */
	holder_init(&h[0], DEV);
	fd = share_pool(self, &h[0]);
	for (size_t i = 1; i < ARRAY_SIZE(h); i++) {
		holder_init(&h[i], DEV);
		h[i].context = h[0].context;
		ASSERT_EQ(0, holder_import(&h[i], fd));
		EXPECT_NE(h[i - 1].pd->handle, h[i].pd->handle);
		EXPECT_NE(h[i - 1].mr->handle, h[i].mr->handle);
		EXPECT_EQ(h[0].mr->lkey, h[i].mr->lkey);
	}
	close(fd);

	for (size_t i = 0; i < ARRAY_SIZE(h); i++) {
		EXPECT_TRUE(alive(self, DEV, 1, 1));
		EXPECT_EQ(0, holder_check(&h[i], &self->peer, self->pool));
		ASSERT_EQ(0, holder_release(&h[i]));
	}
	EXPECT_TRUE(alive(self, DEV, 0, 0));
}

TEST_F(lifetime, each_destroy_command_drops_one_hold)
{
	struct holder creator, importer;

	holder_init(&creator, DEV);
	holder_init(&importer, DEV);
	for (enum raw_path path = RAW_WRITE; path <= RAW_IOCTL; path++) {
		struct holder *order[] = { &creator, &importer };
		int fd = share_pool(self, &creator);

		ASSERT_EQ(0, holder_import(&importer, fd));
		close(fd);
		for (int i = 0; i < 2; i++) {
			struct holder *h = order[i];
			struct raw *raw = RAW(h->context);

			ASSERT_EQ(0, raw_dereg_mr(raw, h->mr->handle, path));
			EXPECT_EQ(-ENOENT, raw_dereg_mr(raw, h->mr->handle, path));
			EXPECT_TRUE(alive(self, DEV, 1, !i));
			ASSERT_EQ(0, raw_dealloc_pd(raw, h->pd->handle, path));
			EXPECT_EQ(-ENOENT, raw_dealloc_pd(raw, h->pd->handle, path));
			EXPECT_TRUE(alive(self, DEV, !i, !i));
			h->pd = NULL;
		}
	}
}

TEST_F(lifetime, creator_imports_what_an_importer_registered)
{
	struct holder creator, importer;
	int fd;

	ASSERT_EQ(0, holder_spawn(&importer, DEV));
	holder_init(&creator, DEV);
	fd = share_pool(self, &creator);
	ASSERT_EQ(0, holder_import(&importer, fd));
	close(fd);

	ASSERT_EQ(0, holder_register(&importer, self->pool + SIZE, SIZE, ACCESS_RW));
	fd = holder_export(&importer);
	ASSERT_EQ(0, holder_import(&creator, fd));
	close(fd);
	ASSERT_EQ(0, proc_kill(&importer.proc));
	EXPECT_TRUE(alive(self, DEV, 1, 2));
	EXPECT_EQ(0, holder_check(&creator, &self->peer, self->pool + SIZE));

	ASSERT_EQ(0, ibv_dereg_mr(creator.mr));
	EXPECT_TRUE(alive(self, DEV, 1, 1));
}

TEST_F(lifetime, mr_holds_its_pd_but_not_the_reverse)
{
	struct holder creator;
	int pd_fd, mr_fd;

	holder_init(&creator, DEV);
	for (int pd_first = 0; pd_first < 2; pd_first++) {
		mr_fd = share_pool(self, &creator);
		ASSERT_LE(0, mr_fd);
		pd_fd = share_export_pd(creator.pd);
		ASSERT_LE(0, pd_fd);
		ASSERT_EQ(0, holder_release(&creator));

		close(pd_first ? pd_fd : mr_fd);
		EXPECT_TRUE(alive(self, DEV, 1, pd_first));
		close(pd_first ? mr_fd : pd_fd);
		EXPECT_TRUE(alive(self, DEV, 0, 0));
	}
}

TEST_F(lifetime, key_dies_with_its_last_holder)
{
	struct holder creator;

	holder_init(&creator, DEV);
	close(share_pool(self, &creator));
	ASSERT_EQ(0, holder_check(&creator, &self->peer, self->pool));
	ASSERT_EQ(0, ibv_dereg_mr(creator.mr));
	EXPECT_LT(0, peer_check_read(&self->peer, creator.info.iova, creator.copy.rkey,
				     self->pool, 1));
}

SHARE_MAIN
