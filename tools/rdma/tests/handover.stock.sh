#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Without the series the hand-over calls say so, and the acceptor works all the same.
# shellcheck source=tools/rdma/tests/tap.bash
. "$(dirname "$0")/tap.bash"

bin=/mnt/build/rdma/tests

for dev in rxe0 siw0; do
	relay "$dev" $bin/handover_calls "$dev"
	check "$dev: a connection outlives its acceptor" \
		$bin/rdma-share-handover-demo $bin/acceptor "$dev" 0
done
finish
