#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The test runner fails whatever is not a complete, clean pass.
scripts=$(realpath "$(dirname "$0")/..")
# shellcheck source=../../tools/rdma/tests/tap.bash
. "$scripts/../tools/rdma/tests/tap.bash"

verdict() { printf '%s\n' "$@" | awk -v name=t -f "$scripts/judge.awk"; }

warning_fails_the_guest()
{
	local output

	! output=$(OUT='' CPUS=1 KERNEL=release "$scripts/guest" \
		bash -c 'echo "<4>WARNING: made up" >/dev/kmsg' 2>&1) &&
	matches 'the kernel reported a fault' "$output"
}

check "a pass" same "ok t: a" "$(verdict 1..1 'ok 1 a' '# exit status 0')"
check "a failure" same "FAIL t: a" "$(verdict 1..1 'not ok 1 a' '# exit status 1')"
check "a skip" matches FAIL "$(verdict 1..1 'ok 1 a # SKIP no' '# exit status 0')"
check "a missing result" matches 'FAIL.*1 results where 2' "$(verdict 1..2 'ok 1 a' '# exit status 0')"
check "no tests" matches FAIL "$(verdict 1..0 '# exit status 0')"
check "a bad exit status" matches 'FAIL.*status 2' "$(verdict 1..1 'ok 1 a' '# exit status 2')"
check "a timeout" matches 'FAIL.*timed out' "$(verdict 1..1 '# exit status 124')"
check "a guest that died" matches 'FAIL.*did not finish' "$(verdict 1..1 'ok 1 a')"
check "a kernel warning" warning_fails_the_guest
finish
