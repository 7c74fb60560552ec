/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMD_METRICS_H
#define CMD_METRICS_H

#include <json-c/json.h>

/* Prometheus's text format is a view of status_json(). What is null there has no sample. */
void print_metrics(struct json_object *status);

#endif /* CMD_METRICS_H */
