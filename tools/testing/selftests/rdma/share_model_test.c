// SPDX-License-Identifier: GPL-2.0
/*
 * Unprivileged processes take turns to make random calls, and now and then one
 * is killed. The model, which they share, predicts the errno of every call, and
 * the kernel's counts after every turn.
 *
 * A seed always gives the same calls, so it repeats a failure.
 */
#include <fcntl.h>
#include <linux/const.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "lib/model.h"
#include "lib/raw_domain.h"
#include "lib/raw_revoke.h"
#include "share_fixture.h"

#define CALLS 20000
#define MAX_TURN 48
#define TURNS_PER_KILL 16
/* Further apart than the pids that tell one meter's user from another's */
#define UID_STRIDE 5000000
#define NO_HANDLE 0x7fff

#define MAX_ERRNO 256
/* No two errnos that a call can give have the same remainder. */
#define E(name) _BITULL((name) % 61)
#define OK E(0)
#define BAD_HANDLE (E(ENOENT) | E(EINVAL))

/* A run goes on until each call has given each of these results. */
static const struct {
	const char *name;
	uint64_t results;
} ops[MODEL_OPS] = {
	[MODEL_ALLOC_PD] = { "alloc_pd", OK | E(EAGAIN) },
	[MODEL_ALLOC_SHAREABLE] = { "alloc_shareable", OK | E(EAGAIN) },
	[MODEL_OPEN_PD] = { "open_pd", OK | E(EAGAIN) | E(EBADF) },
	[MODEL_REG_MR] = { "reg_mr", OK | BAD_HANDLE | E(EAGAIN) | E(ENOMEM) },
	[MODEL_REG_CHUNK] = { "reg_chunk", OK | BAD_HANDLE | E(EAGAIN) | E(ENOMEM) | E(EFAULT) },
	[MODEL_CREATE_QP] = { "create_qp", OK | BAD_HANDLE | E(EAGAIN) },
	[MODEL_EXPORT_PD] = { "export_pd", OK | BAD_HANDLE | E(EPERM) },
	[MODEL_EXPORT_MR] = { "export_mr", OK | BAD_HANDLE | E(EPERM) | E(EACCES) | E(ENOMEM) },
	[MODEL_IMPORT_PD] = { "import_pd", OK | E(EAGAIN) | E(EBADF) | E(EACCES) },
	[MODEL_IMPORT_MR] = { "import_mr", OK | BAD_HANDLE | E(EAGAIN) | E(EBADF) | E(EACCES) },
	[MODEL_VIEW] = { "view", OK | BAD_HANDLE | E(EAGAIN) | E(EBADF) | E(EACCES) |
				 E(EFAULT) | E(ESTALE) | E(EKEYREVOKED) },
	[MODEL_REVOKE] = { "revoke", OK | BAD_HANDLE | E(EPERM) | E(EBADF) },
	[MODEL_DEALLOC_PD] = { "dealloc_pd", OK | BAD_HANDLE | E(EBUSY) },
	[MODEL_DEREG_MR] = { "dereg_mr", OK | BAD_HANDLE },
	[MODEL_DESTROY_QP] = { "destroy_qp", OK | BAD_HANDLE },
	[MODEL_PUNCH] = { "punch", OK },
	[MODEL_CLOSE] = { "close", OK },
	[MODEL_SEND] = { "send", OK },
	[MODEL_RECEIVE] = { "receive", OK },
};

/* Shared by all the processes. Only the one whose turn it is touches it. */
static struct {
	struct model model;
	struct rng rng;
	uint32_t rkeys[MODEL_OBJECTS];
	unsigned long seen[MODEL_OPS][MAX_ERRNO];
	unsigned long outcomes[REUSE(MEMORY) + 1];
	unsigned long calls;
	/* Paths to the files that name domains */
	char names[MODEL_NAMES][32];
	char *mappings[MODEL_MAPPINGS];
} *world;

/* What the slots of the model stand for in this process. */
static struct {
	int proc;
	struct raw ctx;
	int cq;
	int mailbox;
	int names[MODEL_NAMES];
	int handles[MODEL_HANDLES];
	int fds[MODEL_FDS];
} me;

