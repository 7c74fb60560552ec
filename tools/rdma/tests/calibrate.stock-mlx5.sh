#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# The model against programs that know nothing of it, on a kernel without the series.
# shellcheck source=tools/rdma/tests/mlx5.bash
. "$(dirname "$0")/mlx5.bash"

port=18700
out=$(mktemp -d)
suite='\.(MRTest|PDTest|MWTest|SharedPDTestCase|QpExTestCase\.test_qp_ex_rc_.*)(\.|$)'

# pair COMMAND...: a server and its client
pair()
{
	local options=(-d mlx5_0 -p $((++port))) server

	timeout 120 "$@" "${options[@]}" &
	server=$!
	eventually listening $port
	timeout 120 "$@" "${options[@]}" 127.0.0.1 && wait $server
}

# pyverbs_passes CLASS: some of its tests ran, and those passed.
pyverbs_passes()
{
	grep -E "\.$1" "$out/results" | tee "$out/class"
	grep -q ' passed$' "$out/class" && ! grep -qvE ' (passed|not-run)$' "$out/class"
}

check "ibv_rc_pingpong" pair ibv_rc_pingpong --chk --iters 20
check "ibv_rc_pingpong, by events" pair ibv_rc_pingpong --chk --iters 20 --events
for program in ib_{write,read,send,atomic}_bw; do
	check "$program" pair "$program" -F -n 20
done

"$(dirname "$0")/../../../scripts/pyverbs-guest" mlx5_0 "$out" "$suite" | sed 's/^/# /'
for class in MRTest PDTest MWTest SharedPDTestCase QpExTestCase; do
	check "pyverbs' $class" pyverbs_passes $class
done
sed -n 's/^\(.*\) not-run$/# not run: \1/p' "$out/results"

check "a stock kernel is named" fails_with "this kernel cannot share" \
	rdma-share serve pool --device mlx5_0 --size 1M
check "after rmmod every count is zero" unloads_to_nothing
finish
