# SPDX-License-Identifier: GPL-2.0
# What on this machine stands in the way of our modules.
# shellcheck shell=bash disable=SC2034

# How each of our modules' versions starts. DKMS takes any other for newer.
our_version=0+rdma-share.

other_stack_advice="MLNX_OFED, DOCA or another package replaces the same modules; remove it, or do without sharing"

# release_of HEADERS: what uname -r says on that kernel
release_of() { cut -d'"' -f2 "$1/include/generated/utsrelease.h"; }

# other_rdma_stack RELEASE: print a file of what replaces that kernel's RDMA core, or
# is about to, and fail if nothing does.
other_rdma_stack()
{
	local file

	while read -r file; do
		[[ $(PATH=$PATH:/sbin modinfo -F version "$file" 2>/dev/null) == "$our_version"* ]] ||
			{ echo "$file"; return; }
	done < <(
		find "/lib/modules/$1/" -path "/lib/modules/$1/kernel" -prune -o \
			\( -name 'mlx_compat.ko*' -o -name 'ib_core.ko*' -o -name 'ib_uverbs.ko*' \) -print
		find /usr/src/ -mindepth 2 -maxdepth 2 -path '/usr/src/mlnx-ofed-kernel-*/dkms.conf'
	)
	return 1
}

# needs_signatures RELEASE: whether that kernel would reject a module that it does not trust.
# Secure Boot shows as lockdown, or in a chroot perhaps only as the firmware's variable.
needs_signatures()
{
	local secure_boot=/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c
	local lockdown=/sys/kernel/security/lockdown

	if grep -qsx CONFIG_MODULE_SIG_FORCE=y "/lib/modules/$1/build/.config" ||
		grep -qsx Y /sys/module/module/parameters/sig_enforce; then
		return 0
	elif [[ -r $lockdown ]]; then
		! grep -qF '[none]' $lockdown
	else
		[[ -r $secure_boot ]] && (($(od -An -j4 -N1 -tu1 $secure_boot)))
	fi
}