/* Returns what the kernel did. A call that makes an MR handle fills in @info. */
static int perform(const struct model_call *c, struct ib_uverbs_share_mr_info *info)
{
	const struct ib_uverbs_share_range *range = c->has_range ? &c->range : NULL;
	uint64_t address = (uintptr_t)world->mappings[c->mapping] + c->position;
	enum raw_path path = world->calls % 2 ? RAW_WRITE : RAW_IOCTL;
	struct ib_uverbs_reg_mr_resp resp = {};
	uint32_t flags = c->reuse ? PD_REUSE : 0;
	int handle = NO_HANDLE, fd = me.mailbox, ret;

	if (world->model.handles[c->proc][c->handle].object)
		handle = me.handles[c->handle];
	if (world->model.fds[c->proc][c->fd].object)
		fd = me.fds[c->fd];

	switch (c->op) {
	case MODEL_ALLOC_PD:
		return raw_alloc_pd(&me.ctx);
	case MODEL_ALLOC_SHAREABLE:
		return raw_alloc_shareable_pd(&me.ctx);
	case MODEL_OPEN_PD:
		return raw_open_pd(&me.ctx, c->name ? me.names[c->name - 1] : fd, flags);
	case MODEL_REG_MR:
	case MODEL_REG_CHUNK:
		ret = raw_reg_mr(&me.ctx, handle, world->mappings[c->mapping] + c->range.offset,
				 c->range.length, c->iova, c->range.access, &resp);
		info->rkey = resp.rkey;
		return ret;
	case MODEL_CREATE_QP:
		return raw_create_qp(&me.ctx, handle, me.cq);
	case MODEL_EXPORT_PD:
		return raw_export_pd(&me.ctx, handle);
	case MODEL_EXPORT_MR:
		return range ? raw_tagged_grant_mr(&me.ctx, handle, range, c->match.tag) :
			       raw_export_mr(&me.ctx, handle);
	case MODEL_IMPORT_PD:
		return flags ? raw_import_pd_with(&me.ctx, fd, flags) : raw_import_pd(&me.ctx, fd);
	case MODEL_IMPORT_MR:
		return raw_import_mr(&me.ctx, fd, handle, info);
	case MODEL_VIEW:
		return raw_mapped_view_mr(&me.ctx, fd, handle, range, c->has_iova ? &c->iova : NULL,
					  c->has_address ? &address : NULL, info);
	case MODEL_REVOKE:
		return c->has_match ? raw_revoke_match(&me.ctx, handle, &c->match) :
				      raw_revoke_fd(&me.ctx, handle, fd);
	case MODEL_DEALLOC_PD:
		return raw_dealloc_pd(&me.ctx, handle, path);
	case MODEL_DEREG_MR:
		return raw_dereg_mr(&me.ctx, handle, path);
	case MODEL_DESTROY_QP:
		return raw_destroy_qp(&me.ctx, handle);
	case MODEL_PUNCH:
		return madvise(world->mappings[MODEL_SHARED] + MODEL_CHUNK_START(c->chunk) * PAGE,
			       MODEL_CHUNK_PAGES * PAGE, MADV_REMOVE) ? -errno : 0;
	case MODEL_CLOSE:
		return close(fd) ? -errno : 0;
	case MODEL_SEND:
		return msg_send(me.mailbox, "", 1, fd);
	case MODEL_RECEIVE:
		return msg_recv(me.mailbox, &(char){ 0 }, 1, &fd) ?: fd;
	default:
		return -EPROTONOSUPPORT;
	}
}

