/* SPDX-License-Identifier: GPL-2.0 */
/* Finding an MR and its holders with rdma(8) and fdinfo. */
#ifndef RDMA_SHARE_ADMIN_H
#define RDMA_SHARE_ADMIN_H

#include <glob.h>
#include <stdarg.h>

#include "share_fixture.h"

/* An odd length, by which to know the MR in a listing. */
#define SIZE (3 * PAGE + 123)
#define LINE 256
#define FDINFO (4 * KB)

FIXTURE(admin) {
	struct usage start;
	/* The only holder of an MR whose creator is gone. */
	int fd;
};

ALL_VARIANTS(admin);

FIXTURE_SETUP(admin)
{
	void *pool = mem_map(SIZE, 0, NULL);
	struct holder creator;

	TARGET_SETUP();
	ASSERT_EQ(0, holder_spawn(&creator, DEV));
	ASSERT_EQ(0, holder_drop_privileges(&creator, meter.uid, MB));
	self->fd = holder_share(&creator, pool, SIZE, ACCESS_RW);
	ASSERT_LE(0, self->fd);
	ASSERT_EQ(0, proc_kill(&creator.proc));
}

FIXTURE_TEARDOWN_PARENT(admin)
{
	TARGET_TEARDOWN();
}

/* Counts the objects that rdma(8) lists with this field, and copies the last. */
static int listed(const struct dev *dev, const char *type, const char *field, long value,
		  char line[LINE])
{
	char buf[LINE], word[32];
	FILE *out = tmpfile();
	int count = 0;

	if (!out || RUN_TO(fileno(out), "rdma", "resource", "show", type, "dev", dev->name))
		return -1;
	rewind(out);
	snprintf(word, sizeof(word), " %s %ld ", field, value);
	while (fgets(buf, sizeof(buf), out)) {
		if (!strstr(buf, word))
			continue;
		strcpy(line, buf);
		count++;
	}
	fclose(out);
	return count;
}

static int find_mr(const struct dev *dev, long length, long *mrn, long *pdn)
{
	char line[LINE];

	if (listed(dev, "mr", "mrlen", length, line) != 1)
		return -ENOENT;
	return TRY(text_number(line, " mrn ", mrn)) ?: TRY(text_number(line, " pdn ", pdn));
}

/* Whether what sharing adds to the fdinfo of @fd is exactly this. */
static bool fdinfo_is(int fd, const char *fmt, ...)
{
	char path[32], text[FDINFO], expected[FDINFO];
	const char *seen;
	va_list ap;

	va_start(ap, fmt);
	vsnprintf(expected, sizeof(expected), fmt, ap);
	va_end(ap);
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	if (file_read(path, text, sizeof(text)))
		return false;
	seen = strstr(text, "rdma-") ?: "";
	if (strcmp(seen, expected))
		fprintf(stderr, "# expected:\n%s# found:\n%s", expected, seen);
	return !strcmp(seen, expected);
}

/* The fds, in every process, that hold MR @mrn of @dev for the meter's user. */
static int find_holds(const struct dev *dev, long mrn, pid_t *pids, int max)
{
	char text[FDINFO], device[LINE], mr[LINE];
	int count = 0;
	glob_t files;
	long uid;

	sprintf(device, "rdma-device:\t%s\n", dev->name);
	sprintf(mr, "rdma-mr:\tmrn=%ld ", mrn);
	if (glob("/proc/[0-9]*/fdinfo/*", 0, NULL, &files))
		return -1;
	for (char **path = files.gl_pathv; *path && count < max; path++) {
		if (file_read(*path, text, sizeof(text)) || !strstr(text, device) ||
		    !strstr(text, mr) || text_number(strstr(text, mr), "uid=", &uid))
			continue;
		if (uid == meter.uid)
			pids[count++] = atoi(*path + strlen("/proc/"));
	}
	globfree(&files);
	return count;
}

/* Two processes take a hold by @take, and a third keeps the fd. */
static void find_and_end_holders(struct __test_metadata *_metadata, struct _test_data_admin *self,
				 const struct dev *dev, int (*take)(struct holder *h, int fd))
{
	struct holder h[3];
	pid_t pids[ARRAY_SIZE(h) + 1];
	char line[LINE];
	long mrn, pdn;

	for (size_t i = 0; i < ARRAY_SIZE(h); i++) {
		ASSERT_EQ(0, holder_spawn(&h[i], dev));
		ASSERT_EQ(0, holder_drop_privileges(&h[i], meter.uid - 1, 0));
	}
	ASSERT_EQ(0, take(&h[0], self->fd));
	ASSERT_EQ(0, take(&h[1], self->fd));
	ASSERT_EQ(0, holder_keep(&h[2], self->fd));
	close(self->fd);

	/* However many hold them, the MR and its PD are listed once. */
	ASSERT_EQ(0, find_mr(dev, SIZE, &mrn, &pdn));
	EXPECT_EQ(1, listed(dev, "pd", "pdn", pdn, line));

	ASSERT_EQ(ARRAY_SIZE(h), find_holds(dev, mrn, pids, ARRAY_SIZE(pids)));
	for (size_t i = 0; i < ARRAY_SIZE(h); i++) {
		size_t found = 0;

		for (size_t j = 0; j < ARRAY_SIZE(h); j++)
			found += pids[j] == h[i].proc.pid;
		EXPECT_EQ(1, found);
		EXPECT_LT(self->start.pins, usage_pins());
		ASSERT_EQ(0, proc_kill(&h[i].proc));
	}
	EXPECT_TRUE(usage_is(dev, &self->start));
}

#endif /* RDMA_SHARE_ADMIN_H */
