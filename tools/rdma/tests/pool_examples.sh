#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# The examples, which were built with pkg-config against an installed copy.
# shellcheck disable=SC2317 # cases are called by name

# shellcheck source=tools/rdma/tests/pool.bash
. "${0%/*}/pool.bash"
export LD_LIBRARY_PATH=$build/tests/installed/lib

workers_share_the_servers_registration()
{
	local pins first

	example_server demo "$dev" &
	started+=($!)
	eventually test -S "$RDMA_SHARE_DIR/demo" && count_pins &&
		first=$(example_worker demo) &&
		matches "^4194304 bytes, rkey 0x[0-9a-f]+, shared.at IOVA 0: hello from the server$" "$first" &&
		same "$first" "$(example_worker demo)" && pinned "$pins"
}

scenario workers_share_the_servers_registration
check "a worker names the cause" refused "no pool named 'demo'" example_worker demo
finish
