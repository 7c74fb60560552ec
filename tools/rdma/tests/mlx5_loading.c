// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Views with so many MTTs that they are loaded in steps. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/proc.h"
#include "mlx5/fixture.h"

/* What one step covers in small pages, which an IOVA of one page forces on huge ones */
#define STEP (16 * MB)
#define STEP_BUFFER (32 * KB)
#define STEPS 8
#define SIZE (STEPS * STEP)
#define CGROUP "/sys/fs/cgroup/loader"

/* A process that makes a view */
struct loader {
	const struct shared *s;
	uint64_t length;
	/* It moves to CGROUP just before. */
	bool metered;
	struct proc proc;
};

static struct shared share_large(void)
{
	return share(shuffled(HUGE_PAGE, SIZE / HUGE_PAGE, 3, true), SIZE, ACCESS_ALL);
}

static void every_step_lands_in_its_place(void)
{
	const uint64_t lengths[] = { 513 * PAGE, STEP, STEP + 1, 3 * STEP - PAGE - 8, SIZE - 8 };
	struct shared s = share_large();
	struct link link;

	link_open(&link, s.other, 2 * PAGE);
	MODEL_SET(longest_command, 0);
	for (size_t i = 0; i < sizeof(lengths) / sizeof(*lengths); i++) {
		uint64_t length = lengths[i], offset = length % PAGE ? 8 : 0, umrs;
		struct ibv_mr *mr;

		umrs = GROWTH(umrs,
			      mr = view(&s, s.other, offset, length, ACCESS_RW, PAGE + offset));
		CHECK(umrs == (offset + length + STEP - 1) / STEP);
		CHECK(link_reads(&link, mr, 0, s.bytes + offset, PAGE));
		for (uint64_t at = STEP - PAGE; at + 2 * PAGE < length; at += STEP)
			CHECK(link_reads(&link, mr, at, s.bytes + offset + at, 2 * PAGE));
		CHECK(link_reads(&link, mr, length - PAGE, s.bytes + offset + length - PAGE, PAGE));
		CHECK(!ibv_dereg_mr(mr));
	}
	CHECK(MODEL_GET(longest_command) < SHORT_COMMAND);
}

static void loaded_view_keeps_to_its_range_rights_and_pd(void)
{
	struct shared s = share_large();
	struct ibv_mr *mr = view(&s, s.other, 8, STEP, ACCESS_READ, PAGE + 8), elsewhere = *mr;

	CHECK(try_once(IBV_WR_RDMA_READ, mr, STEP - 8) == IBV_WC_SUCCESS);
	CHECK(try_once(IBV_WR_RDMA_READ, mr, STEP - 7) == IBV_WC_REM_ACCESS_ERR);
	CHECK(try_once(IBV_WR_RDMA_READ, mr, -1) == IBV_WC_REM_ACCESS_ERR);
	CHECK(try_once(IBV_WR_RDMA_WRITE, mr, 0) == IBV_WC_REM_ACCESS_ERR);
	CHECK(try_once(IBV_WR_ATOMIC_FETCH_AND_ADD, mr, 0) == IBV_WC_REM_ACCESS_ERR);
	elsewhere.pd = s.pd;
	CHECK(try_once(IBV_WR_RDMA_READ, &elsewhere, 0) == IBV_WC_REM_ACCESS_ERR);
}

static void holder_that_invalidates_it_harms_nobody_else(void)
{
	struct shared s = share_large();
	int grant = rdma_share_grant_mr(s.mr, &(struct rdma_share_range){ 0, STEP, ACCESS_RW });
	struct ibv_mr *own = rdma_share_view_mr(s.other, grant, NULL, &(uint64_t){ PAGE }, NULL);
	struct ibv_mr *other = view(&s, s.other, 0, STEP, ACCESS_RW, PAGE);

	CHECK(own && invalidate(own) == IBV_WC_SUCCESS);
	CHECK(try_once(IBV_WR_RDMA_READ, own, 0) == IBV_WC_REM_ACCESS_ERR);
	CHECK(!try_once(IBV_WR_RDMA_READ, other, 0) && !try_once(IBV_WR_RDMA_READ, s.mr, 0));
	CHECK(rdma_share_revoke_fd(s.mr, grant) == 1 && !ibv_dereg_mr(own));
}

static int load(int sock, void *arg)
{
	struct loader *loader = arg;
	struct shared s = *loader->s;
	char word;

	s.other = ibv_alloc_pd(open_model());
	CHECK(s.other && !msg_send(sock, "", 1, -1) && !msg_recv(sock, &word, 1, &s.fd));
	view(&s, s.other, 0, loader->length, ACCESS_RW, PAGE);
	CHECK(!msg_send(sock, "", 1, -1));
	return msg_recv(sock, &word, 1, NULL) != -EPIPE;
}

static bool has_more_mkeys(void *than)
{
	return MODEL_GET(mkeys) > *(uint64_t *)than;
}

static bool umrs_are_held(void *unused)
{
	return MODEL_GET(umrs) == MODEL_GET(umr_limit);
}

