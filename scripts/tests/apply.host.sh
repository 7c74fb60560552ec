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
unset OUT SERIES WITHOUT GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL

# The checkout's own git configuration must not name the author.
checkout="$tmp/check out"
mkdir "$checkout"
cp -r "$root"/{Makefile,README.md,scripts,patches,drivers,include,Documentation,tools} "$checkout"
run() { make -s -C "$checkout" "$@"; }

source=$(KSRC='' "$root/scripts/fetch")/pristine
"$root/scripts/stack" "$source" "$tmp/stack"
git -C "$tmp/stack" archive --prefix=pristine/ base | tar -xC "$tmp"
cp "$source/Makefile" "$tmp/pristine"

selftests=tools/testing/selftests/rdma

fresh() { tree="$tmp/$1" && cp -r "$tmp/pristine" "$tree"; }
commit() { git -C "$1" init -q && git -C "$1" add -Af && git -C "$1" commit -qm base; }
patched() { diff -r -x .git -x Makefile "$tmp/stack" "$tree"; }

# refused REGEX ARG...: make fails for that reason, and changes no tree or patch.
refused()
{
	local output

	rm -rf "$tmp/before" && mkdir "$tmp/before" && cp -r "$tree" "$checkout/patches" "$tmp/before" &&
	! output=$(run "${@:2}" 2>&1) && matches "$1" "$output" &&
	diff -r "$tmp/before/${tree##*/}" "$tree" && diff -r "$tmp/before/patches" "$checkout/patches"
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
	refused 'documentation.patch does not fit' apply KSRC="$tree"
}

missing_fix()
{
	fresh unfixed && echo >"$tree/drivers/infiniband/core/nldev.c" &&
	refused 'nldev-pd-context.patch does not fit' apply KSRC="$tree"
}

file_in_the_way()
{
	fresh taken && echo mine >"$tree/drivers/infiniband/core/umem_charge.c" &&
	refused 'umem_charge.c: already exists' apply KSRC="$tree"
}

# with_line PATCH SED COMMAND...: run a command while the checkout's patch is edited.
with_line()
{
	local status=0

	sed -i.saved "$2" "$checkout/patches/$1"
	"${@:3}" || status=$?
	mv "$checkout/patches/$1"{.saved,}
	return $status
}

hook_in_a_new_file()
{
	fresh whole && with_line 4-views/03-views.patch 's|share/methods.c|share/mr.c|g' \
		refused 'a hook edits .*/mr.c, which 3-share/07-mr.patch adds whole' apply KSRC="$tree"
}

# Each new file gets a comment, and only the commit that adds it may differ for that.
comments_change_one_patch()
{
	local copy=$tmp/commented file

	cp -r "$checkout" "$copy" || return
	while read -r file; do
		[[ ! -f $copy/$file ]] || sed -i "$((RANDOM % $(wc -l <"$copy/$file") + 1))a /* $file */" "$copy/$file"
	done < <(git -C "$tmp/stack" ls-files)
	"$copy/scripts/stack" "$source" "$copy/stack" || return
	same "$(git -C "$tmp/stack" ls-files | (cd "$copy" && xargs ls -d 2>/dev/null) | sort)" \
		"$(diff <(git -C "$tmp/stack" log --raw --format=%s) <(git -C "$copy/stack" log --raw --format=%s) |
			sed -n 's/^> .*\t//p' | sort)"
}

without_mlx5()
{
	fresh soft && run apply KSRC="$tree" WITHOUT=mlx5 &&
	diff -r {"$tmp/pristine","$tree"}/drivers/infiniband/hw && ! grep -r user_share_mlx5 "$tree" &&
	diff -r {"$tmp/stack","$tree"}/drivers/infiniband/core
}

pins_alone()
{
	fresh alone && matches 'Set CONFIG_INFINIBAND_SHARED_PINS=y, and' \
		"$(run apply KSRC="$tree" SERIES=pins WITHOUT=fixes 2>&1)" &&
	same "" "$(diff -rq "$tmp/pristine" "$tree" | grep -vE 'siw(_mem)?\.[ch]|selftests|Documentation|MAINTAINERS|Kconfig|core(/Makefile|/umem|: )')" &&
	test ! -e "$tree/drivers/infiniband/core/share" && test ! -e "$tree/$selftests/soft_test.c" &&
	cmp {"$root","$tree"}/$selftests/fixture.h && cmp {"$root","$tree"}/$selftests/rig.h
}

pins_can_be_posted_alone()
{
	fresh posted && commit "$tree" && run series KSRC="$tree" SERIES=pins WITHOUT=fixes OUT="$tmp/pins alone" &&
	rm "$tmp/pins alone/0000-cover-letter.patch" && git -C "$tree" am "$tmp/pins alone"/*.patch &&
	diff -r -x .git "$tmp/alone" "$tree"
}

base_for_pins_only()
{
	fresh 6.1 && sed -i 's/^VERSION = .*/VERSION = 6/; s/^PATCHLEVEL = .*/PATCHLEVEL = 1/' "$tree/Makefile" &&
	refused 'only the series pins fits Linux 6.1: give SERIES=pins WITHOUT=fixes' apply KSRC="$tree"
}

