/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the model shows to the guest in a BAR of its own, which no adapter has. */
#ifndef MODEL_CONTROL_H
#define MODEL_CONTROL_H

#include <stdint.h>

#define CONTROL_BAR 2
#define CONTROL_VENDOR 0x15b3
/* The PCI subsystem vendor and id, which tell the model from an adapter */
#define CONTROL_SUBSYSTEM_VENDOR 0x1af4
#define CONTROL_SUBSYSTEM_ID 0x1100

/* Each of these is zero once the driver has been unloaded. */
#define CONTROL_LIVE(X) \
	X(uctxs, "DEVX user contexts") \
	X(uars, "doorbell pages") \
	X(eqs, "event queues") \
	X(pds, "protection domains") \
	X(mkeys, "memory keys, those in the driver's cache included") \
	X(umems, "DEVX page lists") \
	X(cqs, "completion queues") \
	X(qps, "queue pairs") \
	X(srqs, "shared receive queues") \
	X(xrcds, "XRC domains") \
	X(counters, "counter sets") \
	X(entries, "translation entries that mkeys reserve") \
	X(entries_in_use, "the same, without the mkeys that are free")

/* These only grow, until the guest writes to them. */
#define CONTROL_TOTALS(X) \
	X(commands, "firmware commands") \
	X(command_bytes, "bytes in those commands") \
	X(longest_command, "bytes in the longest") \
	X(refused_commands, "commands that failed") \
	X(umrs, "work requests that changed an mkey") \
	X(ordered_bytes, "bytes of DMA in PCI order") \
	X(relaxed_bytes, "bytes of DMA with relaxed ordering")

#define CONTROL_SETTINGS(X) \
	X(table_size, "the most translation entries there can be; 0: no limit") \
	X(fail_nth, "fail that command from now; counts down to 0") \
	X(umr_limit, "hold every further UMR once umrs is this; 0: no limit")

/*
 * Ways in which firmware is known to differ, or would if an assumption were
 * wrong. Each is 0 or 1. The driver reads the last four only when it is loaded.
 */
#define CONTROL_QUIRKS(X) \
	X(no_indirect_atomics, "refuse every indirect mkey with atomic rights") \
	X(relaxed_atomics, "accept one over an mkey with relaxed ordering") \
	X(unaligned_atomics, "accept one that is not aligned to the largest operand") \
	X(crossing_keys, "let a crossing mkey reach an mkey in another PD") \
	X(slow_mailbox, "take a millisecond for each 512 bytes of a command") \
	X(devx_in_any_pd, "let a DEVX command name an object with uid 0") \
	X(uid0_isolated, "refuse a command with uid 0 that names a DEVX CQ or UAR") \
	X(umr_required, "carry no traffic through an mkey with umr_en clear") \
	X(umr_always, "let a work request change an mkey with umr_en clear") \
	X(umr_any_qp, "let a user's work request change a direct mkey's rights") \
	X(indirect_any_right, "ignore the rights of an indirect mkey") \
	X(indirect_any_length, "let an indirect mkey reach as far as its parent") \
	X(whole_pages, "let a direct mkey reach to the end of its last page") \
	X(no_top_address, "refuse an mkey that ends at 2^64") \
	X(one_pd_per_page, "refuse mkeys of two PDs that start at one page") \
	X(always_scatter, "put short messages in the CQE, whatever the QP says") \
	X(short_klms, "refuse a KLM of 1 GiB or more") \
	X(parent_any_right, "ignore the rights of the mkey behind an indirect one") \
	X(relaxed_only, "refuse an mkey without relaxed ordering") \
	X(no_umr_atomics, "report that UMRs can neither set atomic rights nor load pages") \
	X(no_indirect_mkeys, "report that there are no indirect mkeys") \
	X(no_umr_pages, "report that work requests cannot load a page list")

#define CONTROL_FIELDS(X) \
	CONTROL_LIVE(X) CONTROL_TOTALS(X) CONTROL_SETTINGS(X) CONTROL_QUIRKS(X)

#define CONTROL_MEMBER(name, what) uint64_t name;

struct control {
	CONTROL_FIELDS(CONTROL_MEMBER)
};

#endif /* MODEL_CONTROL_H */