/* An import has the key of its MR. Any other MR has a key that no live one has. */
static bool mr_matches(const struct model_call *c, const struct ib_uverbs_share_mr_info *info)
{
	int id = world->model.handles[c->proc][c->result].object;
	const struct model_object *objects = world->model.objects;
	/* mlx5 keeps a revoked key from views only. */
	bool may_reuse = !objects[id].parent && me.ctx.driver_id == RDMA_DRIVER_MLX5;

	if (c->op != MODEL_IMPORT_MR)
		world->rkeys[id] = info->rkey;
	else if (world->rkeys[id] != info->rkey)
		return false;
	for (int i = 0; i < MODEL_OBJECTS; i++)
		if (i != id && objects[i].kind == MODEL_MR && world->rkeys[i] == info->rkey &&
		    !objects[i].hidden && !(may_reuse && objects[i].revoked))
			return false;

	if (c->op == MODEL_REG_MR || c->op == MODEL_REG_CHUNK) {
		world->outcomes[world->model.outcome]++;
		return raw_query_reuse(&me.ctx, me.handles[c->result], NULL) ==
		       world->model.outcome;
	}
	return info->iova == objects[id].iova && info->length == objects[id].length &&
	       info->access == objects[id].access;
}

/* Puts the result of a successful call in its slot, and checks a new MR. */
static bool keep(const struct model_call *c, int ret, const struct ib_uverbs_share_mr_info *info)
{
	switch (c->op) {
	case MODEL_REG_MR:
	case MODEL_REG_CHUNK:
	case MODEL_IMPORT_MR:
	case MODEL_VIEW:
		me.handles[c->result] = ret;
		return mr_matches(c, info);
	case MODEL_ALLOC_PD:
	case MODEL_ALLOC_SHAREABLE:
	case MODEL_OPEN_PD:
	case MODEL_CREATE_QP:
	case MODEL_IMPORT_PD:
		me.handles[c->result] = ret;
		return true;
	case MODEL_EXPORT_PD:
	case MODEL_EXPORT_MR:
	case MODEL_RECEIVE:
		me.fds[c->result] = ret;
		return true;
	case MODEL_REVOKE:
		return ret == world->model.revoked;
	default:
		return true;
	}
}

static bool step(void)
{
	struct model_call c = model_draw(&world->model, &world->rng, me.proc);
	struct ib_uverbs_share_mr_info info = {};
	int ret = perform(&c, &info);
	int seen = ret < 0 ? -ret : 0, expected = -model_apply(&world->model, &c);

	world->seen[c.op][expected]++;
	world->calls += c.op != MODEL_SEND && c.op != MODEL_RECEIVE;
	if (seen == expected && (seen || keep(&c, ret, &info)))
		return true;

	fprintf(stderr, "# call %lu, process %d: %s gave errno %d, expected %d\n",
		world->calls, c.proc, ops[c.op].name, seen, expected);
	fprintf(stderr, "# in: offset %llu length %llu access %#x iova %#llx\n",
		c.range.offset, c.range.length, c.range.access, (__u64)c.iova);
	fprintf(stderr, "# out: rkey %#x length %llu access %#x iova %#llx\n",
		info.rkey, info.length, info.access, info.iova);
	return false;
}

static PROC_FN(take_turn, arg, fd)
{
	for (int n = 1 + rng_below(&world->rng, MAX_TURN); n; n--)
		if (!step())
			return -EBADE;
	return 0;
}

struct birth {
	int proc;
	const struct dev *dev;
	const struct meter *cgroup;
};

static PROC_FN(join, arg, fd)
{
	const struct birth *birth = arg;
	uid_t uid = meter.uid + UID_STRIDE * (1 + model_user(birth->proc));
	char procs[PATH_MAX];
	int ret;

	me.proc = birth->proc;
	me.mailbox = *fd;
	for (int i = 0; i < MODEL_NAMES; i++)
		me.names[i] = open(world->names[i], O_RDWR);
	snprintf(procs, sizeof(procs), "%s/cgroup.procs", birth->cgroup->cgroup);
	ret = TRY(file_printf(procs, "0")) ?:
	      TRY(drop_privileges(uid, MODEL_MEMLOCK_PAGES * PAGE)) ?:
	      TRY(raw_open(&me.ctx, birth->dev->ibv->dev_name, birth->dev->driver_id));
	if (ret)
		return ret;
	me.cq = raw_create_cq(&me.ctx);
	return me.cq < 0 ? me.cq : 0;
}

