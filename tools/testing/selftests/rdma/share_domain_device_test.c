// SPDX-License-Identifier: GPL-2.0
/* A device leaves from under a domain, and takes the name and the hidden MRs along. */
#include <fcntl.h>
#include <sys/mount.h>

#include "lib/domain.h"
#include "lib/vm.h"
#include "share_fixture.h"

#define PAGES (2 * REUSE_SMALL_PAGES)
#define SIZE (PAGES * PAGE)
#define NAME "/tmp/name"

FIXTURE(device) {
	struct usage start;
	struct dev dev;
	struct holder members[2];
	void *pool;
};

SOFT_VARIANTS(device);

FIXTURE_SETUP(device)
{
	TARGET_SETUP();
	self->pool = mem_map(SIZE, 0, NULL);
	ASSERT_NE(NULL, self->pool);
	ASSERT_EQ(0, dev_create(&self->dev, variant->target->driver));
}

FIXTURE_TEARDOWN_PARENT(device)
{
	EXPECT_EQ(0, dev_put(&self->dev));
	TARGET_TEARDOWN();
}

static void populate(struct __test_metadata *_metadata, struct _test_data_device *self)
{
	int name = open(NAME, O_RDWR | O_CREAT, 0600);

	for (int i = 0; i < 2; i++) {
		struct holder *h = &self->members[i];

		ASSERT_EQ(0, holder_spawn(h, &self->dev));
		ASSERT_EQ(0, holder_open_pd(h, name, PD_REUSE));
		ASSERT_EQ(i ? REUSE(JOINED) : REUSE(FIRST),
			  holder_reuse(h, self->pool, SIZE, ACCESS_RW));
	}
	close(name);
}

static PROC_FN(export_pd, arg, fd)
{
	*fd = share_export_pd(((struct holder *)arg)->pd);
	return *fd < 0 ? *fd : 0;
}

static int unplug(int sock, void *dev)
{
	return dev_unplug(dev);
}

static bool is_gone(void *path)
{
	return access(path, F_OK);
}

/* Removal waits for the members' contexts, unless the driver can disassociate. */
static void remove_device(struct __test_metadata *_metadata, struct _test_data_device *self)
{
	char node[PATH_MAX];
	struct proc remover;

	snprintf(node, sizeof(node), "/dev/infiniband/%s", self->dev.ibv->dev_name);
	ASSERT_EQ(0, proc_start(&remover, unplug, &self->dev));
	ASSERT_EQ(0, wait_until(is_gone, node));
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, proc_kill(&self->members[i].proc));
	ASSERT_EQ(0, proc_wait(&remover));
}

static bool unmounts(void *path)
{
	return !umount(path);
}

TEST_F(device, removal_frees_the_pins_and_the_file_whatever_fd_is_left)
{
	struct holder copy;

	ASSERT_EQ(0, vm_mount("tmpfs", "/tmp", NULL));
	populate(_metadata, self);
	ASSERT_LE(0, holder_call(&self->members[0], export_pd, &copy, sizeof(copy), -1));
	remove_device(_metadata, self);
	EXPECT_EQ(self->start.pins, usage_pins());
	EXPECT_EQ(0, wait_until(unmounts, "/tmp"));
}

TEST_F(device, file_names_a_new_pd_once_the_device_is_back)
{
	struct holder copy;
	struct peer peer;

	ASSERT_EQ(0, vm_mount("tmpfs", "/tmp", NULL));
	populate(_metadata, self);
	ASSERT_LE(0, holder_call(&self->members[0], export_pd, &copy, sizeof(copy), -1));
	remove_device(_metadata, self);

	ASSERT_EQ(0, dev_replug(&self->dev));
	ASSERT_EQ(0, peer_start(&peer, &self->dev, SIZE));
	populate(_metadata, self);
	EXPECT_EQ(0, holder_check(&self->members[1], &peer, self->pool));
}

SHARE_MAIN_WITH_PINS(IB_UVERBS_SHARE_CAP_DOMAIN)
