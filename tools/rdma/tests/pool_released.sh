#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# With the programs of the first release, and what they leave behind.
# shellcheck disable=SC2317 # cases are called by name

# shellcheck source=tools/rdma/tests/pool.bash
. "${0%/*}/pool.bash"

small=(--device rxe0 --size 64k)
released=$build/../released
as_released=(env "PATH=$released/bin:$released/tests:$PATH")
with_our_library=(env "PATH=$released/tests:$PATH" "LD_LIBRARY_PATH=$build/lib")

its_clients_join_our_server()
{
	serve a -d rxe0,siw0 -s 4M --max-size 1G && serve b --from a --slice 0:4k --mode 666 &&
		hold a "${as_released[@]}" && grep -qF /released/lib/ "/proc/$pid/maps" &&
		hold a "${with_our_library[@]}" && ! grep -qF /released/lib/ "/proc/$pid/maps" &&
		rdma-share resize a 8M && hold a "${as_released[@]}" && same 3 "$visits" &&
		hold b "${as_released[@]}" "${as_bob[@]}" &&
		"${as_released[@]}" rdma-share run --strict a -- pool_register rxe0
}

its_clients_are_told_that_there_is_no_device()
{
	serve a "${small[@]}" && rdma link delete rxe0 &&
		fails_with "no RDMA device is named 'rxe0'" "${as_released[@]}" pool_holder a &&
		rdma link add rxe0 type rxe netdev rxe-net && hold a "${as_released[@]}"
}

our_clients_join_its_server()
{
	start "${as_released[@]}" rdma-share serve a "${small[@]}" && store kept a && sees kept a rxe0 &&
		fails_with "pool is on rxe0 but the context is on siw0" pool_visit a siw0 &&
		serve b --from a --remote-access read && sees kept b &&
		rdma-share run --strict a -- pool_register rxe0 &&
		fails_with "too old for that" rdma-share rekey a
}

its_json_fields_are_the_same()
{
	local filter

	serve a "${small[@]}" && serve b --from a && hold a && hold b &&
		"${as_released[@]}" rdma-share list --json >"$tmp/old" || return
	# shellcheck disable=SC2016
	filter='def only($o): with_entries(select(.key | in($o)));
		map(only($old[0][0]) | .holders |= map(only($old[0][0].holders[0])))'
	same "$(jq -cS . "$tmp/old")" "$(rdma-share list --json | jq -cS --slurpfile old "$tmp/old" "$filter")"
}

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
	start rdma-share run a -- sh -c 'echo up; read -r _ <"$0/go"; \
		exec rdma-share run b -- sh -c ": >\"\$0/both\"; exec sleep 600" "$0"' "$tmp" &&
		stop KILL "$server" && reset_device &&
		start "${as_released[@]}" rdma-share serve b "${small[@]}" && store "of b" b &&
		echo >"$tmp/go" && eventually test -e "$tmp/both" &&
		serve a "${small[@]}" 2>"$tmp/log" && logged "not known to be of this pool's pages" &&
		sees "of a" a
}

its_worker_is_known_to_live_when_hidden()
{
	local server alice=("${as_alice[@]}" rdma-share serve a "${small[@]}")

	# A program that its user cannot read is not dumpable.
	install -m 711 "$released/tests/pool_holder" "$tmp" && start "${alice[@]}" && server=$pid &&
		hold a "${as_alice[@]}" env "PATH=$tmp" "LD_LIBRARY_PATH=$released/lib" &&
		stop KILL "$server" && fails_with "still lives in a process" "${alice[@]}"
}

its_server_takes_our_pool_back()
{
	local server key

	serve a "${small[@]}" && server=$pid && hold a && key=$rkey && stop KILL "$server" &&
		start "${as_released[@]}" rdma-share serve a "${small[@]}" &&
		hold a && same "$key 2" "$rkey $visits"
}

for case in its_clients_join_our_server its_clients_are_told_that_there_is_no_device \
	our_clients_join_its_server its_json_fields_are_the_same its_pool_is_taken_from_its_workers \
	its_label_is_not_paired_with_another_registration its_worker_is_known_to_live_when_hidden \
	its_server_takes_our_pool_back; do
	scenario $case
done
finish