/* A socket connected to itself: any process can take what any other sent. */
static int open_mailbox(void)
{
	struct sockaddr_un addr = { .sun_family = AF_UNIX };
	int sock = socket(AF_UNIX, SOCK_DGRAM, 0);
	socklen_t len = sizeof(addr);

	if (sock < 0 || bind(sock, (void *)&addr, sizeof(addr.sun_family)) ||
	    getsockname(sock, (void *)&addr, &len) || connect(sock, (void *)&addr, len))
		return -errno;
	return sock;
}

struct crowd {
	struct meter cgroups[MODEL_CGROUPS];
	struct proc procs[MODEL_PROCS];
	int mailbox;
};

FIXTURE(model) {
	struct usage start;
	struct crowd crowd;
};

ALL_VARIANTS(model);

FIXTURE_SETUP(model)
{
	/* A careless address is a page too far. */
	size_t size = (MODEL_CHUNK_START(MODEL_CHUNKS) + 2) * PAGE;
	char limit[32], **mappings;
	int pool = -1;

	TARGET_SETUP();
	if (!raw_knows_driver(DEV->driver_id))
		SKIP(_exit(KSFT_SKIP), "lib/raw.c does not know the driver of %s", DEV->name);
	snprintf(limit, sizeof(limit), "hca_object=%d", MODEL_CGROUP_MAX);
	for (int i = 0; i < MODEL_CGROUPS; i++) {
		struct meter *cgroup = &self->crowd.cgroups[i];

		*cgroup = meter;
		snprintf(cgroup->cgroup, sizeof(cgroup->cgroup), "%.48s-%d", meter.cgroup, i);
		ASSERT_EQ(0, mkdir(cgroup->cgroup, 0755));
		ASSERT_EQ(0, meter_limit(cgroup, DEV, limit));
	}

	world = mem_map(sizeof(*world), 0, NULL);
	ASSERT_NE(NULL, world);
	mappings = world->mappings;
	mappings[MODEL_SHARED] = mem_map(size, 0, &pool);
	mappings[MODEL_READ_ONLY] = mmap(NULL, size, PROT_READ, MAP_SHARED, pool, 0);
	mappings[MODEL_PRIVATE] = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, pool, 0);
	mappings[MODEL_OTHER_FILE] = mem_map(size, 0, NULL);
	for (int i = 0; i < MODEL_MAPPINGS; i++)
		ASSERT_TRUE(mappings[i] && mappings[i] != MAP_FAILED);
	for (int i = 0; i < MODEL_NAMES; i++)
		sprintf(world->names[i], "/proc/%d/fd/%d", getpid(), memfd_create("name", 0));
	world->model.page_size = PAGE;
	rng_init(&world->rng);
	self->crowd.mailbox = open_mailbox();
	ASSERT_LE(0, self->crowd.mailbox);
}

static bool remove_cgroup(void *path)
{
	return !rmdir(path) || errno != EBUSY;
}

FIXTURE_TEARDOWN_PARENT(model)
{
	for (int i = 0; i < MODEL_CGROUPS; i++) {
		struct meter *cgroup = &self->crowd.cgroups[i];

		EXPECT_EQ(0, meter_limit(cgroup, DEV, "hca_object=max"));
		EXPECT_EQ(0, wait_until(remove_cgroup, cgroup->cgroup));
	}
	TARGET_TEARDOWN();
}

static int spawn(struct crowd *crowd, const struct dev *dev, int proc)
{
	struct birth birth = { proc, dev, &crowd->cgroups[model_cgroup(proc)] };

	return TRY(proc_serve(&crowd->procs[proc])) ?:
	       TRY(proc_call(&crowd->procs[proc], join, &birth, sizeof(birth), &crowd->mailbox));
}

static long charge_of(const struct meter *cgroup, const struct dev *dev)
{
	char path[PATH_MAX], key[2 * IBV_SYSFS_NAME_MAX];
	long objects;

	snprintf(path, sizeof(path), "%s/rdma.current", cgroup->cgroup);
	snprintf(key, sizeof(key), "%s hca_handle=%d hca_object=", dev->name,
		 MODEL_PROCS / MODEL_CGROUPS);
	return file_number(path, key, &objects) ?: objects;
}

