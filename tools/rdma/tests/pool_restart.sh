#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# A restarted server takes the same registration back.
# shellcheck disable=SC2317 # cases are called by name

# shellcheck source=tools/rdma/tests/pool.bash
. "${0%/*}/pool.bash"

small=(--device "$dev" --size 64k)

from_a_holder_again_and_again()
{
	local server first key pins

	serve a "${small[@]}" && server=$pid && hold a && first=("$pid" "$child") key=$rkey &&
		count_pins && stop KILL "$server" &&
		serve a "${small[@]}" && server=$pid && matches "taken back" "$line" &&
		stop KILL "${first[@]}" && hold a && same "$key 2" "$rkey $visits" &&
		stop TERM "$server" &&
		serve a --size 64k && hold a && same "$key 3" "$rkey $visits" && pinned "$pins"
}

without_root_or_a_memlock_allowance()
{
	local server key

	start "${as_alice[@]}" rdma-share serve a -d siw0 -s 1M && server=$pid &&
		hold a "${as_alice[@]}" && key=$rkey && stop KILL "$server" &&
		start prlimit --memlock=65536 "${as_alice[@]}" rdma-share serve a -d siw0 -s 1M &&
		hold a && same "$key 2" "$rkey $visits"
}

from_a_program_under_run()
{
	local server

	serve a "${small[@]}" && server=$pid &&
		start rdma-share run a -- sh -c 'echo up; exec sleep 600' &&
		stop KILL "$server" && serve a "${small[@]}" && matches "taken back" "$line"
}

not_from_another_directory_or_user()
{
	local server

	start "${as_alice[@]}" rdma-share serve a "${small[@]}" && server=$pid && hold a &&
		stop TERM "$server" &&
		RDMA_SHARE_DIR=$tmp/other start "${as_alice[@]}" rdma-share serve a "${small[@]}" &&
		matches registered "$line" &&
		serve a "${small[@]}" && matches registered "$line"
}

not_if_the_pool_would_differ()
{
	local server again=(rdma-share serve a -d "$dev" --file "$tmp/file")

	truncate -s 64k "$tmp/file" && start "${again[@]}" && server=$pid && hold a &&
		stop TERM "$server" && start "${again[@]}" && matches "taken back" "$line" &&
		stop TERM "$pid" &&
		refused "another device" "${again[@]}" -d siw0 &&
		refused "another kind of memory" rdma-share serve a "${small[@]}" &&
		truncate -s 0 "$tmp/file" && truncate -s 64k "$tmp/file" &&
		refused "has lost pages" "${again[@]}" &&
		cp "$tmp/file" "$tmp/new" && mv "$tmp/new" "$tmp/file" &&
		refused "its file has been replaced; stop the pool's holders" "${again[@]}" &&
		stop_all && start "${again[@]}" && matches registered "$line"
}

# ready: follow $log until a server is ready, and set $server and $stored.
ready()
{
	local line

	while read -r -t 60 -u "$events" line; do
		log+=$line
		[[ $line == *READY=1* ]] && read -r server stored _ <<<"$line" && return
	done
	return 1
}

manage()
{
	exec {events}< <(NOTIFY_SOCKET=$tmp/notify exec pool_manager rdma-share serve a "$@" 2>&1)
	manager=$! log=
	started+=("$manager")
}

from_the_fd_store_with_no_holder()
{
	local key

	manage "${small[@]}"
	ready && same 3 "$stored" && hold a && key=$rkey && stop KILL "$pid" "$child" &&
		kill -KILL "$server" && ready && kill -KILL "$server" && ready &&
		same 3 "$stored" && hold a && same "$key 2" "$rkey $visits" &&
		kill "$server" && ! ready && wait "$manager" && matches STOPPING=1 "$log"
}

not_from_the_fd_store_if_the_file_is_new()
{
	truncate -s 64k "$tmp/file" "$tmp/new"
	manage -d "$dev" --file "$tmp/file"
	ready && mv "$tmp/new" "$tmp/file" && kill -KILL "$server" && ! ready &&
		matches "file has been replaced" "$log" && ! wait "$manager"
}

replace_device()
{
	if [[ $dev == rxe0 ]]; then
		rdma link delete rxe0 && rdma link add rxe0 type rxe netdev rxe-net
	else
		modprobe -r mlx5_ib && modprobe mlx5_ib
	fi
}

the_fd_store_is_renewed_after_device_removal()
{
	manage "${small[@]}"
	ready && kill -STOP "$manager" || return

	# The server's context delays the removal, unless the driver can disassociate it.
	if [[ $dev != rxe0 ]] || grep -q rxe_disassociate_ucontext /proc/kallsyms; then
		replace_device && refused "device was removed" pool_holder a && kill -KILL "$server"
	else
		kill -KILL "$server" && replace_device
	fi || return
	kill -CONT "$manager" && ready && same 3 "$stored" && matches FDSTOREREMOVE "$log" && hold a
}

for case in from_a_holder_again_and_again without_root_or_a_memlock_allowance \
	from_a_program_under_run not_from_another_directory_or_user not_if_the_pool_would_differ \
	from_the_fd_store_with_no_holder not_from_the_fd_store_if_the_file_is_new \
	the_fd_store_is_renewed_after_device_removal; do
	scenario $case
done
finish
