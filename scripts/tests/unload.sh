#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# After all other tests: every module unloads, and nothing is left behind.
# shellcheck source=../../tools/rdma/tests/tap.bash
. "$(dirname "$0")/../../tools/rdma/tests/tap.bash"

unload()
{
	# Under lockdep, each rxe device keeps its driver loaded.
	[[ $dev != rxe0 ]] || rdma link delete rxe0 || return
	eventually rmmod rdma_rxe || return
	# The list has each module before those that it uses.
	grep -oE '^(ib_|iw_|rdma_|siw|mlx5)\w*' /proc/modules | xargs rmmod
}

# An object must be unreferenced in two scans, and five seconds old.
leaks()
{
	sleep 5
	echo scan >/sys/kernel/debug/kmemleak &&
	echo scan >/sys/kernel/debug/kmemleak &&
	cat /sys/kernel/debug/kmemleak || echo "kmemleak is off"
}

check "the modules unload" unload
check "no page is still pinned" same 0 "$(/mnt/build/rdma/tests/pins)"
if [[ $KERNEL == debug ]]; then
	check "kmemleak finds nothing" same "" "$(leaks)"
	check "lockdep is still on" grep -q 'debug_locks: *1' /proc/lockdep_stats
fi
finish
