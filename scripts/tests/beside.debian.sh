#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Our modules among Debian's own.
# shellcheck source=scripts/tests/beside.bash
. "$(dirname "$0")/beside.bash"

nvmet=/sys/kernel/config/nvmet

# A disk that the kernel's target serves to the kernel's own host, over rxe0
connect_nvme()
{
	truncate -s 16M /tmp/disk && modprobe -a nvmet-rdma nvme-rdma &&
		mount -t configfs configfs /sys/kernel/config &&
		mkdir $nvmet/{subsystems/disk{,/namespaces/1},ports/1} && (
		cd $nvmet/subsystems/disk && echo 1 >attr_allow_any_host && cd namespaces/1 &&
			echo -n /tmp/disk >device_path && echo 1 >buffered_io && echo 1 >enable &&
			cd $nvmet/ports/1 && echo rdma >addr_trtype && echo ipv4 >addr_adrfam &&
			echo 10.0.0.1 >addr_traddr && echo 4420 >addr_trsvcid &&
			ln -s $nvmet/subsystems/disk subsystems/disk
	) && echo transport=rdma,traddr=10.0.0.1,trsvcid=4420,nqn=disk >/dev/nvme-fabrics &&
		eventually test -b /dev/nvme0n1
}

nvme_moves_data_beside_a_pool()
{
	local copy

	serve pool --device rxe0 --size 4M && hold pool && connect_nvme || return
	head -c 4M /dev/urandom >/tmp/data
	dd if=/tmp/data of=/dev/nvme0n1 bs=64K oflag=direct &
	copy=$!
	store "beside NVMe" pool && wait $copy && cmp -n 4M /tmp/data /tmp/disk &&
		dd if=/dev/nvme0n1 bs=64K count=64 iflag=direct | cmp - /tmp/data &&
		sees "beside NVMe" pool && state_is serving &&
		echo 1 >/sys/class/nvme/nvme0/delete_controller &&
		rm $nvmet/ports/1/subsystems/disk && rmdir $nvmet/{ports/1,subsystems/disk{/namespaces/1,}}
}

not_loaded()
{
	reload "$@" && says "modules are installed, but stock ones are loaded; reboot"
}

# With a stock core, ours lack a symbol.
refuses_to_load()
{
	local output

	! output=$(reload ib_core ib_uverbs 2>&1) && matches "rdma_rxe.ko: Unknown symbol" "$output"
}

# shellcheck disable=SC2016
as_if_ofed=(unshare -m sh -c 'mount -t tmpfs none /sys/module && mkdir /sys/module/mlx_compat && exec "$@"' sh)

check "ours are the core, rxe, siw and mlx5_ib" same "ib_core ib_uverbs mlx5_ib rdma_rxe siw" "$(ours)"
check "nvme-rdma moves data beside a shared pool" nvme_moves_data_beside_a_pool
check "each of Debian's other RDMA modules loads" all_load
check "a stock driver on our core is named" not_loaded rdma_rxe
check "status says that it shares pins all the same" \
	matches "rxe0 +pins.rxe0: no shared regions: .*stock ones are loaded" "$(rdma-share status)"
check "stock modules, while ours are installed, are named" not_loaded ib_core ib_uverbs rdma_rxe
check "so they are by run" \
	matches "stock ones are loaded" "$(rdma-share run --auto -- true 2>&1)"
check "MLNX_OFED's are named" says "MLNX_OFED's or DOCA's" "${as_if_ofed[@]}"
check "our driver refuses to load on a stock core" refuses_to_load
finish
