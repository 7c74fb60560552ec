// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <rdma/siw-abi.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actor.h"
#include "proc.h"
#include "util.h"
#include "vm.h"

/* Far from whatever the kernel or libc would place */
#define FIRST_MIDDLE 0x60000000UL
#define CUT (64 * MB)
/* These two outlast exec. */
#define SOCK 100
#define STAGE_FD 101

struct order {
	int count;
	struct step steps[ACTOR_THREADS];
};

struct task {
	const struct step *step;
	struct outcome outcome;
	pthread_t thread;
};

static struct stage stage;
static int uffd = -1;
static pthread_barrier_t start_line;
static __thread sigjmp_buf *on_fault;

size_t unit_size(const struct stage *s, enum zone zone)
{
	return zone == SMALL_ZONE ? (size_t)getpagesize() : s->huge / UNITS_PER_HUGE_PAGE;
}

static char *unit_address(const struct stage *s, enum zone in, unsigned int unit)
{
	char *middle = (char *)FIRST_MIDDLE + in * CUT;

	return middle + ((long)unit - ZONE_UNITS / 2) * (long)unit_size(s, in);
}

uint64_t *unit_word(const struct stage *s, enum zone in, unsigned int unit)
{
	return (uint64_t *)(unit_address(s, in, unit) + getpagesize() / 2);
}

/* The first file has a multiple of 64 MiB in its middle too. */
static off_t file_offset(const struct stage *s, enum memory file, unsigned int unit)
{
	size_t size = unit_size(s, file >= LARGE_FILE ? LARGE_ZONE : SMALL_ZONE);

	return (file == SMALL_FILE ? CUT - ZONE_UNITS / 2 * size : 0) + unit * size;
}

int stage_open(struct stage *s)
{
	for (enum memory file = 0; file < ACTOR_FILES; file++) {
		s->files[file] = memfd_create("stage", file == HUGETLB_FILE ? MFD_HUGETLB : 0);
		if (ftruncate(s->files[file], file_offset(s, file, ZONE_UNITS)))
			return -errno;
	}
	s->read_only = vm_reopen(s->files[SMALL_FILE], O_RDONLY);
	return fcntl(s->read_only, F_SETFD, 0) ? -errno : 0;
}

void stage_close(struct stage *s)
{
	for (enum memory file = 0; file < ACTOR_FILES; file++)
		close(s->files[file]);
	close(s->read_only);
}

static int checked(int ret)
{
	return ret ? -errno : 0;
}

/* By ioctl, as write() is only for the process that opened the context */
static int reg(const struct step *step, char *addr, size_t size, struct outcome *outcome)
{
	struct ib_uverbs_reg_mr in = {
		.start = (uintptr_t)addr + step->head,
		.length = size - step->head - step->tail,
		.hca_va = (uintptr_t)addr + step->head,
		.pd_handle = stage.pd,
		.access_flags = step->arg,
	};
	struct ib_uverbs_reg_mr_resp out = {};
	uint64_t command = IB_USER_VERBS_CMD_REG_MR;
	struct siw_ureq_reg_mr siw_in = {};
	struct siw_uresp_reg_mr siw_out;
	union raw_req req;
	int ret;

	raw_req_init(&req, &stage.context, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE);
	raw_req_in(&req, UVERBS_ATTR_WRITE_CMD, &command, sizeof(command));
	raw_req_in(&req, UVERBS_ATTR_CORE_IN, &in, sizeof(in));
	raw_req_out(&req, UVERBS_ATTR_CORE_OUT, &out, sizeof(out));
	if (stage.context.driver_id == RDMA_DRIVER_SIW) {
		raw_req_in(&req, UVERBS_ATTR_UHW_IN, &siw_in, sizeof(siw_in));
		raw_req_out(&req, UVERBS_ATTR_UHW_OUT, &siw_out, sizeof(siw_out));
	}
	ret = raw_call(&stage.context, &req);
	outcome->handle = out.mr_handle;
	outcome->rkey = out.rkey;
	return ret;
}

static void handle_fault(int signal)
{
	if (!on_fault)
		abort();
	siglongjmp(*on_fault, signal);
}

static bool copy_word(uint64_t *to, const uint64_t *from)
{
	sigjmp_buf jump;

	if (sigsetjmp(jump, 0)) {
		on_fault = NULL;
		return false;
	}
	on_fault = &jump;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	*to = *from;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	on_fault = NULL;
	return true;
}

static int touch(const struct step *step, struct outcome *outcome)
{
	int faults = 0;

	for (unsigned int i = 0; i < step->count; i++) {
		uint64_t *at = unit_word(&stage, step->zone, step->first + i);
		uint64_t word = step->word + i;

		if (step->deed == DO_STAMP ? !copy_word(at, &word) :
					     !copy_word(&outcome->words[i], at))
			faults |= 1 << i;
	}
	return faults;
}

