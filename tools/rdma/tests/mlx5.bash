# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
#
# What the shell tests on the model of an mlx5 adapter share.

# shellcheck source=tools/rdma/tests/tap.bash
. "${BASH_SOURCE[0]%/*}/tap.bash"

PATH=${BUILD:-/mnt/build/rdma}/tests:$PATH

unloads_to_nothing()
{
	local status=0

	modprobe -r mlx5_ib && mlx5-model-ctl --empty || status=$?
	modprobe mlx5_ib && return $status
}

# with_quirk QUIRK COMMAND...: for one that the driver reads when it is loaded
with_quirk()
{
	local status=0

	modprobe -r mlx5_ib && mlx5-model-ctl "$1=1" && modprobe mlx5_ib && "${@:2}" || status=$?
	modprobe -r mlx5_ib && mlx5-model-ctl "$1=0" && modprobe mlx5_ib && return $status
}
