#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# What status and a resize cost, in a guest whose nanoseconds are counted instructions.
# shellcheck disable=SC2317 # cases are called by name

# shellcheck source=tools/rdma/tests/pool.bash
. "${0%/*}/pool.bash"

exec {figures}>&1
figure() { echo "# $*" >&"$figures"; }

# costs COMMAND...: set $took to its microseconds, which are thousands of instructions.
costs()
{
	local start=${EPOCHREALTIME/./} status

	"$@" >"$tmp/out"
	status=$?
	took=$((${EPOCHREALTIME/./} - start))
	return $status
}

# server_spends COMMAND...: set $spent, in thousands. It may put work off until its next client.
server_spends()
{
	local before after

	read -r before _ <"/proc/$pid/schedstat" && rdma-share "$@" && rdma-share status --wait 60 >"$tmp/out" &&
		read -r after _ <"/proc/$pid/schedstat" && spent=$(((after - before) / 1000))
}

# grow MIB OPTION...: set $own to what adding 64 MiB costs beyond registering the result.
grow()
{
	local resize

	serve a -d rxe0 -f "$tmp/file" -s "$1M" --max-size 2G "${@:2}" && server_spends rekey a &&
		server_spends resize a $(($1 + 64))M && resize=$spent && server_spends rekey a || return
	own=$((resize - spent))
	figure "$1 MiB + 64${2:+, ${*:2}}: resize $resize, rekey $spent, difference $own thousand instructions"
	stop_all && rm "$tmp/file"
}

growth_costs_the_same_in_a_larger_pool()
{
	local pages small

	for pages in "" "--page-size=4K"; do
		grow 64 $pages && small=$own && grow 1024 $pages && ((own < small * 11 / 10)) || return
	done
}

status_takes_under_a_second()
{
	local i servers=()

	for i in {1..100}; do
		serve "p$i" -d rxe0 -s 4k && servers+=("$pid") && hold "p$i" env CHILDREN=99 || return
	done
	costs rdma-share status --prometheus && same 100 "$(grep -c '^rdma_share_pool_up.* 1$' "$tmp/out")" &&
		figure "100 pools, 10,000 holders: $((took / 1000)) ms" && ((took < 1000000)) &&
		kill -STOP "${servers[0]}" "${servers[50]}" || return
	costs rdma-share status --prometheus
	kill -CONT "${servers[0]}" "${servers[50]}"
	figure "the same with two servers stopped: $((took / 1000)) ms"
	same 98 "$(grep -c '^rdma_share_pool_up.* 1$' "$tmp/out")" && ((took < 1000000)) &&
		same 101 "$(json '.pools[0].holders' rdma-share status p7 --wait 600)"
}

scenario growth_costs_the_same_in_a_larger_pool
scenario status_takes_under_a_second
finish
