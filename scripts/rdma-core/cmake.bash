# SPDX-License-Identifier: GPL-2.0
# How the scripts here build rdma-core. They source this in place of common.bash.
# shellcheck shell=bash
. "$(dirname "${BASH_SOURCE[0]}")/../common.bash"

work=$("$scripts/rdma-core/fetch")

export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$cache CCACHE_NOHASHDIR=1

# prepare DIR FILES OPTION...: make DIR/tree the source with FILES on top, and
# configure DIR/obj for it. The libraries find their providers by LD_LIBRARY_PATH.
prepare()
{
	local options=(-GNinja -DCMAKE_C_COMPILER_LAUNCHER=ccache -DPYTHON_EXECUTABLE=/usr/bin/python3
		-DCMAKE_BUILD_TYPE=None -DCMAKE_SKIP_RPATH=1 -DVERBS_PROVIDER_DIR=
		-DCMAKE_INSTALL_SYSCONFDIR=/etc "${@:3}")

	"$scripts/overlay" "$work/pristine" "$2" "$1/tree" || return
	[[ ! -f $1/options || $(<"$1/options") != "${options[*]}" ]] || return 0
	cmake -S "$1/tree" -B "$1/obj" "${options[@]}" && echo "${options[*]}" >"$1/options"
}

# compile DIR TARGET...: those, libibverbs and the providers that the series changes
compile() { ninja -C "$1/obj" -j"$(nproc)" providers/{mlx5,rxe,siw}/all "${@:2}"; }
