#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Debian's own programs and libraries in a domain.
# shellcheck disable=SC2016,SC2317 # the inner shells expand them; cases are called by name
# shellcheck source=tools/rdma/tests/run.bash
. "$(dirname "$0")/run.bash"

file=$tmp/data
size=$((4 << 20))
pages=$((size / page))
head -c $size /dev/urandom >"$file"

# pinned_once COUNT COMMAND...: the run registers all of $file so many times, and pins it
# and takes its entries once.
pinned_once()
{
	local before taken

	before=$(pins taken)
	timeout 300 rdma-share run --auto --one-pd --strict --verbose -- "${@:2}" >"$tmp/log" 2>&1 </dev/null
	same 0 $? || { cat "$tmp/log"; return 1; }
	cat "$tmp/log"
	taken=$(($(pins taken) - before))
	echo "pins taken: $taken"
	same $(($1 - 1)) "$(grep -c "registered $size bytes.*shared entries" "$tmp/log")" &&
		((taken >= pages && taken < pages * 3 / 2))
}

# A prefix for a command that says when it has registered, and holds that until its
# input ends. It runs a second copy meanwhile.
twice=(bash -c 'coproc "$@"; read -r _ <&"${COPROC[0]}" && "$@" </dev/null &&
	exec {COPROC[1]}>&- && wait $!' bash)

# A prefix for "SERVER_ARGUMENT... + CLIENT_ARGUMENT...", where the server listens on $port
pair='. tools/rdma/tests/tap.bash; port=$1; shift; for ((i = 1; i <= $#; i++)); do [[ ${!i} != + ]] || break; done
	"${@:1:i-1}" & eventually $ready $port && "${@:i+1}" && wait $!'

perftest=(ib_write_bw -d rxe0 -p 18700 -F -s $((size / 2)) -n 5 -t 2 --mmap="$file")
check "perftest" pinned_once 2 env ready=listening bash -c "$pair" bash 18700 \
	"${perftest[@]}" + "${perftest[@]}" 10.0.0.1

# fio's client would fail if it sent before its server had posted a receive.
fio=(fio --name=job --ioengine=rdma --port=18701 --iodepth=1 --bs="$size" --size=8m
	--iomem="mmapshared:$file")
LD_PRELOAD=$build/tests/rnr_retry.so check "fio" pinned_once 2 env ready=cm_listening \
	bash -c "$pair" bash 18701 \
	"${fio[@]}" --rw=read + \
	"${fio[@]}" --rw=write --hostname=10.0.0.1 --verb=write
truncate -s $size "$file"

# UCX hooks brk() by rewriting libc's code. In an emulated guest with 64 KiB pages, that
# hook crashes on some runs, with or without rdma-share.
ucx=(UCX_TLS="rc_verbs,ud_verbs" UCX_NET_DEVICES=rxe0:1)
((page < 65536)) || ucx+=(UCX_MEM_EVENTS=no)
check "UCX" pinned_once 2 env "${ucx[@]}" "${twice[@]}" user_ucx "$file"
check "libfabric" pinned_once 2 "${twice[@]}" user_libfabric rxe0 "$file"

cat >"$tmp/job.py" <<'END'
import ctypes, mmap, subprocess, sys
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD

with open(sys.argv[1], "r+b") as file:
    memory = mmap.mmap(file.fileno(), 0)
address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
mr = MR(PD(Context(name="rxe0")), len(memory), 7, address=address)
if len(sys.argv) == 2:
    subprocess.run([sys.executable, *sys.argv, "child"], check=True)
END
check "pyverbs, and a child by subprocess" pinned_once 2 /usr/bin/python3 "$tmp/job.py" "$file"

# Each rank holds its registration until all have one.
check "the ranks of mpirun" pinned_once 3 mpirun.openmpi --allow-run-as-root --oversubscribe \
	--mca plm isolated -n 3 bash -c '. tools/rdma/tests/tap.bash
		all() { [[ $(wc -l <"$0") == 3 ]]; }
		eventually all | user_libfabric rxe0 "$1" >>"$0"' "$tmp/ranks" "$file"

check "a program built with AddressSanitizer" pinned_once 2 "${twice[@]}" user_asan rxe0 "$file"
check "the same, if its launcher sets its own options" pinned_once 2 \
	env ASAN_OPTIONS=detect_leaks=0 "${twice[@]}" user_asan rxe0 "$file"

check "the shim needs no library but libc" same libc.so.6 \
	"$(objdump -p "$build"/lib/rdma-share/*.so | awk '$1 == "NEEDED" && $2 !~ /^ld-/ { print $2 }' | sort -u)"
finish
