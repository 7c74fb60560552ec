// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "job.h"
#include "measure.h"

struct command {
	const char *words[32];
	size_t count;
	char launcher[PATH_MAX];
	char program[PATH_MAX];
};

static char directory[] = "/dev/shm/rdma-share-job.XXXXXX";
static char domain_path[sizeof(directory) + 8], memory_path[sizeof(directory) + 8];
static pid_t owner;

static void remove_directory(void)
{
	if (getpid() != owner)
		return;
	unlink(domain_path);
	unlink(memory_path);
	rmdir(directory);
}

static void make_directory(void)
{
	if (owner)
		return;
	need(mkdtemp(directory), "make a directory in /dev/shm");
	sprintf(domain_path, "%s/domain", directory);
	sprintf(memory_path, "%s/memory", directory);
	owner = getpid();
	atexit(remove_directory);
}

const char *job_file(size_t size)
{
	char *map;
	int file;

	make_directory();
	file = need_sys(open(memory_path, O_RDWR | O_CREAT | O_TRUNC, 0600), "create a file");
	need_sys(ftruncate(file, size), "size a file");
	map = map_file(file, size);
	/* Back to front, so that its pages are not in physical order. */
	for (size_t offset = size; offset; offset -= getpagesize())
		map[offset - 1] = 1;
	munmap(map, size);
	close(file);
	return memory_path;
}

static void add(struct command *c, const char *const words[])
{
	for (; *words; words++) {
		expect(c->count + 1 < ARRAY_SIZE(c->words), "the command is short enough");
		c->words[c->count++] = *words;
	}
}

#define ADD(c, ...) add(c, (const char *[]){ __VA_ARGS__, NULL })

static void add_program(struct command *c, bool domain, const char *const argv[])
{
	char *self = need(realpath("/proc/self/exe", NULL), "find this program");
	char *dir = dirname(self);

	snprintf(c->launcher, sizeof(c->launcher), "%s/../bin/rdma-share", dir);
	snprintf(c->program, sizeof(c->program), "%s/%s", dir, *argv);
	free(self);
	if (domain) {
		make_directory();
		ADD(c, c->launcher, "run", "--auto", "--domain", domain_path, "--");
	}
	ADD(c, c->program);
	add(c, argv + 1);
}

void job_run_in_domain(const char *const argv[])
{
	struct command c = {};

	add_program(&c, true, argv);
	need_ok(run(-1, c.words), "run a program in a domain");
}

static int execute(int sock, void *words)
{
	dup2(sock, STDIN_FILENO);
	dup2(sock, STDOUT_FILENO);
	execvp(*(char **)words, words);
	return -errno;
}

int engine_try(struct engine *engine, const struct job *job)
{
	char size[24], chunks[16], line[64] = "";
	struct command c = {};
	uint64_t start;

	sprintf(size, "%zu", job->size);
	sprintf(chunks, "%d", job->chunks ?: 1);
	if (job->pod)
		ADD(&c, "unshare", "--pid", "--mount-proc", "--kill-child");
	add_program(&c, job->domain,
		    (const char *[]){ "rdma-share-engine", job->device, job->file, size, chunks,
				      job->relaxed ? "relaxed" : "strict", NULL });

	start = now();
	need_ok(proc_start(&engine->proc, execute, c.words), "start a process");
	/* No deadline: a clock that counts instructions leaps ahead while a program is read in. */
	need_sys(read(engine->proc.sock, line, sizeof(line) - 1), "hear from a process");
	engine->start_ns = now() - start;
	expect(sscanf(line, "%d %ju", &engine->error, &engine->register_ns) == 2,
	       "the process says how its registration went");
	return engine->error;
}

void engine_start(struct engine *engine, const struct job *job)
{
	need_ok(-engine_try(engine, job), "register memory in another process");
}

void engines_stop(struct engine *engines, int count)
{
	for (int i = 0; i < count; i++)
		need_ok(proc_wait(&engines[i].proc), "stop a process");
}
