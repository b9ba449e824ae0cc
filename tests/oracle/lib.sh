# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Compares a decoder with stock perf, and with the branches that the PT machine logged.

# perf_script ARGUMENT...: stock perf, kept away from the user's configuration and build-id cache.
perf_script() {
	PERF_CONFIG=/dev/null timeout 600 perf --buildid-dir "$SCRATCH/build-ids" script -f "$@"
}

# same FILE FILE: both hold the same lines, and some.
same() {
	[ -s "$1" ] || {
		echo "$1 is empty"
		return 1
	}
	cmp -s "$1" "$2" && return
	diff "$1" "$2" | head -n 20
	return 1
}

# split_log LOG: moves what follows each `pt-model mark=NAME` to NAME.log.
split_log() {
	awk -F= '/^mark=/ { file = $2 ".log"; next } { print >file }' "$1"
	rm "$1"
}

# logged_instructions LOG
logged_instructions() {
	awk '{ sum += $4 } END { print sum }' "$1"
}

# same_as_log LOG DECODER ARGUMENT...
# The decoder, perf_script or ptcap-decode, gives each CPU's logged branches in order, and no error.
same_as_log() {
	local log=$1 logged decoded
	shift

	logged=$(mktemp -p "$SCRATCH")
	decoded=$(mktemp -p "$SCRATCH")
	if [ -n "${PER_THREAD-}" ]; then
		awk '{ print $6, $7 }' "$log" >"$logged"
		"$@" --itrace=be -F ip,addr | awk '{ print $1, $3 }' >"$decoded"
	else
		awk '{ printf "[%03d] %s %s\n", $1, $6, $7 }' "$log" | sort -s -k1,1 >"$logged"
		"$@" --itrace=be -F cpu,ip,addr | awk '{ print $1, $2, $4 }' | sort -s -k1,1 >"$decoded"
	fi
	same "$logged" "$decoded"
}
