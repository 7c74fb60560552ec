#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# "rdma-share run" with --auto and --one-pd, its summary, and its keeper.
# shellcheck disable=SC2016,SC2317 # the inner shells expand them; cases are called by name
# shellcheck source=tools/rdma/tests/run.bash
. "$(dirname "$0")/run.bash"

file=$tmp/data
head -c 256K /dev/urandom >"$file"
program=("$file" "$dev" siw0)

relay auto rdma-share run --auto -v -- shim auto "${program[@]}"
relay keeper rdma-share run --auto -v -- shim keeper "${program[@]}"
relay "--auto --one-pd" rdma-share run --auto --one-pd -v -- shim one_pd "${program[@]}"
check "siw0: memfd" rdma-share run --auto -v shim chunks_are_each_pinned_once "$file" siw0
check "--one-pd alone" rdma-share run --one-pd shim a_key_works_in_every_process "${program[@]}"
check "--one-pd beside a PD that the program shares" \
	rdma-share run --auto --one-pd -v shim program_can_export_its_own_mr "${program[@]}"
chmod 666 "$file"
check "a user namespace" "${as_alice[@]}" rdma-share run --auto --strict -- \
	unshare --map-root-user shim registers "$file" "$dev"
check "an inner run has the outer one's --auto" \
	rdma-share run --auto -- rdma-share run --one-pd -v -- shim unlinked_tmpfs_file "${program[@]}"

no_keeper()
{
	local one

	for one in $(pgrep -x rdma-share-keep); do
		gone "$one" || return
	done
}

one_pd_is_the_pools()
{
	serve pool --device "$dev" --file "$file" &&
		rdma-share run --one-pd -v pool -- shim views_take_few_entries "${program[@]}"
}

the_summary_comes_before_the_exit()
{
	local expected='rdma-share: in all: 786432 bytes in 3 registrations shared
rdma-share: in all: 524288 bytes in 2 registrations passed on: it is private memory'

	rdma-share run --auto --verbose -- sh -c \
		'shim shared_anonymous "$@"; shim private_memory_is_untouched "$@"; true' \
		sh "${program[@]}" 2>"$tmp/error"
	same "$expected" "$(<"$tmp/error")"
}

a_killed_command_has_a_summary()
{
	matches "in all: 0 bytes in 0 registrations shared" \
		"$(rdma-share run --auto -v -- sh -c 'kill -9 $$' 2>&1)"
}

strict_says_if_nothing_was_shared()
{
	matches "^rdma-share: nothing was shared" "$(rdma-share run --auto --strict -- true 2>&1)" &&
		same "" "$(rdma-share run --auto --strict -- rdma-share-engine "$dev" 2 1 2>&1 >/dev/null)"
}

the_command_has_no_child_to_wait_for()
{
	same -1 "$(timeout 60 unshare --pid --fork rdma-share run --auto -- perl -e 'print wait')"
}

a_daemon_keeps_the_run_but_not_its_output()
{
	mkfifo "$tmp/up" "$tmp/go" "$tmp/status" &&
		same "" "$(rdma-share run --auto -- sh -c '"$@" >/dev/null 2>&1 & read -r _ <"$0"' "$tmp/up" \
			"${closing_fds[@]}" sh -c 'echo >"$0/up"; read -r _ <"$0/go"
				rdma-share-engine "$1" 2 1 >"$0/status"' "$tmp" "$dev" 2>&1)" &&
		echo >"$tmp/go" && matches "^256 " "$(<"$tmp/status")"
}

nothing_outlives_a_run()
{
	eventually no_keeper && pinned 0 && ! grep rdma-share-run /proc/net/unix
}

check "the summary comes before the exit" the_summary_comes_before_the_exit
check "a killed command has a summary" a_killed_command_has_a_summary
check "--strict says if nothing was shared" strict_says_if_nothing_was_shared
check "the command has no child to wait for" the_command_has_no_child_to_wait_for
check "a daemon keeps the run, but not its output" a_daemon_keeps_the_run_but_not_its_output
check "nothing outlives a run" nothing_outlives_a_run
check "--one-pd is the pool's PD" one_pd_is_the_pools
finish
