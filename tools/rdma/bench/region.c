// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What the benchmarks import. Clearing and registering gigabytes is slow under
 * emulation, so all regions share one file, and the large one is made once.
 */
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <rdma-share/pool.h>

#include "bench.h"

const struct rdma_share_join_attr own_context = { .flags = RDMA_SHARE_JOIN_OWN_CONTEXT };

static struct rdma_share_server *servers[2];
static pthread_t server_thread;
static struct region large;

static int pool_file(void)
{
	static int file = -1;

	if (file < 0) {
		file = need_sys(memfd_create("pool", MFD_CLOEXEC), "create the pool");
		need_sys(ftruncate(file, LARGE_POOL), "size the pool");
	}
	return file;
}

int resident_file(size_t size)
{
	static size_t resident;

	if (size > resident) {
		make_resident(pool_file(), size);
		resident = size;
	}
	return pool_file();
}

void region_open(struct region *region, int file, size_t size)
{
	struct ibv_pd *pd = need(rdma_share_alloc_pd(context), "allocate a shareable PD");

	*region = (struct region){ .size = size, .file = file, .pins = -pins() };
	region->mr = need(ibv_reg_mr(pd, map_file(file, size), size, ACCESS_RW),
			  "register the pool");
	region->fd = need_sys(rdma_share_export_mr(region->mr), "export the MR");
	region->pins += pins();
}

void region_close(struct region *region)
{
	struct ibv_pd *pd = region->mr->pd;
	void *map = region->mr->addr;

	close(region->fd);
	need_ok(-(ibv_dereg_mr(region->mr) ?: ibv_dealloc_pd(pd)), "release the pool");
	munmap(map, region->size);
}

static void *dispatch(void *arg)
{
	struct pollfd fds[ARRAY_SIZE(servers)];

	for (size_t i = 0; i < ARRAY_SIZE(servers); i++)
		fds[i] = (struct pollfd){ rdma_share_server_fd(servers[i]), POLLIN, 0 };
	while (poll(fds, ARRAY_SIZE(fds), -1) > 0) {
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
		for (size_t i = 0; i < ARRAY_SIZE(servers); i++)
			if (fds[i].revents)
				need_sys(rdma_share_server_dispatch(servers[i]), "serve the pool");
		pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
	}
	return arg;
}

static struct rdma_share_server *serve(const char *name, struct rdma_share_serve_attr attr)
{
	struct rdma_share_server *server;

	attr.context = context;
	server = rdma_share_serve(name, &attr);
	if (!server)
		errx(1, "%s", rdma_share_last_error());
	return server;
}

const struct region *large_region(void)
{
	char path[32];

	if (large.mr)
		return &large;

	large = (struct region){ .size = LARGE_POOL, .file = pool_file(), .pins = -pins() };
	snprintf(path, sizeof(path), "/proc/self/fd/%d", large.file);
	servers[0] = serve(LARGE_NAME, (struct rdma_share_serve_attr){ .file = path });
	large.mr = rdma_share_server_pool(servers[0])->mr;
	large.fd = need_sys(rdma_share_export_mr(large.mr), "export the MR");
	large.pins += pins();

	servers[1] = serve(SMALL_NAME, (struct rdma_share_serve_attr){ .size = SMALL_POOL });
	need_ok(-pthread_create(&server_thread, NULL, dispatch, NULL), "start a thread");
	return &large;
}

void large_region_close(void)
{
	if (!large.mr)
		return;
	pthread_cancel(server_thread);
	pthread_join(server_thread, NULL);
	close(large.fd);
	large.mr = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(servers); i++)
		need_sys(rdma_share_server_close(servers[i]), "close the pool");
}

void importer_open(struct importer *importer, int fd)
{
	importer->fd = fd;
	importer->context = need(ibv_open_device(dev.ibv), "open the device");
	importer->pd = need(rdma_share_import_pd(importer->context, fd), "import the PD");
	/*
	 * Like any worker, it has a second handle. Without one, the kernel would
	 * build the context's handle table at each import and free it at release.
	 */
	importer->cq = need(ibv_create_cq(importer->context, 1, NULL, NULL, 0), "create a CQ");
}

void importer_close(struct importer *importer)
{
	need_ok(-ibv_destroy_cq(importer->cq), "destroy a CQ");
	/* This fails while bare handles are left, which closing then frees. */
	ibv_dealloc_pd(importer->pd);
	ibv_close_device(importer->context);
}
