# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
#
# What the tests of "rdma-share run" share.

# shellcheck source=tools/rdma/tests/pool.bash
. "${BASH_SOURCE[0]%/*}/pool.bash"

# A prefix that starts a command without the run's fds, as Python's subprocess does
# shellcheck disable=SC2016,SC2034
closing_fds=(bash -c 'for fd in {100..120}; do exec {fd}<&-; done; exec "$@"' bash)

# serve_file NAME DEVICE SIZE OPTION...: random bytes, in a new $file.
serve_file()
{
	file=$tmp/$1
	head -c "$3" /dev/urandom >"$file"
	serve "$1" --device "$2" --file "$file" "${@:4}"
}
