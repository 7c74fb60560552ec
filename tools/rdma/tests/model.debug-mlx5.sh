#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# What only the model's counters and settings can show.
# shellcheck source=tools/rdma/tests/mlx5.bash
. "$(dirname "$0")/mlx5.bash"

check "the tests before this left nothing in the adapter" unloads_to_nothing
relay keys mlx5_keys
relay loading mlx5_loading
relay domains mlx5_domains
relay queues mlx5_queues
relay faults mlx5_faults
check "serve names a device's need for relaxed ordering" with_quirk relaxed_only \
	fails_with "mlx5_0 .* relaxed ordering.*--relaxed-ordering" \
	rdma-share serve strict --device mlx5_0 --size 1M
check "these left nothing either" unloads_to_nothing
finish
