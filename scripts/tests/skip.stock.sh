#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# On a kernel without the series, every kselftest of sharing skips and says why.
# shellcheck source=../../tools/rdma/tests/tap.bash
. "$(dirname "$0")/../../tools/rdma/tests/tap.bash"

skips()
{
	local results

	results=$("$1" | grep -E '^((not )?ok |1\.\.0)')
	[[ $results ]] && ! grep -vE '^(ok|1).*# SKIP .*[a-z]' <<<"$results"
}

for program in /mnt/build/selftests/share_*_test{,_32}; do
	check "${program##*/} has only skips" skips "$program"
done
finish
