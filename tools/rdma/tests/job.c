// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * job DEVICE SEED STEPS: a random job that knows nothing of sharing.
 *
 * It prints a line for each step: what was done and what came of it, then a '|', and
 * what the job then costs. The same seed must give the same left half on any kernel and
 * under any prefix. The guest has two NUMA nodes, free huge pages, and nothing else to do.
 */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <linux/mempolicy.h>

#include "guest/client.h"
#include "lib/conn.h"
#include "lib/proc.h"
#include "lib/usage.h"
#include "lib/util.h"
#include "tap.h"

#define PAGE	(4 * KB)
#define SIZE	(4 * MB)
#define BASE	0x200000000000
#define RW	(PROT_READ | PROT_WRITE)
#define WORKERS	4
#define MRS	4
#define PICK(...) ({ static const long all[] = { __VA_ARGS__ }; \
		     all[random() % (sizeof(all) / sizeof(*all))]; })

/* Each has a fixed address in every worker. */
enum { MEMFD, TMPFS, HUGETLB, FILES, ANONYMOUS = FILES };

enum verb { MAP, UNMAP, REGISTER, DEREGISTER, WRITE, READ, FORK, EXIT, PUNCH, SHRINK, SEAL, START };

static const char *const verbs[] = {
	"map", "unmap", "register", "deregister", "write", "read", "fork", "exit", "punch",
	"shrink", "seal", "start"
};

struct step {
	enum verb verb;
	long worker, memory, mr, offset, length, access, prot, flags, stamp;
	long result[4];
};

static struct worker {
	int sock;
	pid_t pid;
	bool has[MRS];
} workers[WORKERS];

static struct meter meter;
static struct dev dev;
static int files[FILES];

/* In a worker */
static struct ibv_pd *pd;
static struct ibv_mr *mrs[MRS], *word_mr;
static struct conn near, far;
static long word;

static char *address(const struct step *s)
{
	return (char *)BASE + s->memory * 2 * SIZE;
}

/* Faults are errors here, and no signals. */
static long poke(void *to, long value)
{
	struct iovec local = { &value, sizeof(value) }, remote = { to, sizeof(value) };

	return process_vm_writev(getpid(), &local, 1, &remote, 1, 0) < 0 ? -errno : 0;
}

/* The word that a peer finds after the CPU has tried to write it, and the CPU's page's node */
static void peek(const struct ibv_mr *mr, size_t offset, long stamp, long *result)
{
	const struct op op = {
		.opcode = IBV_WR_RDMA_READ,
		.local = { (uintptr_t)&word, sizeof(word), word_mr->lkey },
		.remote_addr = (uintptr_t)mr->addr + offset,
		.rkey = mr->rkey,
	};
	int node = -1;

	poke(mr->addr + offset, stamp);
	result[0] = -conn_do(&near, &op) ?: word;
	syscall(SYS_get_mempolicy, &node, NULL, 0, mr->addr + offset, MPOL_F_NODE | MPOL_F_ADDR);
	result[1] = node;
}

static void bind_to(int node)
{
	unsigned long nodes = 1UL << node;

	CHECK(!syscall(SYS_set_mempolicy, MPOL_BIND, &nodes, 8 * sizeof(nodes)));
}

static void start(const struct step *s)
{
	bind_to(s->worker % 2);
	pd = ibv_alloc_pd(ibv_open_device(dev.ibv));
	CHECK(pd && !conn_open(&near, pd) && !conn_open(&far, pd) && !conn_pair(&near, &far));
	/* A fork leaves the parent a page that it has pinned. */
	word_mr = ibv_reg_mr(pd, &word, sizeof(word), IBV_ACCESS_LOCAL_WRITE);
	CHECK(word_mr);
	memset(mrs, 0, sizeof(mrs));
}

/* Returns the socket to answer on, which after a fork is the child's. */
static int obey(int sock, struct step *s, int fd)
{
	char *at = address(s);
	long ret = 0;

	switch (s->verb) {
	case MAP:
		ret = -(mmap(at, SIZE, s->prot, s->flags | MAP_FIXED, fd, 0) != at);
		for (size_t i = PAGE; s->flags & MAP_ANONYMOUS && i < SIZE; i += 64 * PAGE)
			poke(at + i, 0);
		break;
	case UNMAP:
		ret = munmap(at, SIZE);
		break;
	case REGISTER:
		at += s->offset;
		mrs[s->mr] = ibv_reg_mr_iova2(pd, at, s->length, (uintptr_t)at, s->access);
		ret = -!mrs[s->mr];
		break;
	case DEREGISTER:
		ret = -!!ibv_dereg_mr(mrs[s->mr]);
		break;
	case WRITE:
		s->result[1] = poke(at + s->offset, s->stamp);
		s->result[2] = poke(at + s->offset + s->length - sizeof(word), s->stamp);
		break;
	case READ:
		peek(mrs[s->mr], 0, s->stamp, s->result);
		peek(mrs[s->mr], mrs[s->mr]->length - sizeof(word), s->stamp, s->result + 2);
		break;
	case FORK:
		if (!syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0)) {
			close(sock);
			return fd;
		}
		break;
	default:
		start(s);
		s->stamp = getpid();
	}
	if (ret)
		s->result[0] = -errno;
	close(fd);
	CHECK(!msg_send(sock, s, sizeof(*s), -1));
	return sock;
}

