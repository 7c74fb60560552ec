#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Give the real libibverbs a made-up sysfs, and run mlx5.c against it.
set -eu

SYSFS_PATH=$(mktemp -d)
export SYSFS_PATH RDMAV_DRIVERS=hfi1verbs
trap 'rm -r "$SYSFS_PATH"' EXIT

# add_device NAME NODE ABI_VERSION PCI_ID
add_device()
{
	local node=$SYSFS_PATH/class/infiniband_verbs/$2
	local device=$SYSFS_PATH/class/infiniband/$1

	mkdir -p "$node" "$device/device"
	echo "$1" >"$node/ibdev"
	echo "$3" >"$node/abi_version"
	echo 1:5 >"$node/dev" # /dev/zero
	echo "1: CA" >"$device/node_type"
	echo "pci:$4sv00000000sd00000000bc02sc07i00" >"$device/device/modalias"
}

add_device mlx5_0 uverbs0 1 v000015B3d00001017
add_device hfi1_0 uverbs1 2 v00008086d000024F0
echo 6 >"$SYSFS_PATH/class/infiniband_verbs/abi_version"

"${BUILD:-/mnt/build/rdma}/tests/mlx5"
