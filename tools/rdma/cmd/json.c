// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <rdma-share/verbs.h>

#include "json.h"

/* The length of the character at @at, or 0. json-c's check lets surrogates and the like pass. */
static int utf8_length(const unsigned char *at)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	int length = *at < 0x80 ? 1 : *at < 0xc0 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
	uint32_t code = *at & (0xff >> length);

	for (int i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (at[i] & 0x3f);
	}
	return code < least[length] || code > 0x10ffff || code >> 11 == 0xd800 >> 11 ? 0 : length;
}

/* JSON must be UTF-8, and a process's name can be any bytes, or half a character. */
static json_object *new_text(const char *text)
{
	char *copy = strdupa(text);

	for (char *at = copy; *at;) {
		int length = utf8_length((unsigned char *)at);

		if (!length)
			*at = '?';
		at += length;
	}
	return json_object_new_string(copy);
}

static void put_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, text ? new_text(text) : NULL);
}

static void put_number(json_object *object, const char *key, bool known, uint64_t value)
{
	json_object_object_add(object, key, known ? json_object_new_uint64(value) : NULL);
}

static void put_user(json_object *object, bool known, uid_t uid)
{
	struct passwd *user = known ? getpwuid(uid) : NULL;
	char number[16];

	snprintf(number, sizeof(number), "%u", uid);
	put_number(object, "uid", known, uid);
	put_text(object, "user", user ? user->pw_name : known ? number : NULL);
}

static void put_access(json_object *object, bool known, unsigned int access)
{
	put_text(object, "access", !known ? NULL : access & IBV_ACCESS_LOCAL_WRITE ? "rw" : "ro");
}

static void put_flag(json_object *object, const char *key, bool value)
{
	json_object_object_add(object, key, json_object_new_boolean(value));
}

static json_object *put_array(json_object *object, const char *key, bool known)
{
	json_object *array = known ? json_object_new_array() : NULL;

	json_object_object_add(object, key, array);
	return array;
}

static void put_words(json_object *object, const char *key, const char *const *words)
{
	json_object *array = put_array(object, key, words);

	for (; words && *words; words++)
		json_object_array_add(array, new_text(*words));
}

static json_object *holder_json(const struct rdma_share_holder *holder)
{
	json_object *object = json_object_new_object();

	put_number(object, "pid", true, holder->pid);
	put_text(object, "command", holder->command ?: "");
	put_user(object, holder->command, holder->uid);
	put_access(object, true, holder->access);
	put_number(object, "fds", true, holder->fds);
	put_number(object, "handles", true, holder->handles);
	put_number(object, "views", true, holder->views);
	put_number(object, "offset", true, holder->offset);
	put_number(object, "size", true, holder->length);
	put_flag(object, "revoked", holder->flags & RDMA_SHARE_LIST_REVOKED);
	put_flag(object, "outdated", holder->flags & RDMA_SHARE_LIST_OUTDATED);
	return object;
}

/* @reg may be NULL. */
static void put_registration(json_object *object, const struct rdma_share_registration *reg)
{
	static const struct rdma_share_registration none = { .flags = RDMA_SHARE_LIST_REVOKED };
	const struct rdma_share_registration *known = reg ?: &none;
	bool pinned = !(known->flags & RDMA_SHARE_LIST_REVOKED);
	bool keys = known->flags & RDMA_SHARE_LIST_HAS_KEYS;

	put_number(object, "mrn", reg, known->mrn);
	put_number(object, "pdn", pinned, known->pdn);
	put_number(object, "pinned", pinned, known->length);
	put_number(object, "lkey", keys, known->lkey);
	put_number(object, "rkey", keys, known->rkey);
	put_user(object, reg, known->uid);
}

static void put_registrations(json_object *object, const struct rdma_share_entry *entry)
{
	const struct rdma_share_registration *reg = entry->registrations;
	json_object *devices = put_array(object, "devices", entry->device);
	json_object *array = put_array(object, "registrations", reg);

	if (entry->device)
		json_object_array_add(devices, new_text(entry->device));
	for (; reg; reg = reg->next) {
		bool outdated = reg->flags & RDMA_SHARE_LIST_OUTDATED;
		json_object *one = json_object_new_object();

		put_text(one, "device", reg->device);
		put_registration(one, reg);
		put_flag(one, "outdated", outdated);
		json_object_array_add(array, one);
		if (!outdated && strcmp(reg->device, entry->device))
			json_object_array_add(devices, new_text(reg->device));
	}
}