static int work(int sock, void *arg)
{
	struct step s;
	int fd;

	CHECK(!drop_privileges(*(uid_t *)arg, 1024 * MB));
	while (recv(sock, &s, sizeof(s), MSG_PEEK) > 0 && !msg_recv(sock, &s, sizeof(s), &fd))
		sock = obey(sock, &s, fd);
	return 0;
}

static void ask(struct worker *w, struct step *s, int fd)
{
	CHECK(!msg_send(w->sock, s, sizeof(*s), fd) && !msg_recv(w->sock, s, sizeof(*s), NULL));
}

/* Or an adapter would find larger pages by chance, and take fewer entries. */
static void scatter(int memory)
{
	for (size_t at = PAGE; memory != HUGETLB && at < SIZE; at += 64 * PAGE)
		fallocate(files[memory], 0, at, PAGE);
}

static void new_file(int memory)
{
	files[memory] = memory == TMPFS ? open("/dev/shm", O_RDWR | O_TMPFILE, 0600) :
			memfd_create("job", MFD_ALLOW_SEALING | (memory ? MFD_HUGETLB : 0));
	CHECK(!ftruncate(files[memory], SIZE));
	scatter(memory);
}

static void share(struct worker *w, int memory)
{
	struct step s = { MAP, .memory = memory, .prot = RW, .flags = MAP_SHARED };

	ask(w, &s, files[memory]);
}

/* From @parent, or from nothing */
static void hire(struct worker *w, struct worker *parent)
{
	struct step s = { .verb = FORK };
	struct proc proc;
	int socks[2];

	if (parent) {
		CHECK(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, socks));
		ask(parent, &s, socks[1]);
		close(socks[1]);
	} else {
		CHECK(!proc_start(&proc, work, &meter.uid));
	}
	*w = (struct worker){ .sock = parent ? socks[0] : proc.sock };
	s = (struct step){ .verb = START, .worker = w - workers };
	ask(w, &s, -1);
	w->pid = s.stamp;

	for (int i = 0; !parent && i < FILES; i++)
		share(w, i);
}

static void fire(struct worker *w, bool gently)
{
	CHECK(gently ? !shutdown(w->sock, SHUT_RDWR) : !kill(w->pid, SIGKILL));
	CHECK(waitpid(w->pid, NULL, 0) == w->pid && !close(w->sock));
	*w = (struct worker){};
}

/* Most steps have the range and rights of the last, so that there is much to share. */
static struct step draw(struct step s)
{
	memset(s.result, 0, sizeof(s.result));
	s.verb = PICK(MAP, MAP, UNMAP, REGISTER, REGISTER, REGISTER, REGISTER, REGISTER, REGISTER,
		      REGISTER, DEREGISTER, WRITE, WRITE, READ, READ, READ, FORK, EXIT, PUNCH,
		      SHRINK, SEAL);
	s.worker = random() % WORKERS;
	s.mr = random() % MRS;
	s.stamp = random();
	if (s.length && random() % 6)
		return s;

	s.memory = PICK(MEMFD, MEMFD, MEMFD, TMPFS, HUGETLB, ANONYMOUS);
	s.offset = PICK(0, 0, 0, 0, SIZE / 2, 1000);
	s.length = PICK(SIZE, SIZE, SIZE, SIZE, SIZE / 2, SIZE / 8, 100);
	if (s.length > (long)SIZE - s.offset)
		s.length = SIZE - s.offset;
	s.access = PICK(ACCESS_RW, ACCESS_RW, ACCESS_RW, ACCESS_READ, ACCESS_ALL);
	s.access |= PICK(0, 0, 0, IBV_ACCESS_RELAXED_ORDERING);
	s.prot = PICK(RW, RW, RW, PROT_READ);
	s.flags = s.memory == ANONYMOUS ? MAP_PRIVATE | MAP_ANONYMOUS :
		  s.memory == HUGETLB ? MAP_SHARED : PICK(MAP_SHARED, MAP_SHARED, MAP_PRIVATE);
	return s;
}

static void change_file(struct step *s)
{
	int memory = s->memory % FILES, fd = files[memory], ret;

	if (s->verb == PUNCH) {
		ret = fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, s->offset,
				s->length);
	} else if (s->verb == SHRINK) {
		ret = ftruncate(fd, SIZE / 2) ?: s->mr ? ftruncate(fd, SIZE) : 0;
	} else {
		/* With no mapping left, only a pin can stand in the way. */
		for (struct worker *w = workers; w < workers + WORKERS; w++)
			if (w->pid)
				ask(w, &(struct step){ .verb = UNMAP, .memory = memory }, -1);
		ret = fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE);
	}
	s->result[0] = ret ? -errno : 0;
	if (s->verb != SEAL) {
		if (lseek(fd, 0, SEEK_END) == SIZE)
			scatter(memory);
		return;
	}

	close(fd);
	new_file(memory);
	for (struct worker *w = workers; w < workers + WORKERS; w++)
		if (w->pid)
			share(w, memory);
}

