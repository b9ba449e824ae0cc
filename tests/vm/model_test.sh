#!/bin/bash
# SPDX-License-Identifier: MIT
# The model refuses what silicon refuses, and the machine notices misuse. Drives the MSRs directly.

# shellcheck source=tests/vm/lib.sh
. "$(dirname "$0")/lib.sh"

BASE=0x560 POINTERS=0x561 CTL=0x570 STATUS=0x571 ADDRESS=0x580
TRACE=1 USER_BRANCHES=0x2008 TOPA=0x100 ERROR=0x10 STOPPED=0x20

# Memory that the kernel is told to leave alone.
TABLE=0x8000000 REGION=0x8001000

# shellcheck disable=SC2016
RESERVE='memmap=64K$0x8000000'

# poke FILE OFFSET VALUE...: writes 64-bit values.
poke() {
	perl -e 'print pack "Q*", map hex, @ARGV' "${@:3}" |
		dd of="$1" bs=8 seek=$(($2)) oflag=seek_bytes conv=notrunc status=none
}

wrmsr() {
	poke /dev/cpu/0/msr "$1" "$(printf %x "$2")"
}

rdmsr() {
	dd if=/dev/cpu/0/msr bs=8 count=1 skip=$(($1)) iflag=skip_bytes status=none | od -An -td8 | xargs
}

faults() {
	exits 1 wrmsr "$@"
}

# start POINTERS: traces CPU 0 into one page, with STOP.
start() {
	poke /dev/mem "$TABLE" "$(printf %x $((REGION | 0x10)))" "$(printf %x $((TABLE | 1)))"
	wrmsr "$BASE" "$TABLE"
	wrmsr "$POINTERS" "$1"
	wrmsr "$STATUS" 0
	wrmsr "$CTL" $((TRACE | USER_BRANCHES | TOPA))
}

faults_while_tracing() {
	start 0x7f
	faults "$STATUS" 0
	faults "$CTL" $((TRACE | TOPA))
	wrmsr "$CTL" 0
}

stops_when_full() {
	pt-model stale-pointers
	start 0x7f
	taskset -c 0 true
	equal $((0x7f)) "$(rdmsr "$POINTERS")"
	wrmsr "$CTL" 0
	equal $((4096 << 32 | 0x7f)) "$(rdmsr "$POINTERS")"
	equal $((STOPPED)) $(($(rdmsr "$STATUS") & (STOPPED | ERROR)))
	equal ' 02 82 02 82' "$(dd if=/dev/mem bs=4 count=1 skip=$((REGION / 4)) status=none | od -An -tx1)"
}

vmxon_ends_tracing() {
	start 0x7f
	pt-model vmxon
	equal 0 $(($(rdmsr "$CTL") & TRACE))
	faults "$CTL" $((TRACE | USER_BRANCHES | TOPA))
	pt-model -vmxon
}

# The 32-bit workload is static, so its instructions are the same on every run.
counts_instructions() {
	local counted traced

	counted=$(perf stat -x, -e instructions:u "$BUILD/workloads/i386" 2>&1 | cut -d, -f1)
	perf record -q -N -B --no-bpf-event --per-thread -e intel_pt//u "$BUILD/workloads/i386"
	traced=$(perf script --itrace=i1i -F ip | wc -l)
	equal "$traced" "$counted"
}

misuse() {
	start $((4096 << 32 | 0x7f))
	wrmsr "$CTL" 0
	perl -e 'print "\xaa" x 4096' | dd of=/dev/mem bs=4096 seek=$((REGION / 4096)) status=none
	pt-model poison
	start 0x7f
	echo c >/proc/sysrq-trigger
}

guest() {
	modprobe msr allow_writes=on
	[ "$1" != misuse ] || misuse
	check "a reserved bit faults" faults "$CTL" $((1 << 18))
	check "an unsupported MTC period faults" faults "$CTL" $((1 << 14))
	check "a non-canonical filter faults" faults "$ADDRESS" $((1 << 47))
	check "writes fault while tracing" faults_while_tracing
	check "STOP leaves the offset at the region's size, hidden until TraceEn clears" stops_when_full
	check "VMXON clears TraceEn and refuses it" vmxon_ends_tracing
	check "the PMU counts instructions" counts_instructions
}

host() {
	check "each fault has its reason" equal 6 "$(grep -c '^#GP: cpu 0: write of .*: ' model.log)"
}

WITHOUT_MODULE=1 MODEL='' scenario --kernel 6.1 --model count --append "$RESERVE"

check "misuse fails the run" exits 125 "$TOP/tests/machine/run" --out crash --memory 256M \
	--dump vmcore --append "$RESERVE" "$SCENARIO" misuse
check "an illegal offset is an operational error" grep 'offset is outside' crash/model.log
check "a write to a free page is reported" grep 'written to a free page' crash/model.log
check "a panic leaves an ELF dump" grep VMCOREINFO <(readelf -n vmcore)
