#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck source=tools/rdma/tests/tap.bash
. "$(dirname "$0")/tap.bash"

relay "$dev" /mnt/build/rdma/tests/verbs "$dev" siw0
relay siw0 /mnt/build/rdma/tests/verbs siw0 "$dev"
finish
