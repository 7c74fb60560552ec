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
finish
