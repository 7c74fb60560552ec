// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <dirent.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <rdma-share/verbs.h>

#include "device.h"
#include "error.h"
#include "fd.h"
#include "ledger.h"

#define LEDGER_VERSION	2
#define LEDGER_SUFFIX	"ledger"
#define DOMAIN_SUFFIX	"pd"
/* A server locks this byte, so that its predecessor does not remove the file. */
#define IN_USE		0
/* In the pool's own file */
#define MAPPED		(INT64_MAX - 1)

static off_t mark_byte(uint64_t id, enum pool_mark mark)
{
	return IN_USE + 1 + id * POOL_NR_MARKS + mark;
}

static int lock(int fd, int command, short type, off_t start, off_t length)
{
	struct flock range = { .l_type = type, .l_start = start, .l_len = length };

	if (TEMP_FAILURE_RETRY(fcntl(fd, command, &range)))
		return -1;
	return command == F_OFD_GETLK && range.l_type != F_UNLCK;
}

/* Whether @file is a ledger's name. If so, @name is its pool's. */
static bool is_ledger(const char *file, char name[POOL_NAME_MAX + 1])
{
	const char *suffix = strrchr(file, '.');
	const char *user = suffix ? memrchr(file, '.', suffix - file) : NULL;

	if (*file != '.' || !user || user == file || strcmp(suffix + 1, LEDGER_SUFFIX))
		return false;
	snprintf(name, POOL_NAME_MAX + 1, "%.*s", (int)(user - file - 1), file + 1);
	return pool_name_valid(name);
}

/* False, leaving @data empty, if it has nothing from this boot. */
static bool read_data(int fd, struct pool_ledger_data *data)
{
	scoped_fd boot_fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	char boot[sizeof(data->boot)] = "";

	memset(data, 0, sizeof(*data));
	if (read(boot_fd, boot, sizeof(boot)) > 0 &&
	    pread(fd, data, sizeof(*data), 0) >= (ssize_t)offsetof(typeof(*data), seeds) &&
	    !memcmp(boot, data->boot, sizeof(boot)) && data->nr_records <= POOL_LEDGER_RECORDS) {
		if (data->version == 1) {
			data->nr_unplaced = data->nr_records;
			data->unplaced_generation = data->generation;
		}
		return true;
	}
	memset(data, 0, sizeof(*data));
	memcpy(data->boot, boot, sizeof(boot));
	return false;
}

