#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Modules that have only the series pins, among Debian's own.
# shellcheck source=scripts/tests/beside.bash
. "$(dirname "$0")/beside.bash"

not_loaded()
{
	reload ib_core ib_uverbs && says "modules only share pins, and stock ones are loaded; reboot"
}

# siw pins for itself before Linux 6.8. Where the package installed pins alone, there is no siw.
status_tells()
{
	local siw='siw0 +pins.'

	[[ $(uname -r) != 6.1.* ]] || siw='siw0 +none.'
	[[ -d /sys/module/siw ]] || siw=
	serve a -d rxe0 -s 4M --fallback && hold a env FALLBACK=1 && hold a env FALLBACK=1 &&
		matches "rxe0 +pins.${siw}rxe0: no shared regions: .*only the .* shares pins.*8MiB +4MiB +4MiB.*not-shared" \
			"$(rdma-share status --wait 60)"
}

# Our ib_uverbs pins through our core.
refuses_to_load()
{
	local output

	! output=$(reload ib_core 2>&1) && matches "ib_uverbs.ko.*: Unknown symbol" "$output"
}

check "ours are the core, and no driver that Debian has" matches '^ib_core ib_uverbs( siw)?$' "$(ours)"
check "pins are shared from 2 MiB up" same 2097152 "$(</sys/module/ib_core/parameters/shared_pin_min)"
check "a pool is refused, and the cause named" says "only the rdma-share series that shares pins; .*use a kernel"
scenario status_tells
check "each of Debian's other RDMA modules loads" all_load
check "stock modules, while ours are installed, are named" not_loaded
check "our ib_uverbs refuses to load on a stock core" refuses_to_load
finish
