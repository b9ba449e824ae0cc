#!/bin/bash
# SPDX-License-Identifier: MIT
# Loss is marked, spoils nothing else, and does not happen without cause.

# shellcheck source=tests/vm/driver.sh
. "$(dirname "$0")/driver.sh"

# The traced shell's parent is the recorder, which it holds up three times.
stall_reader() {
	# shellcheck disable=SC2016
	ptcap -m 64K --no-embed -o "$1" -- sh -c 'for turn in 1 2 3; do
		kill -STOP $PPID
		i=0; while [ $i -lt 500 ]; do i=$((i + 1)); done
		kill -CONT $PPID
		sleep 0.3
	done' 2>summary
	grep -E ' [1-9][0-9]* gaps?;' summary
	cp "$1" "$OUT"
}

# On one CPU, so that the host cannot hold back the reader while the writer runs.
keeps_up() {
	local rivals=()

	for _ in {1..5}; do
		taskset -c 1 sh -c 'while :; do :; done' &
		rivals+=($!)
	done
	# shellcheck disable=SC2016
	taskset -c 1 ptcap -m 256K --no-embed -o busy.bin -- sh -c \
		'i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done' 2>summary
	kill "${rivals[@]}"
	grep ' 0 gaps' summary
	cp busy.bin "$OUT"
}

lose_sideband() {
	# shellcheck disable=SC2016
	taskset -c 0 ptcap -m 4K,4M --no-embed -o sideband.bin -- sh -c \
		'kill -STOP $PPID; "$0"; kill -CONT $PPID; sleep 0.3; "$0"' "$BUILD/workloads/turns" 2>summary
	grep 'sideband records were lost' summary
}

# The recorder wakes only once the command has gone, so no later record brings the news.
lose_the_last_sideband() {
	local recorder

	# shellcheck disable=SC2016
	taskset -c 0 ptcap -m 4K,4M --no-embed -o last.bin -- sh -c \
		'kill -STOP $PPID; "$0"; echo $$ >shell' "$BUILD/workloads/turns" 2>summary &
	recorder=$!
	eventually test -s shell
	eventually grep -q '^State:.Z' "/proc/$(<shell)/status"
	kill -CONT "$recorder"
	wait "$recorder"
	grep 'sideband records were lost' summary
}

stop_filter_is_no_loss() {
	taskset -c 0 ptcap --no-embed -o stopped.bin --filter "tracestop spin @ $BUILD/workloads/turns" -- \
		"$BUILD/workloads/turns" again >ran 2>summary
	grep 'a stop filter was reached' summary
	grep ' 0 gaps' summary
	[ -s ran ]
}

guest() {
	[ "$KERNEL" = 6.1 ] || check "the checklist for real hardware passes" "$TOP/tests/hardware/run"
	insmod "$MODULE"
	check "a stalled reader reports gaps" stall_reader stalled.bin
	check "a reader keeps up beside five busy tasks" keeps_up
	check "lost sideband is reported" lose_sideband
	check "so it is at the very end" lose_the_last_sideband
	check "a stop filter ends the trace, not the command" stop_filter_is_no_loss
	pt-model drop-pmi
	check "gaps are found without PMIs too" stall_reader no-pmi.bin
}

only_gaps() {
	local gaps

	gaps=$(count gaps "$1")
	[ "$gaps" -ge 1 ]
	equal 0 "$(count errors "$1")"
	perf_script -i "$1" --itrace=e >errors
	equal "$gaps" "$(grep -c 'Lost trace data' errors)"
	equal "$gaps" "$(wc -l <errors)"
}

host() {
	check "both decoders find the gaps, and no error" only_gaps stalled.bin
	check "so they do without PMIs" only_gaps no-pmi.bin
	check "the busy trace decodes" decodes busy.bin
	check "it lapped its ring" test "$(count 'trace bytes' busy.bin)" -gt $((3 * 256 << 10))
}

scenario --append vdso=0
