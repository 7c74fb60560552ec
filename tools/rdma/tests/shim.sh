#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# "rdma-share run" and its shim. The program's side is in shim.c.
# shellcheck disable=SC2016 # the inner shells expand them
# shellcheck source=tools/rdma/tests/run.bash
. "$(dirname "$0")/run.bash"

size=256K

run()
{
	rdma-share run --verbose "$@"
}

serve_file siw siw0 $size
siw_file=$file
relay siw0 run siw -- shim shared "$file" siw0

serve_file rxe "$dev" $size
relay "$dev" run --strict rxe -- shim shared "$file" "$dev"
relay "passed on" run rxe -- shim passed_on "$file" "$dev" siw0
relay strict run rxe --strict -- shim passed_on "$file" "$dev" siw0 strict

serve slice --from rxe --slice 32K:64K --read-only
relay slice run slice -- shim slice "$file" "$dev"

command_is_untouched()
{
	local output status=0

	output=$(LD_PRELOAD=libm.so.6 rdma-share run rxe \
		sh -c 'echo "$@" "${LD_PRELOAD%%:*}"; exit 7' sh --strict -- 'a  b') || status=$?
	same "7 --strict -- a  b libm.so.6" "$status $output"
}

exits_with()
{
	"${@:3}" 2>"$tmp/error"
	same "$1" $? && matches "^rdma-share: [^"$'\n'"]*$2[^"$'\n'"]*$" "$(<"$tmp/error")"
}

check "the command keeps its arguments, preloads and status" command_is_untouched
check "no such pool" exits_with 1 "no pool named 'none'" rdma-share run none -- true
check "no name" exits_with 2 "no pool name" rdma-share run -- true
check "no command" exits_with 2 "no command" rdma-share run rxe --
check "no such command" exits_with 127 "cannot run 'none'" rdma-share run rxe -- none
check "not a program" exits_with 126 "cannot run '/'" rdma-share run rxe -- /
check "a program started with no inherited fds" run rxe -- bash -c \
	'exec 100<&- 101<&- 102<&- 103<&-; exec shim whole_pool "$@"' bash "$file" "$dev"

outlives_the_server()
{
	local server

	serve memfd --device "$dev" --size $size && server=$pid &&
		start rdma-share run memfd -- sh -c 'echo started; exec sleep 600' &&
		run memfd -- sh -c 'kill -9 "$1" && exec shim whole_pool "$RDMA_SHARE_FILE" "$2"' \
			sh "$server" "$dev" &&
		stop KILL "$server"
}

hands_the_pool_back()
{
	serve memfd --device "$dev" --size $size && matches "taken back" "$line"
}

check "a pool with no path, after its server has died" outlives_the_server
check "a new server takes that pool back from a run" hands_the_pool_back

huge_pages()
{
	local file=/dev/hugepages/shim-test

	truncate -s 2M $file && serve huge --device "$dev" --file $file &&
		run huge -- shim whole_pool $file "$dev" && stop TERM "$pid"
}

echo 1 >/proc/sys/vm/nr_hugepages
check "a hugetlbfs pool" huge_pages
rm -f /dev/hugepages/shim-test
echo 0 >/proc/sys/vm/nr_hugepages

relay discard run rxe -- shim discard "$file" "$dev"
check "a hole punched by another program of the run" run siw -- sh -c \
	'fallocate -p -l 4096 "$1" && exec shim sees_the_new_page "$1" siw0' sh "$siw_file"
finish
