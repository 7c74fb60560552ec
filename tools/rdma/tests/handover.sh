#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# The library's hand-over calls, and the two recipes of the manual.
# shellcheck source=tools/rdma/tests/tap.bash
. "$(dirname "$0")/tap.bash"

bin=/mnt/build/rdma/tests

# quotes PAGE EXAMPLE...: each line of C in the page is a line of one of them.
quotes()
{
	local code

	# shellcheck disable=SC2016 # those backquotes are Markdown
	code=$(sed -n '/^```c$/,/^```$/{/^```/d; s/^\s*//; /./p}' "$1") && [[ $code ]] &&
		! grep -vxFf <(sed 's/^\s*//' "${@:2}") <<<"$code"
}

relay "$dev" $bin/handover_calls "$dev"
if [[ $dev == rxe0 ]]; then
	relay siw0 $bin/handover_calls siw0
	for dev in rxe0 siw0; do
		check "$dev: a client sees nothing of 20 successors" \
			$bin/rdma-share-handover-demo $bin/successor "$dev" 20
		check "$dev: a connection outlives its acceptor" \
			$bin/rdma-share-handover-demo $bin/acceptor "$dev" 0
	done
	check "the manual shows the examples' own code" \
		quotes /mnt/src/docs/handover.md /mnt/src/tools/rdma/examples/{successor,acceptor}.c
fi
finish
