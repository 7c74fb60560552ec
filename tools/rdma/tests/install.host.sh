#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Install from a clone, delete the clone, and use what was installed.
# shellcheck source=tools/rdma/tests/tap.bash
. "$(dirname "$0")/tap.bash"

root=$(cd "$(dirname "$0")/../../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
clone="$work/the clone"
prefix="$work/my prefix"
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
unset O PREFIX LIBDIR DESTDIR MAKEFLAGS

# The origin is the working tree as it is now, whether committed or not.
make_clone()
{
	local git=(git --git-dir "$work/origin" --work-tree "$root" -C "$root")

	git init -q --bare "$work/origin" &&
		"${git[@]}" add . &&
		"${git[@]}" -c user.name=test -c user.email=test@localhost commit -qm test &&
		git clone -q "file://$work/origin" "$clone"
}

in_clone()
{
	make -s -j"$(nproc)" -C "$clone" "$@"
}

# listing DIRECTORY: its files, apart from how a package compresses and places them.
listing()
{
	find "$1" ! -type d -printf '%P\n' | sed -E 's/\.gz$//; s|^lib/[^/]*-linux-[^/]*/|lib/|' | sort
}

installs()
{
	make_clone && in_clone install PREFIX="$prefix" &&
		same "" "$(git -C "$clone" status --porcelain)"
}

stages()
{
	in_clone install PREFIX=/opt/x DESTDIR="$work/the stage" &&
		same "$(listing "$prefix")" "$(listing "$work/the stage/opt/x")" &&
		! grep -r "the stage" "$work/the stage"
}

refuses_prefix()
{
	matches "install: PREFIX" "$(in_clone install PREFIX="$1" DESTDIR="$work/none" 2>&1)" &&
		[[ ! -e $work/none ]]
}

packages()
{
	local deb=$work/package.deb tree=$work/deb

	in_clone deb && mv "$clone"/rdma-share_*.deb "$deb" &&
		mv "$clone"/rdma-share-dkms_*.deb "$work/dkms.deb" && dpkg-deb -R "$deb" "$tree" &&
		same "$(listing "$prefix")" "$(listing "$tree/usr" | grep -vE '/(copyright|changelog|lintian/.*)$')" &&
		same "" "$(find "$tree" -xtype l)" &&
		same root/root "$(dpkg-deb -c "$deb" | awk '{ print $2 }' | sort -u)" &&
		matches "ibverbs-providers.*libibverbs1" "$(dpkg-deb -f "$deb" Depends)" &&
		(cd "$tree" && md5sum --quiet -c DEBIAN/md5sums) &&
		"$tree/usr/bin/rdma-share" --help
}

dkms_package_is_whole()
{
	local source

	source=$(KSRC='' "$root/scripts/fetch")/pristine && dpkg-deb -x "$work/dkms.deb" "$work/dkms" &&
		env RDMA_SHARE_CACHE="$work/cache" "$work"/dkms/usr/src/rdma-share-*/scripts/stack "$source" "$work/stack"
}

# deb_with_symbols SED-COMMAND VARIABLE...: make deb, with that done to the symbols file.
deb_with_symbols()
{
	local symbols=tools/rdma/packaging/debian/rdma-share.symbols

	sed "$1" "$root/$symbols" >"$clone/$symbols" && in_clone deb "${@:2}"
}

# abi_change_fails SED-COMMAND REGEX
abi_change_fails()
{
	local output

	! output=$(deb_with_symbols "$1" 2>&1) && matches "$2" "$output"
}

names_its_maintainer()
{
	deb_with_symbols '' DEBFULLNAME='R&D / ops' DEBEMAIL=ops@example.org &&
		same 'R&D / ops <ops@example.org>' \
			"$(dpkg-deb -f "$clone"/rdma-share_*.deb Maintainer)"
}

forgets_the_clone()
{
	rm -rf "$clone" "$work/origin"
	! grep -rl -e "the clone" -e @BINDIR@ "$prefix" && same "" "$(find "$prefix" -xtype l)"
}

exported()
{
	nm -D --defined-only "$prefix/lib/librdma-share.so.1" | awk '$2 != "A" { print $3 }' | sort
}

exports_the_api()
{
	local declared

	declared=$(grep -hv '^static\|^ \*\|^/\*' "$prefix"/include/rdma-share/*.h |
		grep -oP '^\w.*\b\Krdma_share_\w+(?=\()' |
		cat - <(echo rdma_share_iova) | sort)
	same "$declared" "$(exported | sed -n 's/@@RDMA_SHARE_1\.[0-9]*$//p' | sort)" &&
		matches 'SONAME +librdma-share.so.1' "$(objdump -p "$prefix/lib/librdma-share.so")"
}

has_manuals()
{
	local name

	for name in rdma-share rdma-share-run rdma-share-mlx5-probe $(exported); do
		same "" "$(man --warnings -M "$prefix/share/man" "${name%%@*}" 2>&1 >/dev/null)" ||
			return
	done
}

# build COMPILER ARGUMENT...
build()
{
	local flags

	# shellcheck disable=SC2162 # pkg-config escapes spaces with backslashes
	read -a flags < <(pkg-config --cflags --libs rdma-share) &&
		"$@" -Wall -Wextra -Werror "${flags[@]}"
}

# header_links HEADER CALL COMPILER OPTION...
header_links()
{
	printf '#include <rdma-share/%s>\nint main(void) { return !%s; }\n' "$1" "$2" |
		build "${@:3}" -o "$work/header" - && "$work/header"
}

# synopsis PAGE: as C, less the structures that the headers define too.
synopsis()
{
	MANWIDTH=200 man -l "$1" | sed '1,/^SYNOPSIS/d; /^DESCRIPTION/,$d; /Compile and link/d; /{$/,/};/d'
}

synopses_match_the_headers()
{
	local page text

	for page in "$root"/tools/rdma/man/*.3; do
		text=$(synopsis "$page") && matches 'rdma_share_[a-z_]+[(]' "$text" &&
			build cc -xc -fsyntax-only - <<<"$text" || return
	done
}

builds_examples()
{
	local name

	for name in server worker; do
		build cc -o "$work/$name" "$prefix/share/doc/rdma-share/examples/$name.c" || return
	done
}

check "make install, with spaces in the checkout and the prefix" installs
check "DESTDIR stages the same files" stages
check "a relative prefix is refused" refuses_prefix relative
check "a prefix that cannot be preloaded from is refused" refuses_prefix /a:b
check "make deb packages the same files" packages
check "lintian finds no error in the packages" lintian --allow-root --fail-on error "$work"/{package,dkms}.deb
check "the modules' package holds all that the patches need" dkms_package_is_whole
check "make deb fails if the library has lost a symbol" \
	abi_change_fails "\$a\\ rdma_share_lost@RDMA_SHARE_1.0 1.0.0" "MISSING.* rdma_share_lost@"
check "make deb fails if a symbol is not in the symbols file" \
	abi_change_fails '/ rdma_share_join@/d' "[+] rdma_share_join@"
check "DEBFULLNAME and DEBEMAIL name the package's maintainer" names_its_maintainer
check "nothing installed refers to the clone" forgets_the_clone
check "the library exports its headers' functions, versioned, and no more" exports_the_api
check "every function and command has a manual page" has_manuals
check "the manual's prototypes are the headers'" synopses_match_the_headers
check "systemd accepts the installed unit" \
	systemd-analyze verify --man=no "$prefix/lib/systemd/system/rdma-share@.service"
# shellcheck disable=SC2016
check "bash loads the installed completion" bash -c '. "$1" && complete -p rdma-share' bash \
	"$prefix/share/bash-completion/completions/rdma-share"
for compiler in "cc -xc -std=c11" "c++ -xc++ -std=c++11"; do
	read -ra words <<<"$compiler"
	check "verbs.h with $compiler" header_links verbs.h "rdma_share_strerror(1)" "${words[@]}"
	check "admin.h with $compiler" header_links admin.h "rdma_share_rekey(0)" "${words[@]}"
	check "pool.h with $compiler" header_links pool.h "rdma_share_last_error()" "${words[@]}"
done
check "the examples build with pkg-config" builds_examples
relay guest env OUT="$work" CPUS=1 "$root/scripts/guest" \
	bash /mnt/src/tools/rdma/tests/installed.bash "$work" "$prefix"
finish
