/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the kernel says of the pins that it shares between registrations. */
#ifndef POOL_PINS_H
#define POOL_PINS_H

#include <stdbool.h>
#include <stdint.h>

#define CORE_PARAMETERS	"/sys/module/ib_core/parameters/"

/* Each is false if the kernel has no shared pins. */

/* The smallest registration that shares its pins, or 0 if none does */
bool pool_pins_minimum(uint64_t *bytes);
/* Of the whole host. @pinned is never the larger. */
bool pool_pins_count(uint64_t *registered, uint64_t *pinned);

#endif /* POOL_PINS_H */