static int write_file(const struct step *step)
{
	for (unsigned int i = 0; i < step->count; i++)
		if (pwrite(stage.files[step->arg], &(uint64_t){ step->word + i }, sizeof(uint64_t),
			   file_offset(&stage, step->arg, step->first + i) + getpagesize() / 2) < 0)
			return -errno;
	return 0;
}

static int map(const struct step *step, char *addr, size_t size)
{
	int prot = PROT_READ | PROT_WRITE, flags = MAP_SHARED, fd = -1;
	enum memory memory = step->arg;
	off_t offset = 0;

	if (memory >= ANON_SHARED) {
		flags = MAP_ANONYMOUS | (memory == ANON_SHARED ? MAP_SHARED : MAP_PRIVATE) |
			(memory == ANON_HUGETLB ? MAP_HUGETLB : 0);
	} else {
		enum memory file = memory < ACTOR_FILES ? memory : SMALL_FILE;

		fd = stage.files[file];
		offset = file_offset(&stage, file, step->to);
	}
	if (memory == SMALL_FILE_PRIVATE)
		flags = MAP_PRIVATE;
	if (memory == SMALL_FILE_READ_ONLY) {
		fd = stage.read_only;
		prot = PROT_READ;
	}

	if (mmap(addr, size, prot, flags | MAP_FIXED | MAP_NORESERVE, fd, offset) == MAP_FAILED)
		return -errno;
	return memory == ANON_THP ? checked(madvise(addr, size, MADV_HUGEPAGE)) : 0;
}

static int uffd_copy(const struct step *step, char *addr)
{
	uint64_t page[getpagesize() / sizeof(uint64_t)];

	for (size_t i = 0; i < sizeof(page) / sizeof(*page); i++)
		page[i] = step->word;
	return vm_uffd_copy(uffd, addr, page, sizeof(page));
}

static void spin(unsigned int turns)
{
	while (turns--)
		__asm__ __volatile__("");
}

static void *register_for_ever(void *arg)
{
	const struct step *step = arg;
	char *addr = unit_address(&stage, step->zone, step->first);
	struct raw context;
	int pd, mr, last = -1;

	if (raw_open(&context, stage.cdev, stage.context.driver_id))
		_exit(1);
	pd = raw_alloc_pd(&context);
	pthread_barrier_wait(&start_line);
	for (;; last = mr) {
		mr = raw_reg_mr(&context, pd, addr, step->count * unit_size(&stage, step->zone),
				(uintptr_t)addr, IB_UVERBS_ACCESS_LOCAL_WRITE, NULL);
		if (last >= 0)
			raw_dereg_mr(&context, last, RAW_IOCTL);
	}
	return NULL;
}

static int die_registering(const struct step *step)
{
	pid_t child = fork();
	pthread_t thread;

	if (child) {
		/* SIGCHLD is ignored, so this fails when the child has gone. */
		waitpid(child, NULL, 0);
		return child < 0 ? -EAGAIN : 0;
	}
	pthread_barrier_init(&start_line, NULL, 2);
	if (pthread_create(&thread, NULL, register_for_ever, (void *)step))
		_exit(1);
	pthread_barrier_wait(&start_line);
	spin(step->delay);
	if (step->arg)
		execlp("true", "true", NULL);
	_exit(0);
}

static int act(const struct step *step, struct outcome *outcome)
{
	char *addr = unit_address(&stage, step->zone, step->first);
	size_t size = step->count * unit_size(&stage, step->zone);

	switch (step->deed) {
	case DO_REG:
		return reg(step, addr, size, outcome);
	case DO_DEREG:
		return raw_dereg_mr(&stage.context, step->arg, RAW_IOCTL);
	case DO_STAMP:
	case DO_LOOK:
		return touch(step, outcome);
	case DO_MAP:
		return map(step, addr, size);
	case DO_UNMAP:
		return checked(munmap(addr, size));
	case DO_REMAP:
		return checked(mremap(addr, size, size, MREMAP_MAYMOVE | MREMAP_FIXED | step->arg,
				      unit_address(&stage, step->zone, step->to)) == MAP_FAILED);
	case DO_PROTECT:
		return checked(mprotect(addr, size, step->arg));
	case DO_ADVISE:
		return checked(madvise(addr, size, step->arg));
	case DO_LOCK:
		return checked(step->arg ? mlock(addr, size) : munlock(addr, size));
	case DO_PUNCH:
		return vm_punch(stage.files[step->arg], file_offset(&stage, step->arg, step->first),
				size);
	case DO_TRUNCATE:
		return checked(ftruncate(stage.files[step->arg],
					 file_offset(&stage, step->arg, step->first)));
	case DO_WRITE_FILE:
		return write_file(step);
	case DO_POISON:
		return vm_uffd_poison(uffd, addr, size);
	case DO_UFFD_ON:
		return vm_uffd_register(uffd, addr, size, step->arg);
	case DO_UFFD_COPY:
		return uffd_copy(step, addr);
	case DO_UFFD_OFF:
		return vm_uffd_unregister(uffd, addr, size);
	case DO_COLLAPSE:
		return checked(madvise(addr, size, MADV_COLLAPSE));
	case DO_SPLIT:
		return checked(madvise(addr, getpagesize(), MADV_COLD));
	case DO_MIGRATE:
		return vm_migrate(addr, size);
	case DO_SWAP:
		return checked(madvise(addr, size, MADV_PAGEOUT));
	case DO_DIE_REGISTERING:
		return die_registering(step);
	default:
		return 0;
	}
}

