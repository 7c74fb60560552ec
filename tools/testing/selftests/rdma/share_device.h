/* SPDX-License-Identifier: GPL-2.0 */
/* Devices can leave, whatever holds their objects, and namespaces follow the fd. */
#ifndef RDMA_SHARE_DEVICE_H
#define RDMA_SHARE_DEVICE_H

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>

#include "share_fixture.h"

#define PAGES 4
#define SIZE (PAGES * PAGE)
#define MAX_DEVICES 16

/* The program says how to make an MR handle from an fd, and an fd from an MR. */
static int make_mr(const struct raw *raw, int fd, uint32_t pd);
static int export_again(struct ibv_mr *mr);

/* The last is in flight in a socket while the device leaves. */
enum { PD_FD, MR_FD, SECOND_FD, SENT_FD, FDS };

FIXTURE(device) {
	struct usage start;
	/* A device of the variant's driver, made for this test. */
	struct dev dev;
	/* Has imported from fds[], whose creator is gone. */
	struct holder importer;
	int fds[FDS];
	int socks[2];
	void *pool;
	/* For the teardown to put back. */
	bool was_shared;
	size_t unloaded;
	struct {
		char name[IBV_SYSFS_NAME_MAX];
		char netdev[IF_NAMESIZE + 1];
	} links[MAX_DEVICES];
};

SOFT_VARIANTS(device);

/* An earlier test may have unloaded the driver, and made the device anew. */
static int refresh(struct target *target)
{
	return target->skip[0] ? 0 : dev_find(&target->dev, target->dev.name);
}

FIXTURE_SETUP(device)
{
	struct holder creator, *h = &self->importer;

	ASSERT_EQ(0, refresh(variant->target));
	TARGET_SETUP();
	self->pool = mem_map(SIZE, 0, NULL);
	ASSERT_NE(NULL, self->pool);
	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, self->socks));
	ASSERT_EQ(0, dev_create(&self->dev, variant->target->driver));

	holder_init(h, &self->dev);
	self->fds[MR_FD] = TRY(holder_spawn(&creator, &self->dev)) ?:
			   TRY(holder_drop_privileges(&creator, meter.uid, MB)) ?:
			   holder_share(&creator, self->pool, SIZE, ACCESS_RW);
	/* A setup that fails gets no teardown. */
	ASSERT_EQ(0, proc_wait(&creator.proc))
		dev_put(&self->dev);
	ASSERT_EQ(0, holder_import(h, self->fds[MR_FD]))
		dev_put(&self->dev);
	self->fds[PD_FD] = share_export_pd(h->pd);
	self->fds[SECOND_FD] = export_again(h->mr);
}

static bool set_shared(void *shared)
{
	/* The mode cannot change until other namespaces have finished dying. */
	return nldev_set_netns_shared(*(bool *)shared) != -EBUSY;
}

FIXTURE_TEARDOWN_PARENT(device)
{
	if (self->was_shared)
		EXPECT_EQ(0, wait_until(set_shared, &self->was_shared));
	for (size_t i = 0; i < self->unloaded; i++)
		EXPECT_EQ(0, nldev_link_add(self->links[i].name, variant->target->driver,
					    self->links[i].netdev));
	EXPECT_EQ(0, dev_put(&self->dev));
	EXPECT_EQ(0, refresh(variant->target));
	TARGET_TEARDOWN();
}

static int import_once(const struct raw *raw, int fd)
{
	int pd = raw_import_pd(raw, fd), mr;

	if (pd < 0)
		return pd;
	mr = make_mr(raw, fd, pd);
	if (mr < 0)
		return mr;
	return TRY(raw_dereg_mr(raw, mr, RAW_IOCTL)) ?: TRY(raw_dealloc_pd(raw, pd, RAW_IOCTL));
}

struct leaving {
	int (*leave)(struct _test_data_device *self);
	struct _test_data_device *self;
};

static int run_leaving(int sock, void *arg)
{
	struct leaving *l = arg;
	int ret = l->leave(l->self);

	/* A namespace lasts until the test hangs up. */
	return TRY(msg_send(sock, &ret, sizeof(ret), -1)) ?:
	       msg_recv(sock, &ret, sizeof(ret), NULL) != -EPIPE;
}

/*
 * Starts @leave in @child with one export fd in flight, and imports until it
 * has ended or taken the device node away.
 */
