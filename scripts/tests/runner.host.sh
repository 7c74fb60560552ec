#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The test runner fails whatever is not a complete, clean pass or an expected skip.
scripts=$(realpath "$(dirname "$0")/..")
# shellcheck source=../../tools/rdma/tests/tap.bash
. "$scripts/../tools/rdma/tests/tap.bash"

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

judge() { awk -v base=1.0 -v lane=l -v program=t -f "$scripts/judge.awk" "$@"; }
verdict() { printf '%s\n' "$@" | judge /dev/null -; }
# skip_with LINE: the verdict on a skip, if that is the list of expected ones.
skip_with() { judge <(echo "$1") - <<<$'1..1\nok 1 f.rxe.a # SKIP no\n# exit status 0'; }
totals() { bash -c '. "$1/common.bash"; tally -' - "$scripts" < <(printf '%s\n' "$@"); }

warning_fails_the_guest()
{
	local output

	! output=$(OUT='' CPUS=1 KERNEL=release "$scripts/guest" \
		bash -c 'echo "<4>WARNING: made up" >/dev/kmsg' 2>&1) &&
	matches 'the kernel reported a fault' "$output"
}

# Tests count all of the guest's pins, so the host's files must add none.
host_files_pin_nothing()
{
	local counts

	# shellcheck disable=SC2016 # the guest expands it
	counts=$(OUT=$out CPUS=1 KERNEL=release "$scripts/guest" bash -ec '
		before=$(/mnt/build/rdma/tests/pins taken)
		dd if=/mnt/src/README.md of=/mnt/out/copy status=none
		dd if=/mnt/run/command of=/mnt/run/copy status=none
		after=$(/mnt/build/rdma/tests/pins taken)
		echo "$before $after"') &&
	matches '^([0-9]+) ([0-9]+)$' "$counts" && same "${BASH_REMATCH[@]:1}" &&
	cmp "$scripts/../README.md" "$out/copy"
}

check "a pass" same "ok l/t: a" "$(verdict 1..1 'ok 1 a' '# exit status 0')"
check "a failure" same "FAIL l/t: a" "$(verdict 1..1 'not ok 1 a' '# exit status 1')"
check "a skip" matches FAIL "$(verdict 1..1 'ok 1 a # SKIP no' '# exit status 0')"
check "an expected skip" same "skip l/t: f.rxe.a # SKIP no" "$(skip_with '1.* l * f.*.a # why')"
check "a skip expected on another base" matches ^FAIL "$(skip_with '1.01 l t f.rxe.a')"
check "a skip expected on another lane" matches ^FAIL "$(skip_with '1.0 m t f.rxe.a')"
check "a skip expected of another program" matches ^FAIL "$(skip_with '1.0 l u f.rxe.a')"
check "a skip expected on another device" matches ^FAIL "$(skip_with '1.0 l t f.siw.a')"
check "a skip is no pass" same "1 passed, 0 failed, 2 skipped" "$(totals 'ok a' 'skip b' 'skip c')"
check "a missing result" matches 'FAIL.*1 results where 2' "$(verdict 1..2 'ok 1 a' '# exit status 0')"
check "no tests" matches FAIL "$(verdict 1..0 '# exit status 0')"
check "a bad exit status" matches 'FAIL.*status 2' "$(verdict 1..1 'ok 1 a' '# exit status 2')"
check "a timeout" matches 'FAIL.*timed out' "$(verdict 1..1 '# exit status 124')"
check "a guest that died" matches 'FAIL.*did not finish' "$(verdict 1..1 'ok 1 a')"
check "a kernel warning" warning_fails_the_guest
check "reading and writing the host's files pins no page" host_files_pin_nothing
finish
