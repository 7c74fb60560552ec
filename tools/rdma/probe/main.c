// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* rdma-share-mlx5-probe: ask an adapter whether it does what the series assumes. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

/* A question's exit status, and the worst of them is the program's. */
enum answer { YES, NO, UNKNOWN };

static const char *const answers[] = { "yes", "no", "unknown" };

static void usage(FILE *out)
{
	fprintf(out, "Usage: %s [--port N] [--only QUESTION] [DEVICE]\n",
		program_invocation_short_name);
	exit(out == stdout ? 0 : UNKNOWN);
}

static struct ibv_device *find_device(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	for (; list && *list; list++) {
		if (name && strcmp(name, ibv_get_device_name(*list)))
			continue;
		if (mlx5dv_is_supported(*list))
			return *list;
		if (name)
			errx(UNKNOWN, "%s is not an mlx5 device", name);
	}
	if (name)
		errx(UNKNOWN, "no RDMA device is named '%s'; see ibv_devices", name);
	errx(UNKNOWN, "there is no mlx5 device; see ibv_devices");
}

static const struct question *find_question(const char *name)
{
	for (const struct question *question = questions; question->name; question++)
		if (!strcmp(question->name, name))
			return question;
	errx(UNKNOWN, "no question is named '%s'; a run without --only shows the names", name);
}

static void announce(struct ibv_device *device, uint8_t port)
{
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_device_attr attr;
	struct ibv_port_attr state;

	if (!context || ibv_query_device(context, &attr))
		err(UNKNOWN, "cannot open %s", device->name);
	if (port > attr.phys_port_cnt || ibv_query_port(context, port, &state))
		errx(UNKNOWN, "%s has no port %u", device->name, port);
	if (state.state != IBV_PORT_ACTIVE)
		errx(UNKNOWN, "port %u of %s is not active; bring its link up", port, device->name);
	printf("%s: part %u, firmware %s, port %u\n\n", device->name, attr.vendor_part_id,
	       attr.fw_ver, port);
	ibv_close_device(context);
}

/* Each question has a process and a context of its own, which take its objects along. */
static enum answer ask(const struct question *question, struct ibv_device *device, uint8_t port)
{
	char why[256] = "";
	int status, ends[2];
	pid_t child;

	fflush(stdout);
	child = pipe(ends) ? -1 : fork();
	if (child < 0)
		err(UNKNOWN, "cannot start a process");
	if (!child) {
		dup2(ends[1], STDOUT_FILENO);
		rig_open(device, port);
		exit(question->ask() ? YES : NO);
	}
	close(ends[1]);
	waitpid(child, &status, 0);
	if (read(ends[0], why, sizeof(why) - 1) <= 0 && WIFSIGNALED(status))
		snprintf(why, sizeof(why), "%s", strsignal(WTERMSIG(status)));
	close(ends[0]);

	status = WIFEXITED(status) && WEXITSTATUS(status) <= NO ? WEXITSTATUS(status) : UNKNOWN;
	printf("%-8s %-17s %s", answers[status], question->name,
	       question->text);
	if (status == UNKNOWN)
		printf(" (%s)", why);
	else if (status == NO && question->optional)
		printf(" (the series does without)");
	putchar('\n');
	return status;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "port", required_argument, NULL, 'p' },
		{ "only", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	const struct question *only = NULL;
	struct ibv_device *device;
	bool seen[UNKNOWN + 1] = {};
	unsigned long port = 1;
	char *end;
	int opt;

	while ((opt = getopt_long(argc, argv, "p:h", options, NULL)) != -1) {
		if (opt == 'o') {
			only = find_question(optarg);
			continue;
		}
		if (opt != 'p')
			usage(opt == 'h' ? stdout : stderr);
		port = strtoul(optarg, &end, 10);
		if (*end || !port || port > UINT8_MAX)
			errx(UNKNOWN, "'%s' is not a port's number", optarg);
	}
	if (argc - optind > 1)
		usage(stderr);

	/* libmlx5 would dump each completion that is meant to fail. */
	setenv("MLX5_DEBUG_FILE", "/dev/null", 1);
	device = find_device(argv[optind]);
	announce(device, port);
	for (const struct question *question = questions; question->name; question++)
		if (!only || question == only)
			seen[ask(question, device, port)] |= !question->optional;
	return seen[NO] ? NO : seen[UNKNOWN] ? UNKNOWN : YES;
}
