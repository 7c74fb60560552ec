#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# The pools that earlier releases leave behind.
# shellcheck disable=SC2317 # cases are called by name

# shellcheck source=tools/rdma/tests/pool.bash
. "${0%/*}/pool.bash"

small=(--device rxe0 --size 64k)
released=$build/../released
as_released=(env "PATH=$released/bin:$released/tests:$PATH")

its_pool_is_taken_from_its_workers()
{
	local server key

	start "${as_released[@]}" rdma-share serve a "${small[@]}" && server=$pid &&
		hold a "${as_released[@]}" && key=$rkey && stop KILL "$server" &&
		fails_with "sealed at its size" rdma-share serve a -d rxe0 -s 1M &&
		serve a "${small[@]}" && server=$pid && matches "same keys" "$line" &&
		hold a && same "$key 2" "$rkey $visits" && rdma-share rekey a && stop KILL "$server" &&
		serve a -d rxe0,siw0 -s 64k && sees $'\2' a siw0 && state_is serving
}

# The holder has a's label and file, and the MR of b, which has the number that a's had.
its_label_is_not_paired_with_another_registration()
{
	local server

	reset_device && start "${as_released[@]}" rdma-share serve a "${small[@]}" && server=$pid &&
		store "of a" a && mkfifo "$tmp/go" || return
	# shellcheck disable=SC2016
	start "${as_released[@]}" rdma-share run a -- sh -c 'echo up; read -r _ <"$0/go"; \
		exec rdma-share run b -- sh -c ": >\"\$0/both\"; exec sleep 600" "$0"' "$tmp" &&
		stop KILL "$server" && reset_device &&
		start "${as_released[@]}" rdma-share serve b "${small[@]}" && store "of b" b &&
		echo >"$tmp/go" && eventually test -e "$tmp/both" &&
		serve a "${small[@]}" 2>"$tmp/log" && logged "not known to be of this pool's pages" &&
		sees "of a" a
}

scenario its_pool_is_taken_from_its_workers
scenario its_label_is_not_paired_with_another_registration
finish
