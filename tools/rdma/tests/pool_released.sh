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

version_1_0s_pool_is_taken_from_its_workers()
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
version_1_0s_label_is_not_paired_with_another_registration()
{
	local server

	reset_device && start "${as_released[@]}" rdma-share serve a "${small[@]}" && server=$pid &&
		hold a "${as_released[@]}" && stop KILL "$pid" "$child" && mkfifo "$tmp/go" || return
	# shellcheck disable=SC2016
	start "${as_released[@]}" rdma-share run a -- sh -c 'echo up; read -r _ <"$0/go"; \
		exec rdma-share run b -- sh -c ": >\"\$0/both\"; exec sleep 600" "$0"' "$tmp" &&
		stop KILL "$server" && reset_device &&
		start "${as_released[@]}" rdma-share serve b "${small[@]}" &&
		echo >"$tmp/go" && eventually test -e "$tmp/both" &&
		serve a "${small[@]}" 2>"$tmp/log" && logged "not known to be of this pool's pages" &&
		sees $'\1' a
}

v11=(env "PATH=$released-1.1/bin:$released-1.1/tests:$PATH")

version_1_1s_pool_is_taken_whole()
{
	local server keys options=(a -d "rxe0,siw0" -s 64k --max-size 1M)

	start "${v11[@]}" rdma-share serve "${options[@]}" && server=$pid && store kept a &&
		hold a "${v11[@]}" && "${v11[@]}" rdma-share resize a 1M && hold a "${v11[@]}" &&
		keys=$(json .registrations rdma-share holders a) && stop KILL "$server" &&
		serve "${options[@]}" && matches "1MiB.*same keys" "$line" &&
		same "$keys" "$(json .registrations rdma-share holders a)" && sees mept a siw0 &&
		hold a "${v11[@]}" && rdma-share rekey a && sees nept a
}

version_1_1s_ledger_tells_of_other_users()
{
	local server alice=("${as_alice[@]}" rdma-share serve a "${small[@]}" --mode 666)

	start "${v11[@]}" "${alice[@]}" && server=$pid && hold a "${v11[@]}" "${as_bob[@]}" &&
		stop TERM "$server" && fails_with "other users' processes" "${alice[@]}"
}

version_1_1s_grants_are_revoked()
{
	local server slice=(a "${small[@]}" --slice 0:4k --mode 666)

	start "${v11[@]}" rdma-share serve "${slice[@]}" && server=$pid &&
		tenant a && evicts mounted "$tmp/there" rdma-share revoke a &&
		tenant a && stop TERM "$server" &&
		fails_with "earlier release" mounted "$tmp/there" rdma-share revoke a &&
		evicts rdma-share revoke a
}

version_1_1s_grants_are_revoked_after_an_upgrade()
{
	local servers relay=(part --from whole --slice 0:4k --mode 666)

	start "${v11[@]}" rdma-share serve whole "${small[@]}" && servers=("$pid") && keep whole &&
		start "${v11[@]}" rdma-share serve "${relay[@]}" && servers+=("$pid") && tenant part &&
		stop TERM "${servers[@]}" && serve whole "${small[@]}" && serve "${relay[@]}" &&
		evicts mounted "$tmp/there" rdma-share revoke part
}

start_there() { mkdir -p "$tmp/there" && start "${mount_at[@]}" "$tmp/there" "$@"; }

# Only the tenant keeps the old pool, so nothing tells the old path.
version_1_1s_grants_are_not_forgotten_by_a_successor_elsewhere()
{
	local server slice=(a "${small[@]}" --slice 0:4k --mode 666)

	start "${v11[@]}" rdma-share serve "${slice[@]}" && server=$pid && tenant a &&
		stop TERM "$server" && start_there rdma-share serve "${slice[@]}" --reclaim never &&
		fails_with "may be left from an earlier release" mounted "$tmp/there" rdma-share revoke a &&
		evicts rdma-share revoke a && mounted "$tmp/there" rdma-share revoke a
}

