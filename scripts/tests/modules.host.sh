#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# make modules and its gates. Those that need a build get a series of one small patch.
root=$(realpath "$(dirname "$0")/../..")
# shellcheck source=../../tools/rdma/tests/tap.bash
. "$root/tools/rdma/tests/tap.bash"

tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
unset SERIES WITHOUT KSRC OUT
work=$(BASE=debian "$root/scripts/fetch")
headers=$(echo "$work"/binary/usr/src/linux-headers-*-amd64)
checkout="$tmp/check out" source="$tmp/the source" out="$tmp/the modules"
core=drivers/infiniband/core
mkdir "$checkout"
cp -r "$root"/{Makefile,scripts,patches,drivers,include,Documentation,tools} "$checkout"

fresh_source()
{
	rm -rf "$source" && (cd "$work/pristine" && rsync -rR Makefile Documentation/infiniband \
		drivers/infiniband include/{,uapi/}rdma kernel/cgroup tools/testing/selftests/Makefile "$source")
}

modules() { make -s -C "$checkout" modules KSRC="$source" KDIR="$headers" OUT="$out" "$@"; }

# refused REGEX ARG...: make fails with that one line, and leaves no module.
refused()
{
	local output

	! output=$(modules "${@:2}" 2>&1) && output=$(grep -vE '^(make|Building|  )' <<<"$output") &&
		matches "^error: [^"$'\n'"]*$1[^"$'\n'"]*$" "$output" && ! compgen -G "$out/*.ko"
}

# source_refused REGEX FILE SED-COMMAND
source_refused() { fresh_source && sed -i "$3" "$source/$2" && refused "$1"; }

built_in_core()
{
	mkdir -p "$tmp/built-in/include"/{config,generated} && (cd "$headers" &&
		cp --parents Makefile Module.symvers include/{config/auto.conf,generated/utsrelease.h} "$tmp/built-in") &&
		sed -i 's/^CONFIG_INFINIBAND=m/CONFIG_INFINIBAND=y/' "$tmp/built-in/include/config/auto.conf" &&
		refused "core as modules; .*make apply" KDIR="$tmp/built-in"
}

# one_patch FILE SED-COMMAND...: the series is now that, and a new file for iw_cm.
one_patch()
{
	local patch=$checkout/patches/1-only/01-only.patch

	fresh_source && rm -r "$checkout"/patches/[1-9]-* && mkdir "${patch%/*}" &&
		echo '/* new */' >"$checkout/$core/iw_new.h" &&
		printf 'A patch\n---\nFile: %s\n' $core/iw_new.h >"$patch" || return
	while (($#)); do
		echo "diff --git a/$1 b/$1"
		sed "$2" "$source/$1" | diff -u --label "a/$1" --label "b/$1" "$source/$1" -
		shift 2
	done >>"$patch"
}

# Two series of one patch each, of which the first does not fit
only_pins_fits()
{
	local output

	one_patch $core/iwcm.c '/^MODULE_LICENSE/a /* patched */' && (cd "$checkout/patches" &&
		cp -r 1-only 2-pins && mv 1-only 1-fixes && sed -i '/^File/d; s/^ MODULE_LICENSE/ MISFIT/' 1-fixes/*) &&
		output=$(modules 2>&1) && matches "gets shared pins alone, as 1-fixes/01-only.patch does not fit; " "$output" &&
		matches "rdma-share:pins-alone" "$(/sbin/modinfo -F alias "$out/iw_cm.ko")"
}

builds_what_is_patched()
{
	one_patch $core/iwcm.c '/^MODULE_LICENSE/a MODULE_INFO(patched, "yes");' && modules &&
		same "$out/iw_cm.ko" "$(echo "$out"/*.ko)" &&
		same yes "$(/sbin/modinfo -F patched "$out/iw_cm.ko")" &&
		test ! -e "$out/pins-alone" && ! grep -r MODULE_INFO.patched "$source"
}

changed_crc()
{
	one_patch $core/iwcm.c '/^MODULE_LICENSE/a /* patched */' include/rdma/iw_cm.h '/^struct iw_cm_id {/a int more;' &&
		refused "change the CRC of iw_"
}

check "no headers" refused "has no Makefile; give the headers" KDIR="$tmp"
check "no source" refused "is not a Linux source tree" KSRC="$tmp"
check "a kernel with its core built in" built_in_core
check "a kernel that no base covers" source_refused "is Linux 6.2; the series supports" Makefile 's/^PATCHLEVEL = .*/PATCHLEVEL = 2/'
check "another point release's source" source_refused "the source is Linux 6.12.1, .*; get the source" Makefile 's/^SUBLEVEL = .*/SUBLEVEL = 1/'
check "source with other headers" source_refused "include/rdma differs" include/rdma/ib_verbs.h '/^struct ib_pd {/a int more;'
check "source that the patches do not fit" source_refused "2-pins/.* does not fit .*; use a kernel" $core/umem.c 's/^\t/  /'
check "if an earlier series does not fit, it builds pins and says so" only_pins_fits
check "it builds the modules that have a patched file, and no others" builds_what_is_patched
check "a changed CRC, after which the earlier modules have gone" changed_crc
finish
