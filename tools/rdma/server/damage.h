/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Whether a pool's keys still reach the pages that a new client would map. */
#ifndef SERVER_DAMAGE_H
#define SERVER_DAMAGE_H

#include "source.h"

/* Have the kernel compare the MR's pages with the file's. Returns an errno: ESTALE if others. */
int pool_compare_pages(const struct pool_source *source, const struct pool_adapter *adapter);
/* Whether the file was served by a path, and has been removed from there or replaced */
bool pool_file_has_gone(const struct pool_source *source);
/*
 * Unless the answer must be @exact, this takes a hundredth of the server's time at most.
 * False proves nothing while the source is unchecked.
 */
bool pool_finds_damage(struct pool_source *source, bool exact);

/*
 * New MRs have the file's pages, and need no comparing. Call the first before
 * registering @length bytes, and give its result to the second if every MR is new.
 */
int64_t pool_before_registering(struct pool_source *source, uint64_t length);
void pool_all_registered(struct pool_source *source, int64_t stamp);

#endif /* SERVER_DAMAGE_H */
