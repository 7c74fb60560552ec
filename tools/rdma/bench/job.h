/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Starting unmodified programs, one by one, with or without "rdma-share run" in front. */
#ifndef BENCH_JOB_H
#define BENCH_JOB_H

#include <stdbool.h>
#include <stdint.h>

#include "lib/proc.h"

/**
 * struct job - What each rdma-share-engine is to register, and how it starts
 * @device: The name of the device, or several with commas
 * @file: The path of the file
 * @size: How much of the file's end
 * @chunks: In how many MRs; 0 is one
 * @relaxed: With relaxed ordering
 * @domain: Under "rdma-share run --auto --domain FILE"
 * @pod: In PID and mount namespaces of its own
 */
struct job {
	const char *device;
	const char *file;
	size_t size;
	int chunks;
	bool relaxed;
	bool domain;
	bool pod;
};

/**
 * struct engine - One process of a job
 * @proc: It, or for a pod its parent
 * @error: 0, or the errno of its registration
 * @start_ns: From its start until it had its keys
 * @register_ns: Of that, the time in ibv_reg_mr()
 */
struct engine {
	struct proc proc;
	int error;
	uint64_t start_ns;
	uintmax_t register_ns;
};

/* Returns when it has registered. Only engine_try() lets that fail. */
void engine_start(struct engine *engine, const struct job *job);
int engine_try(struct engine *engine, const struct job *job);
void engines_stop(struct engine *engines, int count);

/*
 * The path of a resident file of small pages, in which no adapter finds larger
 * ones. It goes when this program exits. There is only one.
 */
const char *job_file(size_t size);

/* Runs @argv in the jobs' domain. @argv[0] is a program beside this one. */
void job_run_in_domain(const char *const argv[]);

#endif /* BENCH_JOB_H */