share_has_no_views()
{
	fresh share && run apply KSRC="$tree" SERIES=share &&
	grep -q MR_IMPORT "$tree/include/uapi/rdma/ib_user_ioctl_cmds.h" &&
	! grep -riE '(\b|_)(view|grant)s?(\b|_)' --include='*share*' "$tree"/{drivers,include,Documentation} &&
	! grep -riE '(\b|_)(view|grant)s?(\b|_)' "$tree/drivers/infiniband/core/share"
}

# The tools get the header from the patches, with the method ids for an unpatched system.
method_ids_agree()
{
	same "$(<"$tmp/stack/include/uapi/rdma/ib_user_share.h")" "$("$root/scripts/uapi" | grep -v '^#define UVERBS_METHOD_')" &&
	same "$(git -C "$tmp/stack" diff base -- '*_ioctl_cmds.h' | sed -nE 's/^\+.(UVERBS_\w+) = (.*),/#define \1 \2/p' | sort)" \
		"$("$root/scripts/uapi" | grep '^#define UVERBS_METHOD_' | sort)"
}

readme_line_equals_apply()
{
	fresh am && commit "$tree" && run series KSRC="$tree" OUT="$tmp/the series" &&
	git -C "$tree" am "$tmp/the series"/000[1-9]*.patch "$tmp/the series"/001*.patch &&
	diff -r -x .git "$tmp/git" "$tree" &&
	same "Test Author" "$(git -C "$tree" log --format=%an | sort -u)"
}

each_series_applies_alone()
{
	local dir name patches

	fresh one-by-one && commit "$tree" || return
	for dir in "$root"/patches/[1-9]-*; do
		name=${dir##*/?-}
		run series KSRC="$tmp/pristine" SERIES="$name" OUT="$tmp/only $name" || return
		patches=("$tmp/only $name"/*.patch)
		matches '/0000-cover-letter.patch$' "${patches[0]}" && ! grep -E '\*\*\*|@[A-Z]+@' "${patches[0]}" &&
		grep -qF "/$((${#patches[@]} - 1))] $(head -c30 "$dir/cover-letter.txt")" "${patches[0]}" &&
		git -C "$tree" am "${patches[@]:1}" || return
	done
	diff -r -x .git "$tmp/git" "$tree"
}

series_are_small()
{
	same "" "$(find "$tmp"/only* -name '0016-*' ! -path '*only fixes/*')" &&
	same "" "$(awk 'FNR == 2501 { print FILENAME }' "$tmp"/only*/*.patch)"
}

refresh_changes_nothing()
{
	tree=$tmp/am && git -C "$tree" commit -q --amend --no-edit --signoff &&
	run refresh KSRC="$tree" && diff -r "$root/patches" "$checkout/patches"
}

# amend FILE: add a line to it in the last commit of a copy of the applied series.
amend()
{
	tree=$(mktemp -d "$tmp/amended.XXX") && cp -r "$tmp/am/." "$tree" &&
	echo '   amended' >>"$tree/$1" && git -C "$tree" commit -qa --amend --no-edit
}

refresh_refuses_a_new_file()
{
	amend drivers/infiniband/core/share/mr.c && refused '\+drivers/infiniband/core/share/mr.c' refresh KSRC="$tree"
}

refresh_refuses_an_extra_commit()
{
	amend Documentation/infiniband/index.rst && git -C "$tree" reset -q --soft 'HEAD@{1}' &&
	git -C "$tree" commit -qm 'One more' && refused '\+One more' refresh KSRC="$tree"
}

refresh_takes_a_hook_back()
{
	amend Documentation/infiniband/index.rst && run refresh KSRC="$tree" &&
	local amended=$tree && fresh refreshed && run apply KSRC="$tree" && diff -r -x .git "$amended" "$tree"
}

refresh_joins_equal_hooks()
{
	grep -rq '^+   amended' "$checkout"/patches/*/*/ &&
	run refresh KSRC="$tmp/am" && diff -r -I '^@@ ' "$root/patches" "$checkout/patches" -x '[0-9]*.[0-9]*' &&
	same "$(cd "$root" && find patches -type f | sort)" "$(cd "$checkout" && find patches -type f | sort)"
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
check "apply refuses an unknown series" refused 'no series "shared", only fixes pins share' apply KSRC="$tree" SERIES=shared
check "apply refuses a hook that edits a new file" hook_in_a_new_file
check "a comment in a new file changes exactly one patch" comments_change_one_patch
check "the rest applies without mlx5" without_mlx5
check "pins applies alone, with one fix to siw and the helpers of its tests" pins_alone
check "apply refuses a tree that has pins alone" refused 'already patched' apply KSRC="$tree"
check "git am of pins alone gives the same" pins_can_be_posted_alone
check "apply refuses more than pins on a base for that only" base_for_pins_only
check "share has nothing of views" share_has_no_views
check "the method ids are those of the tools' header" method_ids_agree
check "the README's git am gives what apply does" readme_line_equals_apply
check "each series has a cover letter, and applies after the last" each_series_applies_alone
check "no feature has over 15 patches, and no patch over 2,500 lines" series_are_small
check "refresh of the same commits changes nothing" refresh_changes_nothing
check "refresh refuses an amended new file" refresh_refuses_a_new_file
if [[ ${ALL:-} ]]; then
	check "refresh refuses a commit that is no patch" refresh_refuses_an_extra_commit
	check "refresh takes an amended hook back" refresh_takes_a_hook_back
	check "refresh keeps one copy of a hook that is the same again" refresh_joins_equal_hooks
fi
finish