static void take(struct step *s)
{
	struct worker *w = &workers[s->worker], *next = &workers[(s->worker + 1) % WORKERS];

	if (!w->pid)
		hire(w, NULL);
	if (s->verb == REGISTER && w->has[s->mr])
		s->verb = READ;
	else if ((s->verb == READ || s->verb == DEREGISTER) && !w->has[s->mr])
		s->verb = REGISTER;

	if (s->verb == FORK) {
		if (next->pid)
			fire(next, true);
		hire(next, w);
	} else if (s->verb == EXIT) {
		fire(w, s->mr % 2);
	} else if (s->verb >= PUNCH) {
		change_file(s);
	} else {
		ask(w, s, s->verb == MAP && s->memory < FILES ? files[s->memory] : -1);
		if (s->verb == REGISTER || s->verb == DEREGISTER)
			w->has[s->mr] = s->verb == REGISTER && !s->result[0];
	}
}

enum { PINS, HUGE, ENTRIES, HOST_COUNTS };

static void read_host(long counts[HOST_COUNTS])
{
	counts[PINS] = usage_pins();
	CHECK(!file_number("/proc/meminfo", "HugePages_Free:", &counts[HUGE]));
	counts[HUGE] *= -1;
	counts[ENTRIES] = strcmp(dev.name, "mlx5_0") ? 0 : MODEL_GET(entries_in_use);
}

static void print_costs(const long idle[HOST_COUNTS])
{
	long now[HOST_COUNTS], blocks = 0;
	struct nldev_counts objects;
	struct stat st;

	read_host(now);
	for (int i = 0; i < FILES; i++)
		blocks += fstat(files[i], &st) ?: st.st_blocks;
	printf("pins=%ld entries=%ld huge=%ld blocks=%ld locked=%ld", now[PINS] - idle[PINS],
	       now[ENTRIES] - idle[ENTRIES], now[HUGE] - idle[HUGE], blocks, usage_locked(&meter));
	for (int i = 0; i < WORKERS; i++)
		printf(" charge%d=%ld", i, workers[i].pid ? usage_vm_pin(workers[i].pid) : 0);
	CHECK(!nldev_counts(dev.index, &objects));
	printf(" mrs=%ld\n", (long)objects.mrs);
}

/*
 * Small pages that happen to be adjacent take fewer entries. So leave holes of one
 * page on each node, which the kernel fills before it splits anything larger. It
 * keeps the pages that a registration faults in apart from others, so make both kinds.
 */
static void scatter_free_pages(void)
{
	struct ibv_context *context = ibv_open_device(dev.ibv);
	struct ibv_pd *own = context ? ibv_alloc_pd(context) : NULL;
	const size_t size = 24 * SIZE;

	CHECK(own);
	for (int node = 0; node < 2; node++) {
		char *held = mmap(NULL, size, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		struct ibv_mr *mr;

		bind_to(node);
		CHECK(held != MAP_FAILED && !madvise(held, size, MADV_NOHUGEPAGE) &&
		      !madvise(held, size, MADV_DONTFORK));
		mr = ibv_reg_mr(own, held, size / 2, IBV_ACCESS_LOCAL_WRITE);
		CHECK(mr && !ibv_dereg_mr(mr) && !madvise(held, size, MADV_POPULATE_WRITE));
		for (size_t at = 0; at < size; at += 2 * PAGE)
			CHECK(!madvise(held + at, PAGE, MADV_DONTNEED));
	}
	CHECK(!syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0));
	CHECK(!ibv_dealloc_pd(own) && !ibv_close_device(context));
}

int main(int argc, char **argv)
{
	long idle[HOST_COUNTS];
	struct step s = {};

	CHECK(argc == 4 && !dev_find(&dev, argv[1]) && !meter_open(&meter));
	CHECK(!usage_calibrate(&meter, &dev));
	model_open(dev.name);
	srandom(atoi(argv[2]));
	scatter_free_pages();
	read_host(idle);
	for (int i = 0; i < FILES; i++)
		new_file(i);

	for (int steps = atoi(argv[3]); steps--;) {
		s = draw(s);
		take(&s);
		printf("%s worker %ld memory %ld mr %ld at %ld+%ld access %#lx: %ld %ld %ld %ld | ",
		       verbs[s.verb], s.worker, s.memory, s.mr, s.offset, s.length, s.access,
		       s.result[0], s.result[1], s.result[2], s.result[3]);
		print_costs(idle);
	}

	for (struct worker *w = workers; w < workers + WORKERS; w++)
		if (w->pid)
			fire(w, true);
	printf("end | ");
	print_costs(idle);
	return meter_close(&meter) ? EXIT_FAILURE : EXIT_SUCCESS;
}
