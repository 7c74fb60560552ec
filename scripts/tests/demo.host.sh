#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The demos and the benchmarks run. Each checks its own results.
scripts=$(realpath "$(dirname "$0")/..")
# shellcheck source=../../tools/rdma/tests/tap.bash
. "$scripts/../tools/rdma/tests/tap.bash"

tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
export OUT=$tmp CPUS=1
unset T

check "make demo" "$scripts/demo"
if "$scripts/model" >/dev/null; then
	check "make demo DEVICE=mlx5" env DEVICE=mlx5 "$scripts/demo"
fi
check "make bench QUICK=1" env QUICK=1 "$scripts/bench"
finish
