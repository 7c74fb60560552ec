#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# "rdma-share run --auto" takes no memory that the job did not ask for.
# shellcheck disable=SC2016,SC2317 # the inner shells expand them; cases are called by name
# shellcheck source=tools/rdma/tests/run.bash
. "$(dirname "$0")/run.bash"

# job CASE DIRECTORY SIZE [PREFIX...]: on a new sparse file.
job()
{
	local file=$2/sparse status=0

	truncate -s "$3" "$file" && "${@:4}" rdma-share run --auto -v -- shim "$1" "$file" "$dev" ||
		status=$?
	rm -f "$file"
	return $status
}

fits_in_its_memory_limit()
{
	local cgroup=/sys/fs/cgroup/shim-sparse status=0

	mkdir $cgroup && echo 128M >$cgroup/memory.max &&
		job allocates_only_its_part "$tmp" 256M \
			sh -c 'echo 0 >"$0/cgroup.procs" && exec "$@"' $cgroup || status=$?
	eventually rmdir $cgroup && return $status
}

fits_in_a_small_tmpfs()
{
	local status=0

	mkdir "$tmp/small" && mount -t tmpfs -o size=64M small "$tmp/small" &&
		job allocates_only_its_part "$tmp/small" 256M || status=$?
	umount "$tmp/small" && return $status
}

leaves_the_other_huge_pages()
{
	local status=0

	echo 8 >/proc/sys/vm/nr_hugepages && job allocates_only_its_part /dev/hugepages 16M ||
		status=$?
	echo 0 >/proc/sys/vm/nr_hugepages && return $status
}

scenario fits_in_its_memory_limit
scenario fits_in_a_small_tmpfs
scenario leaves_the_other_huge_pages
check "each half of a window is on its rank's node" job each_half_is_on_its_ranks_node "$tmp" 8M
check "rounds of registering and punching pin only what they register" \
	job punched_rounds_pin_only_their_parts "$tmp" 128M
finish
