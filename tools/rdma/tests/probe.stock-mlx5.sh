#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# The probe, as a user with no privilege on a kernel without the series.
# shellcheck source=tools/rdma/tests/mlx5.bash
. "$(dirname "$0")/mlx5.bash"

probe()
{
	prlimit --memlock=$((${memlock_kib:-2048} * 1024)) \
		setpriv --reuid=nobody --regid=nogroup --clear-groups rdma-share-mlx5-probe "$@"
}

# says_yes_but_to QUESTION...
says_yes_but_to()
{
	local output

	output=$(probe mlx5_0) && same $((18 - $#)) "$(grep -c '^yes ' <<<"$output")" &&
		same "$*" "$(awk '$1 == "no" { print $2 }' <<<"$output" | xargs)"
}

# says ANSWER QUIRK QUESTION [STATUS]
says()
{
	local output status=0

	mlx5-model-ctl "$2=1"
	output=$(probe --only "$3") || status=$?
	mlx5-model-ctl "$2=0"
	matches $'\n'"$1 +$3 " "$output" && same "${4:-1}" $status
}

# A key that does not work refuses everything, which proves nothing.
blames_the_control()
{
	local output status=0

	mlx5-model-ctl umr_required=1
	output=$(probe --only direct-range) || status=$?
	mlx5-model-ctl umr_required=0
	matches 'unknown +direct-range .*the control failed' "$output" && same 2 $status
}

names_the_memlock_limit()
{
	matches "unknown .*ulimit -l" "$(memlock_kib=64 probe --only two-pds)"
}

check "a healthy adapter gets a yes to all that is needed" says_yes_but_to \
	relaxed-atomics unaligned-atomics devx-in-uid0-pd crossing-key
check "so does one that needs relaxed ordering" with_quirk relaxed_only says_yes_but_to \
	indirect-atomics relaxed-atomics unaligned-atomics strict-order devx-in-uid0-pd crossing-key
while read -r quirk question; do
	check "$question is a yes with $quirk" says yes "$quirk" "$question" 0
done <<END
relaxed_atomics relaxed-atomics
unaligned_atomics unaligned-atomics
devx_in_any_pd devx-in-uid0-pd
crossing_keys crossing-key
END
while read -r quirk question status; do
	check "$question is a no with $quirk" says no "$quirk" "$question" "$status"
done <<END
uid0_isolated uid0-qp
umr_required fixed-key-works
umr_always fixed-key-stays
umr_any_qp loaded-key-stays
indirect_any_length indirect-range
indirect_any_right indirect-rights
whole_pages direct-range
no_top_address top-address
one_pd_per_page two-pds
always_scatter no-scatter
short_klms large-klm
parent_any_right window-rights
no_indirect_atomics indirect-atomics 0
END
check "a failed control is no answer" blames_the_control
check "a low memlock limit is named" names_the_memlock_limit
check "another kind of device" fails_with "siw0 is not an mlx5 device" probe siw0
check "no such device" fails_with "no RDMA device is named 'a b'" probe "a b"
check "no such port" fails_with "mlx5_0 has no port 2" probe --port 2
check "no such question" fails_with "no question is named 'x'" probe --only x
check "it leaves nothing in the adapter" unloads_to_nothing
finish
