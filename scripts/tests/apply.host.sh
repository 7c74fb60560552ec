#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# make apply, make series and make refresh, on the RDMA parts of the source.
root=$(realpath "$(dirname "$0")/../..")
# shellcheck source=../../tools/rdma/tests/tap.bash
. "$root/tools/rdma/tests/tap.bash"

tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
export GIT_CONFIG_GLOBAL=$tmp/gitconfig
git config --global user.name "Test Author"
git config --global user.email author@example.org
unset OUT GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL

# The checkout's own git configuration must not name the author.
mkdir "$tmp/check out"
cp -r "$root"/{Makefile,README.md,scripts,patches,drivers,include,Documentation,tools} "$tmp/check out"
run() { make -s -C "$tmp/check out" "$@"; }

source=$(KSRC='' "$root/scripts/fetch")/pristine
"$root/scripts/stack" "$source" "$tmp/stack"
git -C "$tmp/stack" archive --prefix=pristine/ base | tar -xC "$tmp"
cp "$source/Makefile" "$tmp/pristine"

fresh() { tree="$tmp/$1" && cp -r "$tmp/pristine" "$tree"; }
commit() { git -C "$1" init -q && git -C "$1" add -Af && git -C "$1" commit -qm base; }
patched() { diff -r -x .git -x Makefile "$tmp/stack" "$tree"; }

# refused REGEX ARG...: make fails for that reason, and leaves the tree alone.
refused()
{
	local output

	rm -rf "$tmp/before" && cp -r "$tree" "$tmp/before" &&
	! output=$(run "${@:2}" 2>&1) && matches "$1" "$output" && diff -r "$tmp/before" "$tree"
}

plain_tree() { fresh "plain \$tree's" && run apply KSRC="$tree" && patched; }
git_tree() { fresh git && commit "$tree" && run apply KSRC="$tree" && patched; }
nested_tree() { git init -q "$tmp/outer" && fresh outer/linux && run apply KSRC="$tree" && patched; }

other_version()
{
	fresh old && sed -i 's/^VERSION = .*/VERSION = 4/' "$tree/Makefile" &&
	refused 'is Linux 4\..*supports 7\.3 6\.12' apply KSRC="$tree"
}

late_conflict()
{
	fresh conflict && echo >"$tree/Documentation/infiniband/index.rst" &&
	refused '14-documentation does not fit' apply KSRC="$tree"
}

missing_fix()
{
	fresh unfixed && echo >"$tree/drivers/infiniband/core/nldev.c" &&
	refused 'lacks a fix that 07-share-lifetime needs' apply KSRC="$tree"
}

file_in_the_way()
{
	fresh taken && echo mine >"$tree/drivers/infiniband/core/share.c" &&
	refused 'share.c: already exists' apply KSRC="$tree"
}

series_equals_apply()
{
	local patches

	fresh am && commit "$tree" && run series KSRC="$tree" OUT="$tmp/the series" || return
	patches=("$tmp/the series"/*.patch)
	matches '/0000-cover-letter.patch$' "${patches[0]}" && ((${#patches[@]} <= 15)) &&
	! grep -E '\*\*\*|@[A-Z]+@' "${patches[0]}" &&
	git -C "$tree" am "${patches[@]:1}" && diff -r -x .git "$tmp/git" "$tree" &&
	same "Test Author" "$(git -C "$tree" log --format=%an | sort -u)"
}

refresh_takes_a_change_back()
{
	echo '   amended' >>"$tree/Documentation/infiniband/index.rst" &&
	git -C "$tree" commit -qa --amend --no-edit && run refresh KSRC="$tree" &&
	fresh refreshed && run apply KSRC="$tree" && diff -r -x .git "$tmp/am" "$tree"
}

check "apply patches a plain tree" plain_tree
check "apply patches a git tree" git_tree
check "apply patches a tree inside another repository" nested_tree
check "apply refuses a patched tree" refused 'already patched' apply KSRC="$tree"
check "apply refuses what is no kernel" refused 'not a Linux source tree' apply KSRC="$tree/drivers"
check "apply refuses another version" other_version
check "apply changes nothing if the last patch fails" late_conflict
check "apply refuses a tree that lacks a fix and cannot take it" missing_fix
check "apply overwrites nothing" file_in_the_way
check "git am of the series gives what apply does" series_equals_apply
check "refresh takes an amended commit back" refresh_takes_a_change_back
finish
