#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# The library and "rdma-share run" on a kernel without the series.
# shellcheck source=tools/rdma/tests/run.bash
. "$(dirname "$0")/run.bash"

relay rxe0 verbs rxe0
relay siw0 verbs siw0

serve_file pool rxe0 4K --fallback
check "run says that a fallback pool is not shared, and goes on" \
	matches "no registration to share.*started$" "$(rdma-share run pool -- echo started 2>&1)"
check "run --strict refuses it" \
	fails_with "no registration to share" rdma-share run --strict pool -- echo started

engine=(rdma-share-engine rxe0 "$file" 4096 1 strict)

says_once_why()
{
	local output

	output=$(rdma-share run "$@" -- "${engine[@]}" 2>&1 </dev/null) &&
		matches $'^rdma-share: warning: [^\n]*stock RDMA modules[^\n]*\n0 [0-9]+$' "$output"
}

check "run --auto says once why nothing is shared" says_once_why --auto
check "so does --one-pd" says_once_why --auto --one-pd
check "run --one-pd --strict refuses a PD" \
	matches "refused a PD" "$(rdma-share run --one-pd --strict "${engine[@]}" 2>&1 </dev/null)"
finish
