/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMD_JSON_H
#define CMD_JSON_H

#include <json-c/json.h>
#include <rdma-share/admin.h>

/* As rdma-share(1) describes it */
struct json_object *entry_json(const struct rdma_share_entry *entry);

#endif /* CMD_JSON_H */