bool pool_each_ledger(const char *path, const char *only,
		      void (*visit)(const struct pool_ledger_file *file, void *arg), void *arg)
{
	struct pool_ledger_file file = { .dir = path };
	DIR *dir = opendir(path);
	struct dirent *entry;
	bool all = true;
	struct stat st;

	if (!dir)
		return errno == ENOENT;
	while ((entry = readdir(dir))) {
		if (!is_ledger(entry->d_name, file.name) || (only && strcmp(only, file.name)))
			continue;
		file.fd = openat(dirfd(dir), entry->d_name,
				 O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
		all &= file.fd >= 0 || errno == ENOENT;
		if (!fstat(file.fd, &st) && S_ISREG(st.st_mode) &&
		    read_data(file.fd, &file.data)) {
			file.user = st.st_uid;
			visit(&file, arg);
		}
		pool_close(&file.fd);
	}
	closedir(dir);
	return all;
}

unsigned int pool_ledger_marks(int fd, uint64_t id)
{
	unsigned int marks = 0;

	for (int i = 0; i < POOL_NR_MARKS; i++)
		marks |= (lock(fd, F_OFD_GETLK, F_WRLCK, mark_byte(id, i), 1) > 0) << i;
	return marks;
}

bool pool_record_device(const struct pool_record *record, char device[POOL_DEVICE_MAX])
{
	return pool_device_serial(record->uverbs) == record->serial &&
	       pool_device_name_at(record->uverbs, device);
}

static bool label_names(const struct pool_label *label, const struct pool_record *record)
{
	char device[POOL_DEVICE_MAX];

	if (label->more.id != record->pool || !pool_record_device(record, device))
		return false;
	for (unsigned int i = 0; i < label->nr_devices; i++)
		if (label->devices[i].shared && label->devices[i].mrn == record->mrn &&
		    !strcmp(label->devices[i].name, device))
			return true;
	return false;
}

bool pool_label_places(const struct pool_label *label, const struct pool_ledger_data *data,
		       const struct pool_record *record)
{
	for (const struct pool_record *r = data->records; r < data->records + data->nr_records; r++)
		if (r->serial == record->serial && r->pdn == record->pdn && label_names(label, r))
			return true;
	return false;
}

/*
 * Revoking a tag that nobody has does nothing. Ids are not used again, so even a
 * refusal says that the MR is there: its user may be in another PID namespace.
 */
bool pool_record_lives(const struct pool_record *record, char device[POOL_DEVICE_MAX])
{
	struct ibv_device **list;
	bool lives = true;
	uint64_t tag;

	if (!pool_record_device(record, device))
		return false;
	list = getrandom(&tag, sizeof(tag), 0) == sizeof(tag) ? ibv_get_device_list(NULL) : NULL;
	for (int i = 0; list && list[i]; i++) {
		struct ibv_context *context = pool_device_uverbs(list[i]) == record->uverbs ?
					      ibv_open_device(list[i]) : NULL;

		if (!context)
			continue;
		lives = rdma_share_revoke_id(context, record->mrn, tag, UINT64_MAX) >= 0 ||
			errno == EPERM;
		ibv_close_device(context);
	}
	if (list)
		ibv_free_device_list(list);
	return lives;
}

void pool_mark_mapped(int file)
{
	lock(file, F_OFD_SETLK, F_RDLCK, MAPPED, 1);
}

static bool is_mapped(const struct pool_ledger_data *data)
{
	FILE *locks = fopen("/proc/locks", "re");
	char line[256], wanted[80];
	bool found = false;

	if (!locks)
		return false;
	snprintf(wanted, sizeof(wanted), " %02x:%02x:%ju %jd ", major(data->file_dev),
		 minor(data->file_dev), (uintmax_t)data->file_ino, (intmax_t)MAPPED);
	while (!found && fgets(line, sizeof(line), locks))
		found = strstr(line, wanted);
	fclose(locks);
	return found;
}

/* Clients that lost their keys to a reset were not revoked, and wait with their mappings. */
static bool outlives_device(const struct pool_ledger_data *data, const struct pool_record *record)
{
	return record->pool == data->id && pool_device_serial(record->uverbs) != record->serial &&
	       is_mapped(data);
}

static void prune(struct pool_ledger_data *data)
{
	char device[POOL_DEVICE_MAX];
	const struct pool_record *placed = data->records + data->nr_unplaced;
	unsigned int kept = 0;

	for (const struct pool_record *r = data->records; r < data->records + data->nr_records; r++)
		if (pool_record_lives(r, device) || outlives_device(data, r))
			data->records[kept++] = *r;
		else if (r < placed)
			data->nr_unplaced--;
	data->nr_records = kept;
}

void pool_ledger_init(struct pool_ledger *ledger)
{
	ledger->dir_fd = -1;
	ledger->fd = -1;
	memset(ledger->marks, -1, sizeof(ledger->marks));
}

bool pool_ledger_removed(const struct pool_ledger *ledger)
{
	struct stat st;

	return fstat(ledger->fd, &st) || !st.st_nlink;
}

static struct pool_file_name own_name(const char *name, const char *kind)
{
	char suffix[24];

	snprintf(suffix, sizeof(suffix), "%u.%s", geteuid(), kind);
	return pool_file_name(name, suffix);
}

static int cannot_make(const struct pool_file_name *name)
{
	return pool_fail(errno, "cannot make %s beside the pool's socket: %m", name->text);
}

/* Replaces *@fd. Others may be able to make files in the directory. */
static int open_own(const struct pool_ledger *ledger, const struct pool_file_name *name, int *fd)
{
	scoped_fd opened = openat(ledger->dir_fd, name->text,
				  O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	struct stat st;

	if (opened < 0 || fstat(opened, &st))
		return cannot_make(name);
	errno = EEXIST;
	if (!S_ISREG(st.st_mode) || st.st_uid != geteuid() || st.st_nlink > 1)
		return cannot_make(name);
	pool_move_fd(fd, &opened);
	return 0;
}

int pool_ledger_open(struct pool_ledger *ledger, int dir_fd, const char *name)
{
	ledger->name = own_name(name, LEDGER_SUFFIX);
	ledger->domain = own_name(name, DOMAIN_SUFFIX);
	ledger->dir_fd = pool_dup(dir_fd);
	do {
		pool_close(&ledger->fd);
		if (open_own(ledger, &ledger->name, &ledger->fd))
			return -1;
		if (lock(ledger->fd, F_OFD_SETLKW, F_RDLCK, IN_USE, 1)) {
			pool_close(&ledger->fd);
			return cannot_make(&ledger->name);
		}
	} while (pool_ledger_removed(ledger));

	read_data(ledger->fd, &ledger->data);
	prune(&ledger->data);
	return 0;
}

int pool_ledger_open_domain(struct pool_ledger *ledger, bool same, int *fd)
{
	if (!same && unlinkat(ledger->dir_fd, ledger->domain.text, 0) && errno != ENOENT)
		return cannot_make(&ledger->domain);
	return open_own(ledger, &ledger->domain, fd);
}

void pool_ledger_add(struct pool_ledger *ledger, const struct pool_record *record)
{
	struct pool_ledger_data *data = &ledger->data;
	struct pool_record *at = data->records;

	while (at < data->records + data->nr_records &&
	       (at->serial != record->serial || at->mrn != record->mrn))
		at++;
	if (at == data->records + POOL_LEDGER_RECORDS) {
		prune(data);
		if (data->nr_records == POOL_LEDGER_RECORDS)
			memmove(data->records, data->records + 1, --data->nr_records * sizeof(*at));
		at = data->records + data->nr_records;
	}
	data->nr_records += at == data->records + data->nr_records;
	*at = *record;
}

int pool_ledger_write(struct pool_ledger *ledger)
{
	struct pool_ledger_data *data = &ledger->data;

	for (int i = 0; i < POOL_NR_MARKS; i++) {
		if (ledger->marks[i] < 0)
			ledger->marks[i] = pool_reopen(ledger->fd, O_RDONLY);
		if (ledger->marks[i] < 0 ||
		    lock(ledger->marks[i], F_OFD_SETLK, F_RDLCK, mark_byte(data->id, i), 1))
			return pool_fail(errno, "cannot lock %s: %m", ledger->name.text);
	}
	data->version = LEDGER_VERSION;
	errno = ENOSPC;
	if (pwrite(ledger->fd, data, sizeof(*data), 0) != sizeof(*data))
		return pool_fail(errno, "cannot write %s: %m", ledger->name.text);
	return 0;
}

void pool_ledger_drop_marks(struct pool_ledger *ledger)
{
	for (int i = 0; i < POOL_NR_MARKS; i++)
		pool_close(&ledger->marks[i]);
}

void pool_ledger_close(struct pool_ledger *ledger)
{
	int err = errno;

	pool_ledger_drop_marks(ledger);
	if (ledger->fd >= 0 && !lock(ledger->fd, F_OFD_SETLK, F_WRLCK, 0, 0)) {
		read_data(ledger->fd, &ledger->data);
		prune(&ledger->data);
		if (!ledger->data.nr_records && !pool_ledger_removed(ledger)) {
			unlinkat(ledger->dir_fd, ledger->domain.text, 0);
			unlinkat(ledger->dir_fd, ledger->name.text, 0);
		}
		/* A child that was forked meanwhile has this fd too. */
		lock(ledger->fd, F_OFD_SETLK, F_UNLCK, 0, 0);
	}
	pool_close(&ledger->fd);
	pool_close(&ledger->dir_fd);
	errno = err;
}
