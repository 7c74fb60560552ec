/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMD_JSON_H
#define CMD_JSON_H

#include <json-c/json.h>
#include <rdma-share/admin.h>

/* As rdma-share(1) describes them */
struct json_object *entry_json(const struct rdma_share_entry *entry);
struct json_object *status_json(const struct rdma_share_status *status);

void print_json(struct json_object *value);

static inline json_object *member(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

/* NULL after the last, or if @array is */
static inline json_object *element(json_object *array, size_t index)
{
	return array ? json_object_array_get_idx(array, index) : NULL;
}

#endif /* CMD_JSON_H */
