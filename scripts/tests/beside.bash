# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the tests of our modules among Debian's own share.

# shellcheck source=tools/rdma/tests/pool.bash
. "${BASH_SOURCE[0]%/*}/../../tools/rdma/tests/pool.bash"

modules=/lib/modules/$(uname -r)

ours() { sed -n 's/^alias rdma-share-\S* //p' "$modules/modules.alias" | sort | xargs; }

rdma_modules() { grep -E '/ib_core\.ko' "$modules/modules.dep" | sed -E 's|\.ko.*||; s|.*/||; s/-/_/g'; }

all_load()
{
	local names name

	mapfile -t names < <(rdma_modules)
	((${#names[@]} > 25)) && modprobe -a "${names[@]}" || return
	for name in "${names[@]}"; do
		grep -q "^$name " /proc/modules || ! echo "$name is not loaded" || return
	done
}

# reload MODULE...: unload all, and take those from Debian and the rest from us.
reload()
{
	local name file

	stop_all
	rdma link delete rxe0 && rdma link delete siw0 2>/dev/null
	# The list has each module before those that it uses.
	cut -d' ' -f1 /proc/modules | grep -xFf <(rdma_modules) | xargs rmmod || return
	for name in ib_core ib_uverbs rdma_rxe; do
		file=$(modinfo -n $name)
		[[ " $* " != *" $name "* ]] || file=$(find "$modules/kernel" -name "$name.ko*")
		insmod "$file" || return
	done
	rdma link add rxe0 type rxe netdev rxe-net
}

says() { fails_with "$1" "${@:2}" rdma-share serve pool --device rxe0 --size 1M; }
