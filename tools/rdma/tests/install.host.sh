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
		"${git[@]}" add Makefile include tools/rdma &&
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

	in_clone deb && mv "$clone"/tools/rdma/build/rdma-share_*.deb "$deb" &&
		dpkg-deb -R "$deb" "$tree" &&
		same "$(listing "$prefix")" "$(listing "$tree/usr" | grep -v /copyright)" &&
		same "" "$(find "$tree" -xtype l)" &&
		same root/root "$(dpkg-deb -c "$deb" | awk '{ print $2 }' | sort -u)" &&
		matches "libibverbs1.*ibverbs-providers" "$(dpkg-deb -f "$deb" Depends)" &&
		(cd "$tree" && md5sum --quiet -c DEBIAN/md5sums) &&
		"$tree/usr/bin/rdma-share" --help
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
		sed -E 's/$/@@RDMA_SHARE_1.0/; /_(query|tag|pool_fd|revoke_.*|view_mapping)@/s/0$/1/' |
		sed -E '/_(export|adopt)_[cq][qp]@/s/0$/2/' | sort)
	same "$declared" "$(exported)" &&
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
check "nothing installed refers to the clone" forgets_the_clone
check "the library exports its headers' functions, versioned, and no more" exports_the_api
check "every function and command has a manual page" has_manuals
check "systemd accepts the installed unit" \
	systemd-analyze verify --man=no "$prefix/lib/systemd/system/rdma-share@.service"
# shellcheck disable=SC2016
check "bash loads the installed completion" bash -c '. "$1" && complete -p rdma-share' bash \
	"$prefix/share/bash-completion/completions/rdma-share"
for compiler in "cc -xc -std=c11" "c++ -xc++ -std=c++11"; do
	read -ra words <<<"$compiler"
	check "verbs.h with $compiler" header_links verbs.h "rdma_share_strerror(1)" "${words[@]}"
	check "pool.h with $compiler" header_links pool.h "rdma_share_last_error()" "${words[@]}"
done
check "the examples build with pkg-config" builds_examples
relay guest env OUT="$work" KERNEL=release CPUS=1 "$root/scripts/guest" \
	bash /mnt/src/tools/rdma/tests/installed.bash "$work" "$prefix"
finish