static void leave_while_importing(struct __test_metadata *_metadata, struct _test_data_device *self,
				  struct proc *child,
				  int (*leave)(struct _test_data_device *self))
{
	struct raw raw = { self->importer.context->cmd_fd, self->dev.driver_id };
	struct leaving leaving = { leave, self };
	struct pollfd done = { .events = POLLIN };
	int fd = holder_export(&self->importer);
	char node[PATH_MAX];
	int ret;

	ASSERT_EQ(0, msg_send(self->socks[0], "", 1, fd));
	close(fd);
	ASSERT_EQ(PAGES, usage_locked(&meter));
	snprintf(node, sizeof(node), "/dev/infiniband/%s", self->dev.ibv->dev_name);

	ASSERT_EQ(0, proc_start(child, run_leaving, &leaving));
	done.fd = child->sock;
	do {
		ret = import_once(&raw, self->fds[MR_FD]);
	} while (!ret && !poll(&done, 1, 1) && !access(node, F_OK));
	ASSERT_TRUE(!ret || ret == -EIO)
		TH_LOG("an import failed with %d", ret);
}

static int result_of(struct proc *child)
{
	int ret;

	return msg_recv(child->sock, &ret, sizeof(ret), NULL) ?: ret;
}

static void check_released(struct __test_metadata *_metadata, struct _test_data_device *self)
{
	EXPECT_EQ(self->start.pins, usage_pins());
	EXPECT_EQ(0, usage_locked(&meter));
	ASSERT_EQ(0, msg_recv(self->socks[1], &(char){ 0 }, 1, &self->fds[SENT_FD]));
}

static void check_eio(struct __test_metadata *_metadata, struct _test_data_device *self,
		      const struct dev *dev)
{
	char path[32], text[KB];
	struct usage before;
	struct raw raw;
	int pd;

	ASSERT_EQ(0, raw_open(&raw, dev->ibv->dev_name, dev->driver_id));
	pd = raw_alloc_shareable_pd(&raw);
	ASSERT_EQ(0, usage_read(&before, &meter, dev));
	for (int i = 0; i < FDS; i++) {
		EXPECT_EQ(-EIO, raw_import_pd(&raw, self->fds[i]));
		EXPECT_EQ(-EIO, make_mr(&raw, self->fds[i], pd));

		snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", self->fds[i]);
		ASSERT_EQ(0, file_read(path, text, sizeof(text)));
		EXPECT_EQ(NULL, strstr(text, "rdma-"));
	}
	EXPECT_TRUE(usage_is(dev, &before));
	close(raw.fd);
}

static int unplug(struct _test_data_device *self)
{
	return dev_unplug(&self->dev);
}

TEST_F(device, removal_does_not_wait_for_export_fds)
{
	struct ibv_context *other = ibv_open_device(DEV->ibv);
	struct proc child;

	ASSERT_NE(NULL, other);
	EXPECT_EQ(-EXDEV, raw_import_pd(RAW(other), self->fds[MR_FD]));

	leave_while_importing(_metadata, self, &child, unplug);
	/* It does wait for contexts, unless the driver can disassociate. */
	ibv_close_device(self->importer.context);
	ASSERT_EQ(0, result_of(&child));
	check_released(_metadata, self);

	/* EIO comes before EXDEV, and a new device of the same name is another. */
	check_eio(_metadata, self, DEV);
	ASSERT_EQ(0, dev_replug(&self->dev));
	check_eio(_metadata, self, &self->dev);
}

static const char *module_of(const struct dev *dev)
{
	return dev->driver_id == RDMA_DRIVER_SIW ? "siw" : "rdma_rxe";
}

static int unload(struct _test_data_device *self)
{
	return syscall(SYS_delete_module, module_of(&self->dev), O_NONBLOCK) ? -errno : 0;
}

static bool unloads(void *self)
{
	return !unload(self);
}

static long module_users(const char *module)
{
	char path[PATH_MAX];
	long users;

	snprintf(path, sizeof(path), "/sys/module/%s/refcnt", module);
	return file_number(path, "", &users) ?: users;
}

/* Notes every device that will go with the driver. Returns how many. */
static int note_links(struct _test_data_device *self)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	char path[PATH_MAX];
	struct dev dev;
	int n = 0, ret;

	for (; list && *list; list++) {
		if (dev_find(&dev, (*list)->name) || dev.driver_id != self->dev.driver_id)
			continue;
		if (n == MAX_DEVICES)
			return -E2BIG;
		strcpy(self->links[n].name, dev.name);
		snprintf(path, sizeof(path), "%s/ports/1/gid_attrs/ndevs/0", dev.ibv->ibdev_path);
		ret = file_read(path, self->links[n].netdev, sizeof(self->links[n].netdev));
		if (ret)
			return ret;
		*strchrnul(self->links[n++].netdev, '\n') = '\0';
	}
	return n;
}

