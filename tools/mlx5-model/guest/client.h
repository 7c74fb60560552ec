/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The model's counters and settings, for a program in the guest. */
#ifndef MODEL_CLIENT_H
#define MODEL_CLIENT_H

#include <stdbool.h>
#include <stddef.h>

#include "../control.h"

/*
 * Whether the RDMA device of that name is the model, or with NULL, whether there
 * is one. This takes root. If so, the calls below work, in children too.
 */
bool model_open(const char *device);

uint64_t model_read(size_t offset);
void model_write(size_t offset, uint64_t value);

#define MODEL_GET(field) model_read(offsetof(struct control, field))
#define MODEL_SET(field, value) model_write(offsetof(struct control, field), value)

#endif /* MODEL_CLIENT_H */
