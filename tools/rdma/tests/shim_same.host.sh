#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Random jobs give the same results on our modules, with any prefix, as on the stock
# ones, and at no step cost more. job.c has the jobs.
# Given KERNEL SEED..., this is the guest's half.
here=$(realpath "$(dirname "$0")")
scripts=$here/../../../scripts
prefixes=("" "--auto" "--auto --one-pd" "--domain /tmp/domain --no-atomics --verbose" "--one-pd"
	"pool --auto --one-pd")
steps=200

if (($#)); then
	# shellcheck source=tools/rdma/tests/run.bash
	. "$here/run.bash"
	echo 32 >/proc/sys/vm/nr_hugepages
	if [[ $1 == stock ]]; then prefixes=(""); else serve pool --device "$dev" --size 64k; fi
	for seed in "${@:2}"; do
		for i in "${!prefixes[@]}"; do
			# shellcheck disable=SC2086
			${prefixes[i]:+rdma-share run ${prefixes[i]} --} job "$dev" "$seed" $steps \
				>"$tmp/out" 2>"$tmp/error"
			cp "$tmp/out" "/mnt/out/$1.$seed.$i" && cp "$tmp/error" "/mnt/out/$1.$seed.$i.error"
		done
	done
	exit
fi

# shellcheck source=tools/rdma/tests/tap.bash
. "$here/tap.bash"

# no_worse STOCK OURS: a view may take 8 entries for each MR that the job has on stock.
no_worse()
{
	grep -v '^rdma-share: \(registered\|in all\|the kernel refused\)' "$2.error" && return 1
	paste -d'|' "$1" "$2" | awk -F' *[|] *' '
		$1 != $3 { print "step " NR ": " $1 "\n but: " $3; bad = 1; exit }
		{
			n = split($2, stock, /[ =]/); split($4, ours, /[ =]/)
			for (i = 2; i < n; i += 2)
				if (ours[i] > stock[i] + (stock[i - 1] == "entries" ? 8 * stock[n] : 0)) {
					print "step " NR ": " $1 "\n " $2 "\n " $4; bad = 1; exit
				}
		}
		END { exit bad || $1 != "end" }'
}

# saves FIELD STOCK OURS: or all this would show nothing.
saves()
{
	paste -d'|' "$out/$2" "$out/$3" | awk -F'|' -v key=" $1=" '
		{ split($2, stock, key); split($4, ours, key); found += ours[2] + 0 < stock[2] + 0 }
		END { exit !found }'
}

devices=(rxe0)
if "$scripts/model" >/dev/null; then
	devices=(mlx5 ${ALL:+rxe0})
fi
first=${RDMA_SHARE_SEED:-1}
count=${ALL:+4}
mapfile -t seeds < <(seq "$first" $((first + ${RDMA_SHARE_SCALE:-1} * ${count:-1} - 1)))

for device in "${devices[@]}"; do
	out=${OUT:?}/same-$device
	for kernel in stock release; do
		check "$device: the jobs run on $kernel" env KERNEL=$kernel DEVICE="${device#rxe0}" \
			OUT="$out" CPUS=1 NODES=2 TIMEOUT=$((400 * ${#seeds[@]})) \
			"$scripts/guest" bash tools/rdma/tests/shim_same.host.sh $kernel "${seeds[@]}"
	done
	for seed in "${seeds[@]}"; do
		for i in "${!prefixes[@]}"; do
			check "$device, seed $seed: ${prefixes[i]:-no prefix}" \
				no_worse "$out/stock.$seed.0" "$out/release.$seed.$i"
		done
		check "$device, seed $seed: pins were saved" saves pins "stock.$seed.0" "release.$seed.0"
	done
	[[ $device != mlx5 ]] ||
		check "entries were saved" saves entries "stock.$first.0" "release.$first.2"
done
finish
