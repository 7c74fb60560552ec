#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# This leaks on purpose, so it sorts last.
# shellcheck source=tools/rdma/tests/mlx5.bash
. "$(dirname "$0")/mlx5.bash"

check "the tests before this left nothing in the adapter" unloads_to_nothing
relay faults mlx5_faults leak
finish
