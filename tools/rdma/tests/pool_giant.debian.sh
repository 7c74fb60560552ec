#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Pools in pages of 1 GiB. Only Debian's kernel can reserve those once it has booted.
# shellcheck disable=SC2317 # cases are called by name

# shellcheck source=tools/rdma/tests/pool.bash
. "${0%/*}/pool.bash"

pages=/sys/kernel/mm/hugepages/hugepages-1048576kB
giant=(rdma-share serve a -d rxe0 --size 1M --max-size 4G --page-size 1G)

free_pages_are() { same "$1" "$(<$pages/free_hugepages)"; }
reserve() { echo "$1" >$pages/nr_hugepages && eventually free_pages_are "$1"; }
is_one_page() { same "[$((1 << 30)),$((1 << 30))]" "$(json '[.size, .page_size]' rdma-share holders a)"; }

new_memory_is_one_page()
{
	refused "needs 1 of 1048576 KiB" "${giant[@]}" && reserve 1 &&
		start "${giant[@]}" && is_one_page && free_pages_are 0 && store kept a &&
		fails_with "needs 2 of 1048576 KiB" rdma-share resize a 1025M && sees kept a &&
		stop_all && eventually free_pages_are 1
}

a_file_of_one_page_outlives_its_pod()
{
	local again=("${giant[@]}" --file "$tmp/giant/pool") server status

	mkdir "$tmp/giant" && mount -t hugetlbfs -o pagesize=1G none "$tmp/giant" || return
	start_pod "${again[@]}" && server=$pid && is_one_page && store kept a && keep a &&
		stop KILL "$server" && start_pod "${again[@]}" && is_one_page && sees kept a
	status=$?
	stop_all
	umount "$tmp/giant" && reserve 0 && return $status
}

scenario new_memory_is_one_page
scenario a_file_of_one_page_outlives_its_pod
finish