TEST_F(device, unload_does_not_wait_for_export_fds)
{
	int links = note_links(self), ret;
	struct proc child;
	long users;

	if (module_users(module_of(DEV)) < 0)
		SKIP(return, "%s cannot be unloaded", module_of(DEV));
	ASSERT_LT(0, links);

	leave_while_importing(_metadata, self, &child, unload);
	ret = result_of(&child);
	/* A context keeps its driver loaded, unless that can disassociate. */
	if (ret == -EWOULDBLOCK) {
		ibv_close_device(self->importer.context);
		ret = unload(self);
	}
	/* Under lockdep so does each rxe QP's socket, and every device has a QP. */
	if (ret == -EWOULDBLOCK && DEV->driver_id == RDMA_DRIVER_RXE &&
	    !access("/proc/lockdep", F_OK)) {
		for (int i = 0; i < links; i++) {
			struct dev dev;

			ASSERT_EQ(0, dev_find(&dev, self->links[i].name));
			ASSERT_EQ(0, dev_unplug(&dev));
			self->unloaded++;
		}
		ret = wait_until(unloads, self);
	}
	ASSERT_EQ(0, ret);
	self->unloaded = links;
	check_released(_metadata, self);
	ASSERT_EQ(0, nldev_link_add(self->dev.name, variant->target->driver, self->dev.link));
	ASSERT_EQ(0, dev_find(DEV, self->dev.name));
	check_eio(_metadata, self, DEV);
	ASSERT_EQ(0, dev_unplug(DEV));

	/* Each export fd keeps ib_uverbs, whose code is still needed to close it. */
	users = module_users("ib_uverbs");
	close(self->fds[MR_FD]);
	if (users >= 0)
		EXPECT_EQ(users - 1, module_users("ib_uverbs"));
}

/* Fails if the machine has other network namespaces. */
static int go_exclusive(struct _test_data_device *self)
{
	bool shared, exclusive = false;
	int ret = TRY(nldev_get_netns_shared(&shared)) ?: TRY(wait_until(set_shared, &exclusive));

	self->was_shared = !ret && shared;
	return ret;
}

static int move_away(struct _test_data_device *self)
{
	int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC), away;

	if (unshare(CLONE_NEWNET))
		return -errno;
	away = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	return setns(home, CLONE_NEWNET) ? -errno : nldev_move(self->dev.index, away);
}

static bool is_back(void *name)
{
	struct dev dev;

	return !dev_find(&dev, name);
}

TEST_F(device, namespace_move_does_not_wait_for_export_fds)
{
	struct raw raw = { self->importer.context->cmd_fd, DEV->driver_id };
	struct proc child;
	struct dev back;
	int ret;

	if (go_exclusive(self))
		SKIP(return, "cannot set exclusive netns mode");
	leave_while_importing(_metadata, self, &child, move_away);
	ret = result_of(&child);
	if (ret == -EOPNOTSUPP) {
		/* The refusal must have taken nothing away. */
		ASSERT_EQ(0, import_once(&raw, self->fds[MR_FD]));
		ASSERT_EQ(PAGES, usage_locked(&meter));
		SKIP(return, "%s cannot disassociate, so it cannot move", module_of(DEV));
	}
	ASSERT_EQ(0, ret);
	EXPECT_EQ(-EIO, import_once(&raw, self->fds[MR_FD]));
	check_released(_metadata, self);

	/* The device comes back when the namespace ends, but its objects do not. */
	ASSERT_EQ(0, proc_wait(&child));
	ASSERT_EQ(0, wait_until(is_back, self->dev.name));
	ASSERT_EQ(0, dev_find(&back, self->dev.name));
	check_eio(_metadata, self, &back);
}

static PROC_FN(open_from_new_netns, arg, fd)
{
	const struct dev *dev = arg;
	struct raw raw;

	if (unshare(CLONE_NEWNET))
		return errno;
	return raw_open(&raw, dev->ibv->dev_name, dev->driver_id);
}

static PROC_FN(import_through, context, fd)
{
	return import_once(context, *fd);
}

TEST_F(device, importing_takes_a_context_on_the_device)
{
	struct holder outsider;
	struct raw passed;

	if (go_exclusive(self))
		SKIP(return, "cannot set exclusive netns mode");
	ASSERT_EQ(0, holder_spawn(&outsider, &self->dev));
	ASSERT_EQ(-EPERM, proc_call(&outsider.proc, open_from_new_netns, &self->dev,
				    sizeof(self->dev), NULL));

	/* A context that is passed in works there, as it always has. */
	ASSERT_EQ(0, holder_keep(&outsider, self->importer.context->cmd_fd));
	passed = (struct raw){ outsider.kept_fd, DEV->driver_id };
	EXPECT_EQ(0, proc_call(&outsider.proc, import_through, &passed, sizeof(passed),
			       &self->fds[MR_FD]));
}

#endif /* RDMA_SHARE_DEVICE_H */
