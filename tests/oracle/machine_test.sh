#!/bin/bash
# SPDX-License-Identifier: MIT
# The PT machine's proof: the kernel's own driver and stock perf, both written for real CPUs, record
# on it and decode exactly the branches that it executed.
# No sanitizers: none of our code runs.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/oracle/lib.sh
. "$TOP/tests/oracle/lib.sh"

decodes() {
	same_as_log "$recordings/$1.log" perf_script -i "$recordings/$1.data"
}

decodes_per_thread() {
	PER_THREAD=1 decodes "$1"
}

# The first line is where the decoder began.
decodes_the_tail() {
	perf_script -i "$recordings/snapshot.data" --itrace=be -F ip,addr |
		awk 'NR > 1 { print $1, $3 }' >decoded
	tail -n "$(wc -l <decoded)" "$recordings/snapshot.log" | cut -d' ' -f6,7 >logged
	same logged decoded
}

# has_packets NAME PATTERN...
has_packets() {
	local pattern

	perf_script -i "$recordings/$1.data" -D --itrace=e >packets
	for pattern in "${@:2}"; do
		grep -E -m1 "$pattern" packets
	done
}

# errors NAME: the text of each.
errors() {
	perf_script -i "$recordings/$1.data" --itrace=e -F ip | sed -n 's/.* code [0-9]*: //p'
}

counts_instructions() {
	equal "$(logged_instructions "$recordings/per-cpu.log")" \
		"$(perf_script -i "$recordings/per-cpu.data" --itrace=i1i -F ip | wc -l)"
}

reports_overflows() {
	errors overflow >reported
	grep overflow "$recordings/overflow.log" | sed 's/.*/Overflow packet/' >logged
	same logged reported
}

loses_data() {
	errors gaps | grep 'Lost trace data'
}

carries_values() {
	perf_script -i "$recordings/ptwrite.data" --itrace=we -F synth | awk '{ print $4 }' >decoded
	for i in {0..9}; do
		printf '%#x\n0xfeedface0000000%d\n' "$i" "$i"
	done >written
	same written decoded
}

for kernel in 6.1 6.12; do
	recordings=$("$TOP/tests/oracle/record" "$kernel") || exit
	check "$kernel: per-thread" decodes_per_thread per-thread
	check "$kernel: snapshot" decodes_the_tail
	for name in per-cpu kernel cyc filter; do
		check "$kernel: $name" decodes "$name"
	done
done

recordings=$("$TOP/tests/oracle/record") || exit
check "timeless" decodes_per_thread timeless
for name in threads system-wide noretcomp i386 compressed unkind; do
	check "$name" decodes "$name"
done
check "perf counts the instructions that the model retired" counts_instructions
check "PTWRITE carries its values" carries_values
check "overflows are the only errors in a trace that has them" reports_overflows
check "a stalled reader loses data" loses_data
check "cyc gives timing packets" has_packets cyc ' CYC 0x' ' MTC 0x' ' TMA ' ' CBR '
check "the kernel's trace has PIP" has_packets kernel ' PIP '
check "unkind gives long TNT, PAD and 8-byte IPs" has_packets unkind ': +02 a3 ' ' PAD$' ': +cd '
