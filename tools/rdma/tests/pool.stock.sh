#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Named pools on a kernel without the series.
# shellcheck disable=SC2317 # cases are called by name

# shellcheck source=tools/rdma/tests/pool.bash
. "${0%/*}/pool.bash"
export LD_LIBRARY_PATH=$build/tests/installed/lib

the_same_examples_fall_back_and_say_so()
{
	example_server demo siw0 &
	started+=($!)
	eventually test -S "$RDMA_SHARE_DIR/demo" &&
		matches "^4194304 bytes, .*, registered privately.*hello from the server$" \
			"$(example_worker demo)"
}

the_fallback_is_only_on_request()
{
	serve a -d rxe0 -s 1M --fallback && matches "not shared" "$line" &&
		same '[["a","not-shared",1048576]]' "$(json 'map([.name, .state, .size])' rdma-share list)" &&
		refused "no shared registration.*ask for the fallback" pool_holder a &&
		refused "memlock limit is 64 KiB" prlimit --memlock=65536 \
			setpriv --bounding-set -ipc_lock example_worker a
}

status_says_why_and_counts_nothing()
{
	serve a -d rxe0 -s 1M --fallback && rdma-share status --wait 60 >"$tmp/out" &&
		matches "rxe0 +none.*rxe0: no shared pins: this kernel cannot.*rxe0: no shared regions: .*stock RDMA modules.* -\s+-\s+-.*a +not-shared +rxe0 +none +1MiB +-$" \
			"$(<"$tmp/out")" &&
		! rdma-share status --prometheus | grep '^rdma_share_[a-z]*_bytes '
}

a_file_outlives_its_pod_with_the_fallback()
{
	local again=(rdma-share serve a -d rxe0 -f "$tmp/file" -s 1M --fallback)

	start_pod "${again[@]}" && printf kept 1<>"$tmp/file" && stop KILL "$pid" &&
		start_pod "${again[@]}" && matches "privately.*kept$" "$(example_worker a)"
}

check "an unpatched kernel" refused "this kernel cannot share.*stock RDMA modules.*CONFIG_INFINIBAND_USER_SHARE" \
	rdma-share serve a -d rxe0 -s 1M
scenario the_same_examples_fall_back_and_say_so
scenario the_fallback_is_only_on_request
scenario status_says_why_and_counts_nothing
scenario a_file_outlives_its_pod_with_the_fallback
finish
