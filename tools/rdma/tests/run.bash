# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
#
# For the tests of "rdma-share run": pools over files, gone when the test ends.

# shellcheck source=tools/rdma/tests/tap.bash
. "$(dirname "${BASH_SOURCE[0]}")/tap.bash"

PATH=/mnt/build/rdma/bin:/mnt/build/rdma/tests:$PATH
RDMA_SHARE_DIR=$(mktemp -d)
export RDMA_SHARE_DIR
chmod 755 "$RDMA_SHARE_DIR"
servers=()
files=()

stop_servers()
{
	((${#servers[@]})) || return 0
	kill "${servers[@]}"
	wait "${servers[@]}"
	servers=()
}

trap 'stop_servers; rm -rf "$RDMA_SHARE_DIR" "${files[@]}"' EXIT

# serve NAME OPTION...
serve()
{
	rdma-share serve "$@" >/dev/null 2>&1 &
	servers+=($!)
	eventually test -S "$RDMA_SHARE_DIR/$1"
}

# serve_file NAME DEVICE SIZE OPTION...: random bytes, in a new $file.
serve_file()
{
	file=$(mktemp "/dev/shm/pool XXXXXX")
	files+=("$file")
	head -c "$3" /dev/urandom >"$file"
	serve "$1" --device "$2" --file "$file" "${@:4}"
}
