#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Debian's Open MPI and UCX in a domain, on the model, with nothing set for the domain's sake.
# shellcheck source=tools/rdma/tests/run.bash
. "$(dirname "$0")/run.bash"

head -c 4M /dev/urandom >"$tmp/data"
cat >"$tmp/job.py" <<'END'
import mmap, sys
from mpi4py import MPI

with open(sys.argv[1], "r+b") as file:
    memory = mmap.mmap(file.fileno(), 0)
world, got = MPI.COMM_WORLD, bytearray(len(memory))
world.Sendrecv(memory, 1 - world.rank, recvbuf=got)
world.Barrier()
assert got == memory[:]
END

# On one machine, UCX would pass the adapter by.
ranks_share_a_send_buffer()
{
	timeout 400 rdma-share run "$@" --strict --verbose -- mpirun --allow-run-as-root \
		--oversubscribe --mca plm isolated --mca pml ucx -x UCX_TLS=ib,self -n 2 \
		/usr/bin/python3 "$tmp/job.py" "$tmp/data" >"$tmp/log" 2>&1 </dev/null
	same 0 $? && grep -q "in all: 4194304 bytes in 1 registration, shared entries" "$tmp/log" &&
		! grep -v "^rdma-share: \(registered\|in all\)" "$tmp/log" || ! cat "$tmp/log"
}

check "--auto --one-pd" ranks_share_a_send_buffer --auto --one-pd
finish
