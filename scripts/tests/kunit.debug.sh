#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Load every KUnit module, and report the cases of their suites as one list.
set -euo pipefail

mapfile -t modules < <(find /lib/modules/ -name '*_kunit.ko' -printf '%f\n' | sed 's/\.ko$//')
((${#modules[@]})) || { echo "# the kernel has no KUnit module"; exit 1; }
modprobe -a "${modules[@]}"

awk '/^    1\.\./ { planned += substr($1, 4) }
     /^    (not )?ok / { sub(/^ +/, ""); print; next }
     /^not ok / { failed = 1 }
     { print "# " $0 }
     END { print "1.." planned; exit failed }' /sys/kernel/debug/kunit/*/results
modprobe -r "${modules[@]}"
