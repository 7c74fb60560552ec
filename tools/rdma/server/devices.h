/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The devices that a pool is wanted on, as they come and go. */
#ifndef SERVER_DEVICES_H
#define SERVER_DEVICES_H

#include "source.h"

/* Make an adapter for each device that the user has named. */
int pool_devices_parse(struct pool_source *source);
/* Open those that are there, each with a PD. Any that fails is an error. */
int pool_devices_open(struct pool_source *source, bool reclaimed);
/* The same for a pool that was taken back, which is registered on those that do not fail */
int pool_devices_resume(struct pool_source *source);
/* And for one that is on offer. @tick is true once a second. */
void pool_devices_rescan(struct pool_source *source, bool tick);

#endif /* SERVER_DEVICES_H */