static void *run_task(void *arg)
{
	static unsigned long ticks;
	struct task *task = arg;

	pthread_barrier_wait(&start_line);
	spin(task->step->delay);
	task->outcome.began = __atomic_add_fetch(&ticks, 1, __ATOMIC_RELAXED);
	task->outcome.ret = act(task->step, &task->outcome);
	task->outcome.ended = __atomic_add_fetch(&ticks, 1, __ATOMIC_RELAXED);
	return NULL;
}

static int obey(const struct order *order)
{
	struct task tasks[ACTOR_THREADS] = {};
	int ret = 0;

	pthread_barrier_init(&start_line, NULL, order->count);
	for (int i = 0; i < order->count; i++) {
		tasks[i].step = &order->steps[i];
		if (i && pthread_create(&tasks[i].thread, NULL, run_task, &tasks[i]))
			return -EAGAIN;
	}
	run_task(&tasks[0]);
	for (int i = 1; i < order->count; i++)
		pthread_join(tasks[i].thread, NULL);
	for (int i = 0; i < order->count && !ret; i++)
		ret = msg_send(SOCK, &tasks[i].outcome, sizeof(tasks[i].outcome), -1);
	return ret;
}

/* In a new process, which has its parent's socket and userfaultfd */
static void take_over(int sock)
{
	dup2(sock, SOCK);
	close(uffd);
	uffd = vm_uffd_open();
}

int actor_main(void)
{
	struct sigaction action = { .sa_handler = handle_fault, .sa_flags = SA_NODEFER };
	struct outcome done = {};
	struct order order;
	int fd, ret;

	if (pread(STAGE_FD, &stage, sizeof(stage), 0) != sizeof(stage))
		return 1;
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	signal(SIGCHLD, SIG_IGN);
	take_over(SOCK);

	ret = msg_send(SOCK, &done, sizeof(done), -1);
	/* An actor may be left alone for any time. */
	while (!ret && recv(SOCK, &order, 1, MSG_PEEK) > 0) {
		ret = msg_recv(SOCK, &order, sizeof(order), &fd);
		if (ret || order.steps[0].deed == DO_EXIT)
			break;
		if (order.steps[0].deed == DO_EXEC) {
			ret = checked(execl("/proc/self/exe", "actor", ACTOR_ARG, NULL));
		} else if (order.steps[0].deed != DO_FORK) {
			ret = obey(&order);
		} else {
			if (!fork()) {
				take_over(fd);
				ret = msg_send(SOCK, &done, sizeof(done), -1);
			}
			close(fd);
		}
	}
	return !!ret;
}

static int send_order(int actor, const struct step *steps, int count, int fd)
{
	struct order order = { .count = count };

	memcpy(order.steps, steps, count * sizeof(*steps));
	return TRY(msg_send(actor, &order, sizeof(order), fd));
}

int actor_begin(int actor, const struct step *steps, int count)
{
	return send_order(actor, steps, count, -1);
}

int actor_finish(int actor, struct outcome *outcomes, int count)
{
	int ret = 0;

	for (int i = 0; i < count && !ret; i++)
		ret = TRY(msg_recv(actor, &outcomes[i], sizeof(*outcomes), NULL));
	return ret;
}

static int greet(int socks[2])
{
	struct outcome done;

	close(socks[1]);
	return actor_finish(socks[0], &done, 1) ?: socks[0];
}

int actor_start(const struct stage *s)
{
	int socks[2], fd;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, socks))
		return -errno;
	fflush(NULL);
	if (fork())
		return greet(socks);

	fd = memfd_create("stage", MFD_CLOEXEC);
	if (write(fd, s, sizeof(*s)) == sizeof(*s) && dup2(fd, STAGE_FD) >= 0 &&
	    dup2(socks[1], SOCK) >= 0 && !fcntl(s->context.fd, F_SETFD, 0))
		execl("/proc/self/exe", "actor", ACTOR_ARG, NULL);
	_exit(1);
}

int actor_fork(int actor)
{
	int socks[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, socks))
		return -errno;
	return send_order(actor, &(struct step){ .deed = DO_FORK }, 1, socks[1]) ?: greet(socks);
}

int actor_end(int actor)
{
	int ret = actor_begin(actor, &(struct step){ .deed = DO_EXIT }, 1) ?: wait_readable(actor);

	close(actor);
	return ret;
}
