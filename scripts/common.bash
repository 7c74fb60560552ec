# SPDX-License-Identifier: GPL-2.0
# Settings and messages for the scripts that run on the host.
# shellcheck shell=bash disable=SC2034

set -euo pipefail
shopt -s nullglob inherit_errexit

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
scripts=$root/scripts
cache=$(realpath -m "${RDMA_SHARE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rdma-share}")

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }
digest() { sha256sum | cut -c1-16; }

# Guests and what runs in them are for $arch, in Debian's spelling. $cross names it if it is not this
# machine's. Then the guest's root is $sysroot, and scripts/cross provides the compiler.
debian_arch()
{
	case $1 in
	x86_64 | x86-64 | amd64 | x86) echo amd64 ;;
	aarch64) echo arm64 ;;
	*) echo "$1" ;;
	esac
}
arch=$(debian_arch "${ARCH:-$HOSTTYPE}") cross='' sysroot=/
if [[ $arch == "$(debian_arch "$HOSTTYPE")" ]]; then
	unset ARCH
elif [[ $arch == arm64 ]]; then
	cross=-arm64 PATH=$cache/arm64/compiler/bin:$PATH
	sysroot=$cache/arm64/roots/$(cat "$scripts"/{cross,packages-guest,packages-deb} | digest)
	export ARCH=arm64 CROSS_COMPILE=${CROSS_COMPILE:-aarch64-linux-gnu-}
fi

# Make a directory, $tmp, that is removed on exit.
scratch()
{
	tmp=$(mktemp -d)
	trap 'rm -rf "$tmp"' EXIT
}

# Hold the lock file $1 until the script ends.
lock()
{
	mkdir -p "$(dirname "$1")"
	exec 9>"$1"
	flock -n 9 || { say "Waiting for another run ($1)"; flock 9; }
}

# step TITLE LOG COMMAND...: run a long command, with progress instead of output.
step()
{
	local title=$1 log=$2 start=$SECONDS status=0 ticker
	shift 2

	say "$title"
	mkdir -p "$(dirname "$log")"
	(
		while sleep 30 2>&- && kill -0 $$; do
			say "  $((SECONDS - start)) s: $(tail -n1 "$log" | cut -c1-70)"
		done
	) >&- 9>&- &
	ticker=$!
	"$@" >"$log" 2>&1 </dev/null || status=$?
	kill "$ticker"
	if ((status)); then
		{ grep -Ei -m10 'error|^E:|\*\*\*' "$log" || tail "$log"; } >&2
		die "$title: failed, see $log"
	fi
	((SECONDS - start < 3)) || say "  took $((SECONDS - start)) s"
}

# mirror_of SUITE: where this machine gets that Debian release from
mirror_of()
{
	local label=Debian

	[[ $1 != *-security ]] || label=Debian-Security
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' "Label: $label" | sed -n 1p | grep . ||
		die "apt knows no $label mirror: run apt-get update, or for a kernel set KSRC"
}

# apt_at DIR PROGRAM ARG...: run one of apt's programs in DIR, on the lists that are there.
apt_at()
{
	(cd "$1" && "$2" -o Dir::Etc::SourceList="$1/sources.list" -o Dir::Etc::SourceParts=- \
		-o APT::Architecture="$arch" -o APT::Architectures::="$arch" -o Dir::State::status=/dev/null \
		-o Dir::State::Lists="$1/lists" -o Dir::Cache="$1" "${@:3}")
}

# apt_in DIR deb|deb-src SUITE ARG...: run apt-get in DIR, on that Debian release alone.
apt_in()
{
	local mirror

	mirror=$(mirror_of "$3") || return
	mkdir -p "$1/lists/partial"
	echo "$2 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
		"$mirror $3 main" >"$1/sources.list"
	apt_at "$1" apt-get update && apt_at "$1" apt-get "${@:4}"
}

# The kernels that take every series, those that take only pins, and both; newest first
bases() { awk '$3 != "pins" { print $1 }' "$root/patches/bases"; }
pins_bases() { awk '$3 == "pins" { print $1 }' "$root/patches/bases"; }
all_bases() { cut -f1 "$root/patches/bases"; }
is_pins_base() { grep -qxF -- "$1" <(pins_bases); }

# The series, in the order they apply
all_series() { (cd "$root/patches" && printf '%s\n' [1-9]-*) | cut -d- -f2-; }

# The kernel that BASE=debian boots, and the Debian release that has it
debian_base=6.12 debian_suite=bookworm-security

# From here on, whatever applies patches applies the series pins and no other.
choose_pins_alone() { export SERIES=pins WITHOUT=fixes; }
is_pins_alone() { [[ ${SERIES:-}/${WITHOUT:-} == pins/fixes ]]; }

