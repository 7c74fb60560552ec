#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# What needs no RDMA device: arguments, help, the unit file and completion.
# shellcheck disable=SC2317 # cases are called by name

# shellcheck source=tools/rdma/tests/tap.bash
. "${0%/*}/tap.bash"

src=$(realpath "${0%/*}/..")
build=${BUILD:-$("$src/../../scripts/userspace")/rdma}
PATH=$build/bin:$PATH
tmp=$(mktemp -d)
trap 'rm -r "$tmp"' EXIT
export RDMA_SHARE_DIR=$tmp/pools

# refused REGEX ARGUMENT...
refused()
{
	fails_with "$1" rdma-share "${@:2}" && [[ ! -e $RDMA_SHARE_DIR ]]
}

# completions WORD...: what bash offers for the last word.
completions()
(
	# shellcheck disable=SC1091
	. /usr/share/bash-completion/bash_completion
	# shellcheck disable=SC1091
	. "$src/rdma-share.bash-completion"
	COMP_WORDS=(rdma-share "$@") COMP_CWORD=$#
	COMP_LINE=${COMP_WORDS[*]}
	COMP_POINT=${#COMP_LINE}
	_rdma_share
	echo "${COMPREPLY[*]}"
)

options_are_documented_and_completed()
{
	local options option

	options=$(rdma-share "$1" --help | grep -oP '^ +(-., )?\K--[a-z-]+') || return
	for option in $options; do
		matches "(^| )$option( |$)" "$(completions "$1" --)" &&
			grep -qF -- "${option//-/\\-}" "$src/man/rdma-share.1" || return
	done
}

pool_names_are_completed()
{
	local RDMA_SHARE_DIR=$tmp

	(cd "$tmp" && python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("pool1")') &&
		touch "$tmp/pool2" && same pool1 "$(completions holders po)" &&
		same holders "$(completions ho)"
}

the_unit_is_accepted()
{
	sed "s|@BINDIR@|$build/bin|" "$src/rdma-share@.service" >"$tmp/rdma-share@.service" &&
		same "" "$(systemd-analyze verify --man=no "$tmp/rdma-share@a.service" 2>&1 || echo failed)"
}

check "sizes" "$build/tests/pool_size"
check "help" matches "serve.*list.*holders.*run" "$(rdma-share --help)"
for command in serve status list holders revoke run; do
	check "options of $command" options_are_documented_and_completed $command
done
check "pool names are completed" pool_names_are_completed
check "the unit is accepted" the_unit_is_accepted

for name in a/b .. ../a a..b .a "" $'a\nb' "$(printf %064d 0)"; do
	check "the name ${name@Q}" refused "is not a pool name; use" serve -s 1M "$name"
done
check "no command" refused "no command given; see"
check "unknown command" refused "unknown command 'x'; see" x
check "unknown option" refused "unknown option '--x'; see 'rdma-share list --help'" list --x
check "no value" refused "'--size' needs a value" serve a --size
check "no name" refused "give one name" serve -s 1M
check "no memory" refused "give it a size, a file or another pool.*--size" serve a
check "bad size" refused "'1X' is not a size like" serve a -s 1X
check "size 0" refused "size of 0" serve a -s 0
check "bad mode" refused "'9' is not an octal mode" serve a -s 1M --mode 9
check "bad group" refused "'no such' is not a group" serve a -s 1M --group "no such"
check "slice past the end" refused "leaves the pool" serve a -s 1M --slice 1M:1
check "slice that wraps" refused "leaves the pool" serve a -s 1M --slice 15E:2E
check "restricted fallback" refused "has no fallback.*--fallback" serve a -s 1M --read-only --fallback
check "no such file" refused "give an existing file.*--file" serve a -f "$tmp/none"
check "not a file" refused "not a regular file" serve a -f /dev/null
check "no such pool" refused "no pool named 'b'" serve a --from b --wait 0
check "a maximum below the size" refused "less than the size.*--max-size" serve a -s 2M --max-size 1Mi
check "bad page size" refused "no page has 3072 bytes" serve a -s 1M --page-size 3k
check "bad nodes" refused "'1-0' is not a NUMA node" serve a -s 1M --numa-node 1-0
check "bad devices" refused "'a,,b' is not a list of devices" serve a -s 1M -d a,,b
check "bad reclaim" refused "takes require, try or never, not 'x'" serve a -s 1M --reclaim=x
check "bad remote access" refused "takes read or write" serve a -s 1M --remote-access x
check "two formats" refused "not both" status --json --prometheus
check "status of a path" refused "is not a pool name" status ../a
check "resize with no size" refused "and its new size" resize a
check "resize of no pool" refused "no pool named 'a'" resize a 1G
check "the library names no flag" same "" "$(strings "$build/lib/librdma-share.so" | grep -e ' --[a-z]')"
check "nothing needs more than glibc 2.34" same GLIBC_2.34 \
	"$(objdump -T "$build"/bin/* "$build"/lib/{,*/}*.so | grep -o 'GLIBC_2[.0-9]*' | sort -V | tail -n1)"
finish
