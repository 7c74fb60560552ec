/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* TAP for C tests. Each case runs in a child, which a failed check ends. */
#ifndef TESTS_TAP_H
#define TESTS_TAP_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(cond) tap_check(cond, #cond, __FILE__, __LINE__)
/* @call returns NULL. */
#define CHECK_ERRNO(call, err) CHECK((errno = 0, !(call) && errno == (err)))

struct tap_case {
	const char *name;
	void (*run)(void);
};

#define TAP_CASE(fn) { .name = #fn, .run = (fn) }

static inline void tap_check(bool ok, const char *text, const char *file, int line)
{
	if (ok)
		return;
	dprintf(STDOUT_FILENO, "# %s:%d: failed: %s (errno: %m)\n", file, line, text);
	_exit(EXIT_FAILURE);
}

static inline bool tap_passes(void (*run)(void))
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		run();
		_exit(EXIT_SUCCESS);
	}
	CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
	if (WIFSIGNALED(status))
		dprintf(STDOUT_FILENO, "# killed by signal %d\n", WTERMSIG(status));
	return !status;
}

/* @cases ends with an empty one. @reset may be NULL. Returns the exit status. */
static inline int tap_run_between(const struct tap_case *cases, void (*reset)(void))
{
	int count = 0, status = EXIT_SUCCESS;

	for (; cases->name; cases++) {
		bool ok = tap_passes(cases->run);

		dprintf(STDOUT_FILENO, "%sok %d - %s\n", ok ? "" : "not ", ++count, cases->name);
		if (!ok)
			status = EXIT_FAILURE;
		if (reset)
			reset();
	}
	dprintf(STDOUT_FILENO, "1..%d\n", count);
	return status;
}

static inline int tap_run(const struct tap_case *cases)
{
	return tap_run_between(cases, NULL);
}

#endif /* TESTS_TAP_H */