if [[ ${BASE:-} && ! ${KSRC:-}${SERIES:-}${WITHOUT:-} ]] && is_pins_base "${BASE#debian-}"; then
	choose_pins_alone
fi

# choose_base binary|tree: for what boots guests. Unless KSRC, BASE or KERNEL asks for
# a tree, they get Debian's binary or the newest base's tree.
choose_base()
{
	[[ ${KERNEL:-} =~ ^(debug|release|stock|)$ ]] || die "KERNEL=$KERNEL is not one of debug, release and stock"
	if [[ ${KSRC:-}${BASE:-} ]]; then
		return
	elif [[ $1 == tree || ${KERNEL:-} == @(debug|release) ]]; then
		BASE=$(bases | sed -n 1p)
	else
		BASE=debian
	fi
	export BASE
}

# Print the base of the kernel tree $1, if it is a supported one.
base_of()
{
	local base

	[[ -f $1/Makefile && -d $1/drivers/infiniband ]] ||
		die "$1 is not a Linux source tree"
	base=$(awk '$1 == "VERSION" { v = $3 } $1 == "PATCHLEVEL" { print v "." $3; exit }' "$1/Makefile")
	grep -qxF "$base" <(all_bases) ||
		die "$1 is Linux $base; the series supports $(bases | xargs), and pins alone $(pins_bases | xargs)"
	echo "$base"
}

is_patched() { [[ -e $1/include/uapi/rdma/ib_user_share.h || -d $1/drivers/infiniband/core/pins ]]; }

# What scripts/fetch prints, for building the kselftests and the model. They work with any
# kernel, and 6.1's harness and headers are too old for them.
fetch_for_programs()
{
	local work

	work=$("$scripts/fetch")
	[[ $(base_of "$work/pristine") != 6.1 ]] || work=$(BASE=debian KSRC='' "$scripts/fetch")
	echo "$work"
}

# switches_of STACK: the options that its patches add. Their tests are tristate, and left out.
switches_of()
{
	git -C "$1" diff-tree -p base HEAD -- '*Kconfig' |
		awk '$1 == "+config" { name = $2; getline; if ($2 == "bool") print "CONFIG_" name }'
}

# Whether this machine's QEMU can host the mlx5 model. If not, this says so.
has_model() { "$scripts/model" >/dev/null || { (($? == 77)) || exit 1; return 1; }; }

# cached COMMAND...: with ccache for its compiler
cached()
{
	PATH=/usr/lib/ccache:$PATH CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$cache \
	CCACHE_DEPEND=1 CCACHE_NOHASHDIR=1 \
	CCACHE_SLOPPINESS=include_file_mtime,include_file_ctime,time_macros "$@"
}

# with_libraries COMMAND...: with a compiler that finds the guest's libraries
with_libraries()
{
	[[ $cross ]] || { "$@"; return; }
	CC="${CROSS_COMPILE}gcc --sysroot=$sysroot" AR=${CROSS_COMPILE}ar "$@"
}

# kbuild SOURCE OBJECTS ARG...
kbuild() { cached make -C "$1" O="$2" -j"$(nproc)" "${@:3}"; }

# kernel_key STACK FILE...: a digest of what goes into a kernel
kernel_key()
{
	{
		"${CROSS_COMPILE:-}gcc" --version
		cat "${@:2}"
		cd "$1"
		find . \( -name .git -o -name tools -o -name Documentation \) -prune -o \
			-type f -exec sha256sum {} + | sort
	} | digest
}

# configure SOURCE OBJECTS FRAGMENT...: allnoconfig but for the fragments. Kconfig silently drops
# an option whose dependencies are missing, which for one of RDMA's is an error.
configure()
{
	local option

	mkdir -p "$2"
	cat "${@:3}" >"$2/wanted.config"
	kbuild "$1" "$2" KCONFIG_ALLCONFIG="$2/wanted.config" allnoconfig || return
	while IFS='=' read -r option _; do
		grep -q "^$option=" "$2/.config" ||
			! grep -rqx --include=Kconfig "config ${option#CONFIG_}" "$1/drivers/infiniband" ||
			{ say "error: the configuration lacks what $option depends on"; return 1; }
	done < <(grep '^CONFIG_' "$2/wanted.config" | grep -vxFf "$2/.config")
}

# Sum up a file of "ok", "skip" and "FAIL" lines, and fail if any is the last.
tally()
{
	awk '$1 == "ok" { ok++ } $1 == "skip" { skip++ } $1 == "FAIL" { bad++; print }
	     END { printf "%d passed, %d failed%s\n", ok, bad, skip ? ", " skip " skipped" : ""
		   exit bad || !ok }' "$1"
}
