// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The program that the shim*.sh tests start with "rdma-share run --verbose":
 *
 *   shim {SUITE | CASE} FILE DEVICE [OTHER_DEVICE [strict]]
 */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "lib/dev.h"
#include "lib/mem.h"
#include "lib/usage.h"
#include "shim/program.h"

const char *path;
struct ibv_device *device, *other_device;
bool strict;
static bool bypass;

/* A program's own definition comes before a preloaded one. */
int ioctl(int fd, unsigned long request, ...)
{
	typeof(ioctl) *shim = dlsym(RTLD_NEXT, "ioctl");
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	return bypass ? syscall(SYS_ioctl, fd, request, arg) : shim(fd, request, arg);
}

static struct ibv_mr *without_the_shim(struct ibv_pd *pd, void *addr, size_t length,
				       unsigned int access)
{
	struct ibv_mr *mr;

	bypass = true;
	mr = ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
	bypass = false;
	return mr;
}

struct ibv_pd *new_pd(struct ibv_device *on)
{
	struct ibv_context *context = ibv_open_device(on);
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;

	CHECK(pd);
	return pd;
}

char *map(void *at, size_t length, int prot, int flags, off_t offset)
{
	int fd = open(path, O_RDWR);
	char *addr = mmap(at, length, prot, flags | (at ? MAP_FIXED : 0), fd, offset);

	CHECK(addr != MAP_FAILED && !close(fd));
	return addr;
}

/* A file that forked children write to as well. */
void capture_stderr(void)
{
	int fd = memfd_create("stderr", 0);

	CHECK(dup2(fd, STDERR_FILENO) >= 0 && !fcntl(fd, F_SETFL, O_APPEND) && !close(fd));
}

const char *said(void)
{
	static char text[1 << 16];
	ssize_t length = pread(STDERR_FILENO, text, sizeof(text) - 1, 0);

	CHECK(length >= 0 && !ftruncate(STDERR_FILENO, 0));
	text[length] = 0;
	return text;
}

void check_bytes(struct ibv_mr *mr, uint64_t iova, unsigned int access)
{
	size_t length = MIN(mr->length, SIZE);
	char *buf = malloc(length);
	struct ibv_mr *buf_mr = without_the_shim(mr->pd, buf, length, IBV_ACCESS_LOCAL_WRITE);
	struct op op = { .opcode = IBV_WR_RDMA_READ, .remote_addr = iova, .rkey = mr->rkey };
	struct conn a, b;

	CHECK(buf_mr);
	op.local = (struct ibv_sge){ (uintptr_t)buf, length, buf_mr->lkey };
	CHECK(!conn_open(&a, mr->pd) && !conn_open(&b, mr->pd) && !conn_pair(&a, &b));
	CHECK(!conn_do(&a, &op) && !memcmp(buf, mr->addr, length));

	for (size_t i = 0; i < length; i++)
		buf[i] += 1 + i % 251;
	op.opcode = IBV_WR_RDMA_WRITE;
	if (access & IBV_ACCESS_REMOTE_WRITE)
		CHECK(!conn_do(&a, &op) && !memcmp(buf, mr->addr, length));
	else
		CHECK(conn_do(&a, &op) > 0 && memcmp(buf, mr->addr, length));

	CHECK(!conn_close(&a) && !conn_close(&b) && !ibv_dereg_mr(buf_mr));
	free(buf);
}

void expect_shared(struct ibv_pd *pd, void *addr, size_t length, unsigned int access)
{
	long pins = usage_vm_pin(getpid());
	struct ibv_mr *mr;

	errno = ECHRNG;
	mr = ibv_reg_mr(pd, addr, length, access);
	CHECK(mr && errno == ECHRNG && usage_vm_pin(getpid()) == pins);
	CHECK(strstr(said(), A_VIEW));
	CHECK(mr->pd == pd && mr->context == pd->context);
	CHECK(mr->addr == addr && mr->length == length);
	check_bytes(mr, (uintptr_t)addr, access);
	CHECK(!ibv_dereg_mr(mr));
}

void expect_passed_on(struct ibv_pd *pd, void *addr, size_t length,
		      unsigned int access, const char *why)
{
	long before = usage_vm_pin(getpid()), pins;
	struct ibv_mr *mr = without_the_shim(pd, addr, length, access);
	int err = mr ? 0 : errno;
	const char *text;

	pins = usage_vm_pin(getpid()) - before;
	CHECK(!*said() && (!mr || !ibv_dereg_mr(mr)));

	before = usage_vm_pin(getpid());
	mr = (ibv_reg_mr)(pd, addr, length, access);
	CHECK((mr ? 0 : errno) == (strict ? EPERM : err));
	CHECK(usage_vm_pin(getpid()) - before == (strict ? 0 : pins));
	text = said();
	CHECK(strstr(text, strict ? ": refused " : mr ? "own entries" : "the kernel refused"));
	CHECK(strstr(text, why) || (!mr && !strcmp(why, "not pool memory")));
	CHECK(strchr(text, '\n') == strrchr(text, '\n'));
	if (mr && !(access & (IBV_ACCESS_ON_DEMAND | IBV_ACCESS_MW_BIND)))
		check_bytes(mr, (uintptr_t)addr, access);
	CHECK(!mr || !ibv_dereg_mr(mr));
}

char *new_memory(size_t length)
{
	char *addr = mem_map(length, 0, NULL);

	CHECK(addr);
	/* Back to front, so that no adapter finds larger pages in it than it has. */
	for (size_t end = length; end; end -= PAGE)
		memcpy(addr + end - PAGE, &end, sizeof(end));
	return addr;
}

struct range {
	char *addr;
	size_t length;
	unsigned int access;
};

static PROC_FN(hold, arg, fd)
{
	const struct range *range = arg;
	static struct ibv_mr *mr;

	if (mr)
		check_bytes(mr, (uintptr_t)mr->addr, ACCESS_RW);
	else
		mr = ibv_reg_mr(new_pd(device), range->addr, range->length, range->access);
	return !mr;
}

void crew_register(struct proc *crew, int count, char *addr, size_t length, unsigned int access)
{
	struct range range = { addr, length, access };

	for (struct proc *p = crew; p < crew + count; p++)
		CHECK(!proc_serve(p) && !proc_call(p, hold, &range, sizeof(range), NULL));
}

void crew_check(struct proc *crew, int count)
{
	for (struct proc *p = crew; p < crew + count; p++)
		CHECK(!proc_call(p, hold, &count, sizeof(count), NULL));
}

static struct ibv_device *find_device(const char *name)
{
	struct dev dev;

	CHECK(!dev_find(&dev, name));
	return dev.ibv;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		const struct tap_case *cases;
	} suites[] = {
		{ "shared", shared_cases },
		{ "passed_on", passed_on_cases },
		{ "slice", slice_cases },
		{ "pages", pages_cases },
		{ "memfd", memfd_cases },
		{ "auto", auto_cases },
		{ "domain", domain_cases },
		{ "worse", worse_cases },
		{ "option", option_cases },
		{}
	};

	CHECK(argc >= 4);
	path = argv[2];
	device = find_device(argv[3]);
	other_device = argc > 4 ? find_device(argv[4]) : NULL;
	strict = argc > 5;
	capture_stderr();

	for (int i = 0; suites[i].name; i++) {
		if (!strcmp(argv[1], suites[i].name))
			return tap_run_between(suites[i].cases, capture_stderr);
		for (const struct tap_case *c = suites[i].cases; c->name; c++)
			if (!strcmp(argv[1], c->name))
				return tap_passes(c->run) ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	return EXIT_FAILURE;
}
