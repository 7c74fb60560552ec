#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# The demo, with 1,000 kills at moments that RDMA_SHARE_SEED chooses.
# shellcheck source=tools/rdma/tests/tap.bash
. "$(dirname "$0")/tap.bash"

bin=/mnt/build/rdma/tests
kills=$((1000 * ${RDMA_SHARE_SCALE:-1}))

# The counts are worth seeing even if it passes.
survives()
{
	local output status=0

	output=$($bin/rdma-share-handover-demo $bin/successor "$1" $kills 2>&1) || status=$?
	sed -n 's/^[# ]*/# /; /[0-9]$\|cannot\|not true\|is of\|failed/p' <<<"$output" >&3
	return $status
}

for dev in rxe0 siw0; do
	check "$dev: a client sees nothing of $kills successors" survives "$dev" 3>&1
done
finish
