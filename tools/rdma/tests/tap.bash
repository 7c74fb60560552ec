# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
#
# TAP for shell tests: source this, call check for each case, end with finish.

# The device for tests that need only one: the model of mlx5 if the guest has it
# shellcheck disable=SC2034
dev=${RDMA_SHARE_DEVICE:-rxe0}

tap_count=0
tap_failed=0

# check NAME COMMAND...: one case. COMMAND runs in this shell, and what it
# prints is shown only if it fails.
check()
{
	local tap_name=$1 tap_log

	shift
	tap_count=$((tap_count + 1))
	tap_log=$(mktemp)
	if "$@" >"$tap_log" 2>&1; then
		echo "ok $tap_count - $tap_name"
	else
		echo "not ok $tap_count - $tap_name"
		sed 's/^/# /' "$tap_log"
		tap_failed=1
	fi
	rm -f "$tap_log"
}

# relay PREFIX COMMAND...: the cases of a program that prints TAP become ours.
relay()
{
	local prefix=$1 output line status=0

	output=$("${@:2}" 2>&1) || status=$?
	while IFS= read -r line; do
		if [[ $line =~ ^(ok|not\ ok)\ [0-9]+\ -\ (.*) ]]; then
			echo "${BASH_REMATCH[1]} $((++tap_count)) - $prefix: ${BASH_REMATCH[2]}"
		elif [[ $line != 1..* ]]; then
			echo "# ${line#\# }"
		fi
	done <<<"$output"
	if ((status)) || [[ $output != *1..[1-9]* ]]; then
		check "$prefix: ends with status 0 and a plan" false
	fi
}

# finish: the last command, which prints the plan. A script that dies early has no plan.
finish()
{
	echo "1..$tap_count"
	return "$tap_failed"
}

# same EXPECTED ACTUAL
same()
{
	[[ $1 == "$2" ]] && return
	printf 'expected: %s\n     got: %s\n' "$1" "$2"
	return 1
}

# matches REGEX TEXT
matches()
{
	[[ $2 =~ $1 ]] && return
	printf 'expected to match: %s\ngot: %s\n' "$1" "$2"
	return 1
}

# fails_with REGEX COMMAND...: COMMAND fails, and prints one line that matches.
fails_with()
{
	local regex=$1 output

	shift
	# A server that should have refused would never end.
	declare -F "$1" >/dev/null || set -- timeout 60 "$@"
	if output=$("$@" 2>&1); then
		printf 'succeeded: %s\n%s\n' "$*" "$output"
		return 1
	fi
	matches "$regex" "$output" && same "${output%%$'\n'*}" "$output"
}

# eventually COMMAND...: wait up to a minute for COMMAND to succeed.
eventually()
{
	local deadline=$((SECONDS + 60))

	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "timed out waiting for: $*"
			return 1
		fi
		sleep 0.1
	done
}

# listening TCP_PORT
listening()
{
	local pattern

	printf -v pattern ':%04X 0+:0000 0A' "$1"
	[[ $(</proc/net/tcp)$(</proc/net/tcp6) =~ $pattern ]]
}

# cm_listening PORT: the same for rdma_cm, which on RoCE has no TCP socket.
cm_listening()
{
	rdma resource show cm_id | grep -q "state LISTEN .*:$1\b"
}
