// SPDX-License-Identifier: GPL-2.0
/* An administrator can see who keeps a region pinned, and who pays for it. */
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

SHARE_VARIANTS(admin);

FIXTURE_SETUP(admin)
{
	void *pool = mem_map(SIZE, 0, NULL);
	struct holder creator;

	SHARE_SETUP();
	ASSERT_EQ(0, holder_spawn(&creator, DEV));
	ASSERT_EQ(0, holder_drop_privileges(&creator, meter.uid, MB));
	ASSERT_EQ(0, holder_register(&creator, pool, SIZE, ACCESS_RW));
	self->fd = holder_export(&creator);
	ASSERT_LE(0, self->fd);
	ASSERT_EQ(0, proc_kill(&creator.proc));
}

FIXTURE_TEARDOWN_PARENT(admin)
{
	SHARE_TEARDOWN();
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
	return text_number(line, " mrn ", mrn) ?: text_number(line, " pdn ", pdn);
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

TEST_F(admin, fdinfo_names_each_hold)
{
	const struct rdma_share_range grant = { PAGE, 2 * PAGE, ACCESS_READ };
	const struct rdma_share_range range = { 10, 77, 0 };
	char device[LINE], pd[LINE], mr[LINE], granted[LINE], link[LINE] = "", path[32];
	long mrn, pdn, view_mrn, view_pdn;
	struct holder h, viewer;
	int grant_fd;

	ASSERT_EQ(0, find_mr(DEV, SIZE, &mrn, &pdn));
	sprintf(device, "rdma-device:\t%s\n", DEV->name);
	sprintf(pd, "rdma-pd:\tpdn=%ld uid=%u", pdn, meter.uid);
	sprintf(mr, "rdma-mr:\tmrn=%ld pdn=%ld length=%zu access=0x7 uid=%u", mrn, pdn, SIZE,
		meter.uid);
	sprintf(granted, " grant-offset=%zu grant-length=%zu grant-access=0x4", PAGE, 2 * PAGE);

	sprintf(path, "/proc/self/fd/%d", self->fd);
	ASSERT_LT(0, readlink(path, link, sizeof(link) - 1));
	EXPECT_STREQ("anon_inode:[rdma-share]", link);
	EXPECT_TRUE(fdinfo_is(self->fd, "%s%s\n", device, mr));

	holder_init(&h, DEV);
	ASSERT_EQ(0, holder_import(&h, self->fd));
	EXPECT_TRUE(fdinfo_is(h.context->cmd_fd, "%s%s handle=%u\n%s handle=%u\n", device, pd,
			      h.pd->handle, mr, h.mr->handle));
	EXPECT_TRUE(fdinfo_is(rdma_share_export_pd(h.pd), "%s%s\n", device, pd));
	grant_fd = rdma_share_grant_mr(h.mr, &grant);
	EXPECT_TRUE(fdinfo_is(grant_fd, "%s%s%s\n", device, mr, granted));

	holder_init(&viewer, DEV);
	ASSERT_EQ(0, holder_view(&viewer, grant_fd, &range));
	close(grant_fd);
	ASSERT_EQ(0, find_mr(DEV, range.length, &view_mrn, &view_pdn));
	EXPECT_NE(pdn, view_pdn);
	EXPECT_TRUE(fdinfo_is(viewer.context->cmd_fd,
			      "%s%s%s view-mrn=%ld view-offset=%zu view-length=77 view-access=0x0 handle=%u\n",
			      device, mr, granted, view_mrn, PAGE + 10, viewer.mr->handle));

	/* Its private PD is all that is left. */
	ASSERT_EQ(0, ibv_dereg_mr(viewer.mr));
	EXPECT_TRUE(fdinfo_is(viewer.context->cmd_fd, ""));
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

TEST_F(admin, every_holder_can_be_found_and_ended)
{
	struct holder h[4];
	pid_t pids[ARRAY_SIZE(h) + 1];
	char line[LINE];
	long mrn, pdn;

	for (size_t i = 0; i < ARRAY_SIZE(h); i++) {
		ASSERT_EQ(0, holder_spawn(&h[i], DEV));
		ASSERT_EQ(0, holder_drop_privileges(&h[i], meter.uid - 1, 0));
	}
	ASSERT_EQ(0, holder_import(&h[0], self->fd));
	ASSERT_EQ(0, holder_import(&h[1], self->fd));
	ASSERT_EQ(0, holder_keep(&h[2], self->fd));
	ASSERT_EQ(0, holder_view(&h[3], self->fd, &(struct rdma_share_range){ .length = 1 }));
	close(self->fd);

	/* However many hold them, the MR and its PD are listed once. */
	ASSERT_EQ(0, find_mr(DEV, SIZE, &mrn, &pdn));
	EXPECT_EQ(1, listed(DEV, "pd", "pdn", pdn, line));

	ASSERT_EQ(ARRAY_SIZE(h), find_holds(DEV, mrn, pids, ARRAY_SIZE(pids)));
	for (size_t i = 0; i < ARRAY_SIZE(h); i++) {
		size_t found = 0;

		for (size_t j = 0; j < ARRAY_SIZE(h); j++)
			found += pids[j] == h[i].proc.pid;
		EXPECT_EQ(1, found);
		EXPECT_LT(self->start.pins, usage_pins());
		ASSERT_EQ(0, proc_kill(&h[i].proc));
	}
	EXPECT_TRUE(usage_is(DEV, &self->start));
}

SHARE_MAIN
