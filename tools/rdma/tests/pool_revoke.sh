#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# rdma-share revoke, and what serve and holders do for it.
# shellcheck disable=SC2317 # cases are called by name

# shellcheck source=tools/rdma/tests/pool.bash
. "${0%/*}/pool.bash"

# revokes COUNT OFFER OPTION...: what it warns of goes to $tmp/notes.
revokes()
{
	matches "^revoked $1 clients? of $2$" "$(rdma-share revoke "${@:2}" 2>"$tmp/notes")"
}

# state_of OFFER PID
state_of()
{
	json ".holders[] | select(.pid == $2) | [.offset, .size, .revoked]" rdma-share holders "$1"
}

one_user_of_one_offer()
{
	local alice bob other

	serve whole -d "$dev" -s 1M &&
		serve part --from whole --slice 4k:8k --mode 666 &&
		serve rest --from whole --slice 64k:4k --mode 666 &&
		hold part "${as_alice[@]}" && alice=$pid &&
		hold rest "${as_bob[@]}" && other=$pid &&
		hold part env WHEN_REVOKED="$tmp/told" "${as_bob[@]}" && bob=$pid &&
		revokes 1 part --user 4102 && matches "still served" "$(<"$tmp/notes")" &&
		eventually test -e "$tmp/told" &&
		same "[4096,8192,true]" "$(state_of part "$bob")" &&
		same "[4096,8192,false]" "$(state_of part "$alice")" &&
		same "[65536,4096,false]" "$(state_of whole "$other")" &&
		matches "$bob 4102 +rw +1 +0 +1 +4KiB +8KiB +yes" "$(rdma-share holders part)" &&
		revokes 0 part -u 4102 && hold part "${as_bob[@]}" && revokes 2 part
}

a_tenant_that_keeps_a_new_pool_from_starting()
{
	local servers tenant

	echo 2 >/proc/sys/vm/nr_hugepages
	serve whole -d "$dev" -s 4M --hugepages && servers=("$pid") &&
		serve part --from whole --slice 0:4k --mode 666 && servers+=("$pid") &&
		hold part "${as_bob[@]}" && tenant=$pid && stop TERM "${servers[@]}" &&
		matches "not enough free huge pages.*held by process $tenant, $child: .*revoke" \
			"$(timeout 60 rdma-share serve whole -d "$dev" -s 4M --hugepages --reclaim never 2>&1)" &&
		same "[0,4096,false]" "$(state_of part "$tenant")" &&
		revokes 1 part && same "" "$(<"$tmp/notes")" && pinned 0 &&
		same "[0,4096,true]" "$(state_of part "$tenant")" &&
		same "[]" "$(json . rdma-share list)" &&
		serve whole -d "$dev" -s 4M --hugepages
}

the_pools_user_needs_neither_server_nor_sight_of_the_tenant()
{
	local server

	start "${as_alice[@]}" rdma-share serve part -d "$dev" -s 1M --slice 0:4k --mode 666 &&
		server=$pid && hold part "${as_bob[@]}" &&
		fails_with "registered by user 4101" "${as_bob[@]}" rdma-share revoke part &&
		stop KILL "$server" && rm -r "$RDMA_SHARE_DIR" &&
		same "revoked 1 client of part" "$("${as_alice[@]}" rdma-share revoke part)" && pinned 0
}

a_pool_of_the_same_name_elsewhere_is_no_shelter()
{
	local server

	serve part -d "$dev" -s 1M --slice 0:4k --mode 666 && server=$pid &&
		RDMA_SHARE_DIR=$tmp/own start "${as_bob[@]}" rdma-share serve part -d "$dev" -s 4k &&
		hold part "${as_bob[@]}" && stop TERM "$server" && revokes 1 part && pinned 1
}

mappings_are_reported_or_withheld()
{
	serve whole -d "$dev" -s 1M &&
		serve mapped --from whole --read-only --mode 666 && hold mapped "${as_bob[@]}" &&
		grep -q rdma-share:whole "/proc/$pid/maps" &&
		revokes 1 mapped && matches "1 of them got a mapping.*--no-mapping" "$(<"$tmp/notes")" &&
		serve bare --from whole --read-only --no-mapping --mode 666 && hold bare "${as_bob[@]}" &&
		! grep rdma-share:whole "/proc/$pid/maps" &&
		revokes 1 bare && ! grep mapping "$tmp/notes"
}

a_slice_of_a_readable_file_is_warned_of()
{
	truncate -s 1M "$tmp/file" && chmod 644 "$tmp/file" &&
		serve a -d "$dev" --file "$tmp/file" --slice 0:4k 2>"$tmp/notes" &&
		matches "warning: .*mode 644" "$(<"$tmp/notes")" && chmod 600 "$tmp/file" &&
		serve b -d "$dev" --file "$tmp/file" --slice 0:4k 2>"$tmp/notes" &&
		same "" "$(<"$tmp/notes")"
}

what_cannot_be_revoked_is_refused()
{
	serve whole -d "$dev" -s 1M &&
		refused "'whole' is offered in full" rdma-share revoke whole &&
		refused "no offer is named 'typo'" rdma-share revoke typo &&
		refused "'nobody-at-all' is not a user" rdma-share revoke whole --user nobody-at-all &&
		refused "name of one offer" rdma-share revoke &&
		refused "make it read-only, or a slice.*--no-mapping" rdma-share serve a --from whole --no-mapping
}

scenario one_user_of_one_offer
scenario a_tenant_that_keeps_a_new_pool_from_starting
echo 0 >/proc/sys/vm/nr_hugepages
scenario the_pools_user_needs_neither_server_nor_sight_of_the_tenant
scenario a_pool_of_the_same_name_elsewhere_is_no_shelter
scenario mappings_are_reported_or_withheld
scenario a_slice_of_a_readable_file_is_warned_of
scenario what_cannot_be_revoked_is_refused
finish
