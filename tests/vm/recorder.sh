# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Sourced by the recorder's scenarios.

ANY_DRIVER=1
# shellcheck source=tests/vm/driver.sh
. "$(dirname "${BASH_SOURCE[0]}")/driver.sh"

# record NAME ARGUMENT...: makes NAME.bin and NAME.err. Embedding is slow on an emulated CPU.
record() {
	local name=$1
	shift
	ptcap --driver=ptcap --no-embed -o "$name.bin" "$@" 2>"$name.err"
}

# Prints the path of a copy of churn. Mappings of a long path are the cheapest way to make
# sideband: 1 MB for 20 processes.
deep_churn() {
	local deep

	deep=$(printf '%0200d/' {1..15})
	mkdir -p "$deep"
	cp "$BUILD/workloads/churn" "$deep"
	echo "$deep/churn"
}

hand_over() {
	cp ./*.bin* "$OUT"
}

# steered NAME ARGUMENT...: records in the background as $recorder, and returns once it obeys tell.
steered() {
	local name=$1
	shift
	rm -f control ack
	mkfifo control ack
	exec 8<>control 9<>ack
	ptcap --no-embed -o "$name.bin" --control fifo:control,ack "$@" 2>"$name.err" &
	recorder=$!
	tell ping
}

tell() {
	local answer

	echo "$1" >&8
	read -r -t 120 -u 9 answer
	equal ack "$answer"
}

stop() {
	tell stop
	wait "$recorder"
}

# calls FILE: "comm tid function" for each call.
calls() {
	ptcap-decode -i "$1" --itrace=c -F comm,tid,addr,sym 2>/dev/null | awk '{ print $1, $2, $NF }'
}

# calls_of FUNCTION FILE
calls_of() {
	calls "$2" | awk -v name="$1" '$3 == name { n++ } END { print n + 0 }'
}

# decodes_alone FILE: with no file but itself.
decodes_alone() {
	mkdir -p nowhere
	HOME=$PWD/nowhere ptcap-decode -i "$1" --symfs nowhere --itrace=e --strict
	[ "$(count branches "$1")" -gt 0 ]
}

# perf_agrees FILE: stock perf finds the same branches in each thread, and no error.
perf_agrees() {
	perf_script -i "$1" --itrace=be -F tid,ip,addr >"$1.perf"
	ptcap-decode -i "$1" --itrace=be -F tid,ip,addr --strict >"$1.ours"
	same "$1.perf" "$1.ours"
	rm "$1.perf" "$1.ours"
}

# each FUNCTION FILE...
each() {
	local file

	for file in "${@:2}"; do
		echo "$file"
		"$1" "$file"
	done
}
