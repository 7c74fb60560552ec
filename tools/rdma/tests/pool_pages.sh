#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Page sizes and NUMA nodes. The guest has two nodes.
# shellcheck disable=SC2317 # cases are called by name

# shellcheck source=tools/rdma/tests/pool.bash
. "${0%/*}/pool.bash"

pages_are()
{
	same "$1" "$(json '[.page_size, .huge]' rdma-share holders a)"
}

# huge_mapped PID: KiB of the pool that it has mapped by huge page-table entries
huge_mapped()
{
	awk '$1 == "ShmemPmdMapped:" { print $2 }' "/proc/$1/smaps_rollup"
}

# on_nodes PID: the pool's pages, as "N0=x N1=y"
on_nodes()
{
	grep -F rdma-share:a "/proc/$1/numa_maps" | grep -oE 'N[0-9]+=[0-9]+' |
		awk -F= '{ sum[$1] += $2 } END { print "N0=" sum["N0"] + 0, "N1=" sum["N1"] + 0 }'
}

# reserved NODE0 NODE1: each node has that many huge pages. The kernel keeps
# one that is still in use, or promised, until it is let go.
reserved()
{
	local knobs=(/sys/devices/system/node/node[01]/hugepages/hugepages-2048kB/nr_hugepages)

	echo "$1" >"${knobs[0]}" && echo "$2" >"${knobs[1]}" && same "$*" "$(paste -d ' ' "${knobs[@]}")"
}

a_new_pool_has_transparent_huge_pages()
{
	grep -F '[never]' /sys/kernel/mm/transparent_hugepage/shmem_enabled &&
		serve a -d rxe0 -s 9M --max-size 1G && pages_are "[2097152,$((8 << 20))]" &&
		hold a && same 2048 "$(huge_mapped "$pid")" &&
		rdma-share resize a 16M && pages_are "[4096,$((14 << 20))]"
}

small_pages_remain_if_there_are_no_others()
{
	local knob=/sys/kernel/mm/transparent_hugepage/shmem_enabled status

	echo deny >$knob
	serve a -d rxe0 -s 8M && pages_are "[4096,0]" && store works a
	status=$?
	echo never >$knob
	return $status
}

a_page_size_can_be_asked_for()
{
	local status server

	serve a -d rxe0 -s 8M --page-size 4k && pages_are "[4096,0]" && stop_all &&
		refused "no such huge pages.*--page-size" rdma-share serve a -d rxe0 -s 1M --page-size 8M &&
		refused "needs 1 of 2048 KiB" rdma-share serve a -d rxe0 -s 1M --page-size 2Mi || return
	eventually reserved 3 0 && serve a -d rxe0 -s 1M --page-size 2Mi --max-size 1G && server=$pid &&
		pages_are "[2097152,2097152]" && store kept a &&
		fails_with "not enough free huge pages" rdma-share resize a 8M &&
		rdma-share resize a 5M && pages_are "[2097152,$((6 << 20))]" && sees kept a && keep a &&
		stop KILL "$server" && fails_with "another kind of memory" rdma-share serve a -d rxe0 -s 1M
	status=$?
	stop_all
	eventually reserved 0 0 && return $status
}

a_pool_stays_on_its_node_as_it_grows()
{
	serve a -d rxe0 -s 9M --max-size 1G --numa-node 1 && rdma-share resize a 16M &&
		same "N0=0 N1=4096" "$(on_nodes "$pid")" && same "[1]" "$(json .nodes rdma-share holders a)"
}

nodes_are_interleaved()
{
	serve a -d rxe0 -s 16M --numa-node 0,1 && pages_are "[2097152,$((16 << 20))]" &&
		same "N0=2048 N1=2048" "$(on_nodes "$pid")" && stop_all &&
		serve a -d rxe0 -s 16M --numa-node all --page-size 4k &&
		same "N0=2048 N1=2048" "$(on_nodes "$pid")" &&
		same "[0,1]" "$(json .nodes rdma-share holders a)"
}

a_file_that_is_made_gets_the_same_pages()
{
	local again=(rdma-share serve a -d rxe0 -f "$tmp/rdma-share:a" -s 8M --max-size 1G --numa-node 1)
	local server

	start_pod "${again[@]}" && server=$pid && rdma-share resize a 16M && keep a &&
		pages_are "[2097152,$((16 << 20))]" && stop KILL "$server" &&
		start_pod "${again[@]}" && pages_are "[2097152,$((16 << 20))]" &&
		same "N0=0 N1=4096" "$(on_nodes "$pid")" && stop KILL "$pid" &&
		start_pod "${again[@]/%1/0}" 2>"$tmp/log" && logged "pinned pages cannot move"
}

a_file_is_made_on_hugetlbfs()
{
	local file=/dev/hugepages/pool-test-$$ status
	local again=(rdma-share serve a -d rxe0 -f "$file" -s 3M --max-size 1G --numa-node 1)

	eventually reserved 0 1 && refused "not enough free huge pages" "${again[@]}" && [[ ! -e $file ]] &&
		reserved 0 3 && start_pod "${again[@]}" && matches 4MiB "$line" && store kept a &&
		rdma-share resize a 5M && stop KILL "$pid" && start_pod "${again[@]}" && sees kept a &&
		pages_are "[2097152,$((6 << 20))]"
	status=$?
	stop_all
	rm -f "$file"
	eventually reserved 0 0 && return $status
}

a_node_that_is_too_small_is_named()
{
	local status

	refused "NUMA node 1 has [0-9]+ MiB to spare" rdma-share serve a -d rxe0 -s 1100M --numa-node 1 &&
		eventually reserved 1 0 &&
		refused "huge pages on that NUMA node" rdma-share serve a -d rxe0 -s 2M --hugepages --numa-node 1
	status=$?
	eventually reserved 0 0 && return $status
}

for case in a_new_pool_has_transparent_huge_pages small_pages_remain_if_there_are_no_others \
	a_page_size_can_be_asked_for a_pool_stays_on_its_node_as_it_grows nodes_are_interleaved \
	a_file_that_is_made_gets_the_same_pages a_file_is_made_on_hugetlbfs \
	a_node_that_is_too_small_is_named; do
	scenario $case
done
finish