# Each of two pools has a tenant, so to find one says nothing of the other.
version_1_1s_grants_under_a_second_path_are_not_forgotten()
{
	local server output slice=("${v11[@]}" rdma-share serve a "${small[@]}" --slice 0:4k --mode 666)

	start "${slice[@]}" && server=$pid && hold a "${as_bob[@]}" && stop TERM "$server" &&
		start_there "${slice[@]}" --reclaim never && server=$pid && tenant a &&
		stop TERM "$server" && ! output=$(rdma-share revoke a 2>&1) &&
		matches "may be left from an earlier release.*revoked 1 client" "$output" &&
		[[ ! -e $tmp/told ]] && evicts mounted "$tmp/there" rdma-share revoke a
}

# The second server has the same memory, and so the same pool, but cannot see the first's tenant.
version_1_1s_label_tells_nothing_of_an_earlier_server()
{
	local server slice=("${v11[@]}" rdma-share serve a --device rxe0 --file "$tmp/file" --slice 0:4k --mode 666)

	truncate -s 64k "$tmp/file" && chmod 600 "$tmp/file" &&
		start "${slice[@]}" && server=$pid && tenant a && stop TERM "$server" &&
		start_there "${slice[@]}" &&
		fails_with "may be left from an earlier release" mounted "$tmp/there" rdma-share revoke a &&
		evicts rdma-share revoke a
}

# The tenant keeps a registration that no label names any more.
version_1_1s_label_tells_the_path_across_a_rekey()
{
	local name

	start "${v11[@]}" rdma-share serve whole "${small[@]}" || return
	for name in part other; do
		start "${v11[@]}" rdma-share serve "$name" --from whole --slice 0:4k --mode 666 || return
	done
	tenant part && "${v11[@]}" rdma-share rekey whole && rdma-share revoke other &&
		evicts rdma-share revoke part
}

version_1_1s_replaced_pool_is_not_forgotten_by_an_upgrade()
{
	local servers whole=(rdma-share serve whole "${small[@]}")
	local relay=(rdma-share serve part --from whole --slice 0:4k --mode 666)

	start "${v11[@]}" "${whole[@]}" && servers=("$pid") &&
		start "${v11[@]}" "${relay[@]}" && servers+=("$pid") && tenant part &&
		stop TERM "${servers[@]}" &&
		start_there "${v11[@]}" "${whole[@]}" --reclaim never && servers=("$pid") && keep whole &&
		stop TERM "${servers[@]}" && start_there "${whole[@]}" && start_there "${relay[@]}" &&
		fails_with "may be left from an earlier release" mounted "$tmp/there" rdma-share revoke part &&
		evicts rdma-share revoke part
}

version_1_1s_label_tells_the_old_path()
{
	local relay=(part --from whole --slice 0:4k --mode 666)

	start "${v11[@]}" rdma-share serve whole "${small[@]}" &&
		start "${v11[@]}" rdma-share serve "${relay[@]}" && tenant part &&
		stop TERM "${started[-3]}" && start_there rdma-share serve "${relay[@]}" &&
		evicts mounted "$tmp/there" rdma-share revoke part
}

scenario version_1_1s_grants_are_not_forgotten_by_a_successor_elsewhere
scenario version_1_1s_grants_under_a_second_path_are_not_forgotten
scenario version_1_1s_label_tells_nothing_of_an_earlier_server
scenario version_1_1s_label_tells_the_path_across_a_rekey
scenario version_1_1s_replaced_pool_is_not_forgotten_by_an_upgrade
scenario version_1_1s_label_tells_the_old_path
scenario version_1_1s_pool_is_taken_whole
scenario version_1_1s_ledger_tells_of_other_users
scenario version_1_1s_grants_are_revoked
scenario version_1_1s_grants_are_revoked_after_an_upgrade
scenario version_1_0s_pool_is_taken_from_its_workers
scenario version_1_0s_label_is_not_paired_with_another_registration
finish
