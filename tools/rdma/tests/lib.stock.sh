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

says_once_why()
{
	local output

	output=$(rdma-share run "$@" -- rdma-share-engine rxe0 3 1 2>&1) &&
		matches $'^rdma-share: warning: [^\n]*stock RDMA modules[^\n]*\n768 [0-9]+ 0$' "$output"
}

check "run --auto says once why nothing is shared" says_once_why --auto
check "so does --one-pd" says_once_why --auto --one-pd
check "run --one-pd --strict refuses a PD" \
	matches "refused a PD" "$(rdma-share run --one-pd --strict rdma-share-engine rxe0 1 1 2>&1)"
finish