json_object *entry_json(const struct rdma_share_entry *entry)
{
	bool known = entry->flags & RDMA_SHARE_LIST_HAS_RANGE;
	json_object *object = json_object_new_object(), *array;

	put_text(object, "name", entry->name);
	put_text(object, "directory", entry->directory);
	put_text(object, "state", entry->state);
	put_number(object, "pid", entry->server, entry->server);
	put_text(object, "device", entry->device);
	put_number(object, "offset", known, entry->offset);
	put_number(object, "size", known, entry->length);
	put_number(object, "max_size", entry->max_length, entry->max_length);
	put_access(object, known && (entry->access || !entry->name), entry->access);
	put_text(object, "file", entry->file);
	put_number(object, "page_size", entry->page_size, entry->page_size);
	put_number(object, "huge", entry->page_size, entry->huge_length);
	array = put_array(object, "nodes", entry->nr_numa_nodes);
	for (unsigned int i = 0; i < entry->nr_numa_nodes; i++)
		json_object_array_add(array, json_object_new_uint64(entry->numa_nodes[i]));
	put_registration(object, entry->registrations);
	put_registrations(object, entry);
	put_words(object, "missing", entry->missing);
	put_flag(object, "all_holders", entry->flags & RDMA_SHARE_LIST_ALL_HOLDERS);
	array = put_array(object, "holders", entry->registrations);
	for (const struct rdma_share_holder *holder = entry->holders; holder; holder = holder->next)
		json_object_array_add(array, holder_json(holder));
	return object;
}

static void add_why(json_object *array, const char *lack, const char *why)
{
	char text[1200];

	if (!why)
		return;
	snprintf(text, sizeof(text), "%s: %s", lack, why);
	json_object_array_add(array, new_text(text));
}

static json_object *device_json(const struct rdma_share_device *device)
{
	const struct {
		const char *word;
		bool has;
	} things[] = {
		{ "pins", !device->why_no_pins },
		{ "regions", device->caps & RDMA_SHARE_CAP_IMPORT },
		{ "views", device->caps & RDMA_SHARE_CAP_VIEW },
		{ "revocation", device->caps & RDMA_SHARE_CAP_REVOKE },
		{ "domains", device->caps & RDMA_SHARE_CAP_DOMAIN },
		{ "handover", device->caps & RDMA_SHARE_CAP_HANDOVER },
		{}
	};
	json_object *object = json_object_new_object(), *shares, *lacks, *why;
	bool known = !device->why_unknown;

	put_text(object, "name", device->name);
	shares = put_array(object, "shares", known);
	lacks = put_array(object, "lacks", known);
	for (int i = 0; known && things[i].word; i++)
		json_object_array_add(things[i].has ? shares : lacks, new_text(things[i].word));
	why = put_array(object, "why", true);
	add_why(why, "unknown", device->why_unknown);
	add_why(why, "no shared pins", known ? device->why_no_pins : NULL);
	add_why(why, "no shared regions", device->why_no_caps);
	return object;
}

static json_object *pool_json(const struct rdma_share_entry *entry)
{
	json_object *object = json_object_new_object();
	unsigned int holders = 0;

	for (const struct rdma_share_holder *holder = entry->holders; holder; holder = holder->next)
		holders += !(holder->flags & RDMA_SHARE_LIST_REVOKED);
	put_text(object, "name", entry->name);
	put_text(object, "directory", entry->directory);
	put_text(object, "state", entry->state);
	if (strcmp(entry->state, "no-permission"))
		put_flag(object, "up", !strcmp(entry->state, "serving") ||
			 !strcmp(entry->state, "not-shared"));
	else
		json_object_object_add(object, "up", NULL);
	put_words(object, "devices", entry->devices);
	put_words(object, "missing", entry->missing);
	put_number(object, "size", entry->devices, entry->length);
	put_number(object, "holders", entry->flags & RDMA_SHARE_LIST_ALL_HOLDERS, holders);
	return object;
}

json_object *status_json(const struct rdma_share_status *status)
{
	bool known = status->flags & RDMA_SHARE_STATUS_HAS_BYTES;
	json_object *object = json_object_new_object(), *array;

	array = put_array(object, "devices", true);
	for (const struct rdma_share_device *device = status->devices; device;
	     device = device->next)
		json_object_array_add(array, device_json(device));
	put_number(object, "registered", known, status->registered);
	put_number(object, "pinned", known, status->pinned);
	put_number(object, "saved", known, status->registered - status->pinned);
	array = put_array(object, "pools", true);
	for (const struct rdma_share_entry *entry = status->pools; entry; entry = entry->next)
		json_object_array_add(array, pool_json(entry));
	return object;
}

void print_json(json_object *value)
{
	puts(json_object_to_json_string_ext(value, JSON_C_TO_STRING_PRETTY |
					    JSON_C_TO_STRING_SPACED |
					    JSON_C_TO_STRING_NOSLASHESCAPE));
}