static void audit(struct __test_metadata *_metadata, const struct crowd *crowd,
		  const struct usage *start, const struct dev *dev, int proc)
{
	const struct model *m = &world->model;
	struct nldev_counts res = {};

	ASSERT_EQ(0, nldev_counts(dev->index, &res));
	EXPECT_EQ(model_live(m, MODEL_PD), res.pds - start->res.pds);
	EXPECT_EQ(model_live(m, MODEL_MR), res.mrs - start->res.mrs);
	EXPECT_EQ(model_live(m, MODEL_QP), res.qps - start->res.qps);
	EXPECT_EQ(model_pins(m), usage_pins() - start->pins);
	EXPECT_EQ(model_vm_pin(m, proc), usage_vm_pin(crowd->procs[proc].pid));
	for (int i = 0; i < MODEL_CGROUPS; i++)
		EXPECT_EQ(model_charge(m, i), charge_of(&crowd->cgroups[i], dev));
	ASSERT_TRUE(__test_passed(_metadata))
		TH_LOG("after call %lu, by process %d", world->calls, proc);
}

static bool saw_every_result(void)
{
	for (int op = 0; op < MODEL_OPS; op++) {
		uint64_t missing = ops[op].results;

		for (int err = 0; err < MAX_ERRNO; err++)
			if (world->seen[op][err])
				missing &= ~E(err);
		if (missing)
			return false;
	}
	for (size_t i = 0; i < ARRAY_SIZE(world->outcomes); i++)
		if (!world->outcomes[i])
			return false;
	return true;
}

static void print_results(unsigned long kills)
{
	fprintf(stderr, "# %lu calls and %lu kills; by errno:\n", world->calls, kills);
	for (int op = 0; op < MODEL_OPS; op++) {
		fprintf(stderr, "# %16s", ops[op].name);
		for (int err = 0; err < MAX_ERRNO; err++)
			if (world->seen[op][err])
				fprintf(stderr, " %d:%lu", err, world->seen[op][err]);
		fprintf(stderr, "\n");
	}
	fprintf(stderr, "# registrations, by outcome:");
	for (size_t i = 0; i < ARRAY_SIZE(world->outcomes); i++)
		fprintf(stderr, " %zu:%lu", i, world->outcomes[i]);
	fprintf(stderr, "\n");
}

TEST_F_TIMEOUT(model, predicts_the_kernel, STRESS_TIMEOUT)
{
	unsigned long calls = CALLS * stress_scale(), kills = 0;
	struct crowd *crowd = &self->crowd;
	cpu_set_t cpu;
	int proc;

	/* Only one process runs at a time, and waking another CPU is slow. */
	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(cpu), &cpu));

	for (proc = 0; proc < MODEL_PROCS; proc++)
		ASSERT_EQ(0, spawn(crowd, DEV, proc));
	world->model.cq_pins = usage_vm_pin(crowd->procs[0].pid);

	while (world->calls < calls || (!saw_every_result() && world->calls < 4 * calls)) {
		proc = rng_below(&world->rng, MODEL_PROCS);
		if (rng_one_in(&world->rng, TURNS_PER_KILL)) {
			ASSERT_EQ(0, proc_kill(&crowd->procs[proc]));
			model_kill(&world->model, proc);
			ASSERT_EQ(0, spawn(crowd, DEV, proc));
			kills++;
		} else {
			ASSERT_EQ(0, proc_call(&crowd->procs[proc], take_turn, NULL, 0, NULL));
		}
		audit(_metadata, crowd, &self->start, DEV, proc);
	}
	print_results(kills);
	EXPECT_TRUE(saw_every_result());

	for (proc = 0; proc < MODEL_PROCS; proc++)
		ASSERT_EQ(0, proc_kill(&crowd->procs[proc]));
}

SHARE_MAIN_WITH_PINS(IB_UVERBS_SHARE_CAP_DOMAIN)