/* This returns once the view's mkey exists, and as many steps as are allowed have been taken. */
static void start_loader(struct loader *loader)
{
	uint64_t mkeys = MODEL_GET(mkeys);
	char word;

	CHECK(!proc_start(&loader->proc, load, loader));
	CHECK(!msg_recv(loader->proc.sock, &word, 1, NULL));
	CHECK(!loader->metered || !file_printf(CGROUP "/cgroup.procs", "%d", loader->proc.pid));
	CHECK(!msg_send(loader->proc.sock, "", 1, loader->s->fd));
	CHECK(!wait_until(has_more_mkeys, &mkeys) && !wait_until(umrs_are_held, NULL));
}

static bool has_its_view(struct loader *loader)
{
	return poll(&(struct pollfd){ loader->proc.sock, POLLIN }, 1, 0) == 1;
}

static void killed_caller_stops_after_one_step(void)
{
	struct shared s = share_large();
	uint64_t umrs = MODEL_GET(umrs), entries = MODEL_GET(entries);
	struct loader loader = { &s, SIZE };

	MODEL_SET(umr_limit, umrs + 2);
	start_loader(&loader);
	CHECK(!kill(loader.proc.pid, SIGKILL));
	MODEL_SET(umr_limit, 0);
	CHECK(waitpid(loader.proc.pid, NULL, 0) == loader.proc.pid);
	CHECK(MODEL_GET(umrs) <= umrs + 3 && MODEL_GET(entries) == entries);
}

static bool pays_for_a_buffer(void *expected)
{
	long bytes;

	CHECK(!file_number(CGROUP "/memory.stat", "\nkernel ", &bytes));
	CHECK(bytes < (long)(2 * STEP_BUFFER));
	return (bytes >= (long)STEP_BUFFER) == *(bool *)expected;
}

static void caller_pays_for_one_buffer_until_it_is_done(void)
{
	struct shared s = share_large();
	struct loader loader = { .s = &s, .length = SIZE, .metered = true };

	CHECK(!file_printf("/sys/fs/cgroup/cgroup.subtree_control", "+memory"));
	CHECK(!mkdir(CGROUP, 0755));
	MODEL_SET(umr_limit, MODEL_GET(umrs) + STEPS - 1);
	start_loader(&loader);
	CHECK(!wait_until(pays_for_a_buffer, &(bool){ true }));
	MODEL_SET(umr_limit, 0);
	CHECK(!wait_until(pays_for_a_buffer, &(bool){ false }));
	CHECK(!msg_recv(loader.proc.sock, &(char){ 0 }, 1, NULL) && !proc_wait(&loader.proc));
	CHECK(!rmdir(CGROUP));
}

static bool is_in_kernel(void *loader)
{
	char path[64], text[1024];

	snprintf(path, sizeof(path), "/proc/%d/stat", ((struct loader *)loader)->proc.pid);
	return !file_read(path, text, sizeof(text)) && strstr(text, ") D ");
}

static void nobody_waits_for_a_longer_view(void)
{
	struct shared s = share_large();
	struct loader longer = { &s, SIZE }, shorter = { &s, STEP };
	uint64_t umrs = MODEL_GET(umrs);
	char word;

	MODEL_SET(umr_limit, umrs + 1);
	start_loader(&longer);
	view(&s, s.other, 0, MB, ACCESS_RW, PAGE);
	start_loader(&shorter);
	CHECK(!wait_until(is_in_kernel, &shorter));

	/* The steps are taken in turn, so this is far more than the shorter one needs. */
	for (int i = 2; i < STEPS; i++) {
		MODEL_SET(umr_limit, umrs + i);
		CHECK(!wait_until(umrs_are_held, NULL));
	}
	CHECK(!msg_recv(shorter.proc.sock, &word, 1, NULL) && !has_its_view(&longer));
	MODEL_SET(umr_limit, 0);
	CHECK(!msg_recv(longer.proc.sock, &word, 1, NULL));
	CHECK(!proc_wait(&longer.proc) && !proc_wait(&shorter.proc));
}

static void full_table_fails_before_any_step(void)
{
	struct shared s = share_large();
	uint64_t umrs = MODEL_GET(umrs), iova = PAGE;

	MODEL_SET(table_size, MODEL_GET(entries) + SIZE / PAGE - 1);
	CHECK_ERRNO(rdma_share_view_mr(s.other, s.fd, NULL, &iova, NULL), ENOMEM);
	CHECK(MODEL_GET(umrs) == umrs);
	MODEL_SET(table_size, MODEL_GET(entries) + SIZE / PAGE);
	CHECK(rdma_share_view_mr(s.other, s.fd, NULL, &iova, NULL));
	MODEL_SET(table_size, 0);
}

int main(void)
{
	static const struct tap_case cases[] = {
		TAP_CASE(every_step_lands_in_its_place),
		TAP_CASE(loaded_view_keeps_to_its_range_rights_and_pd),
		TAP_CASE(holder_that_invalidates_it_harms_nobody_else),
		TAP_CASE(killed_caller_stops_after_one_step),
		TAP_CASE(caller_pays_for_one_buffer_until_it_is_done),
		TAP_CASE(nobody_waits_for_a_longer_view),
		TAP_CASE(full_table_fails_before_any_step),
		{}
	};

	return run_model_cases(cases);
}
