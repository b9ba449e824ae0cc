#!/bin/bash
# SPDX-License-Identifier: MIT
# ptcap takes turns with perf, with other sessions and with VMX, and says who is in the way.

# shellcheck source=tests/vm/driver.sh
. "$(dirname "$0")/driver.sh"

PERF=(timeout 100 perf record -q -N -B --no-bpf-event --synth=no)
KERNEL_TEXT='filter 0xffffffff81000000/0x1000000'

perf_with_filter() {
	"${PERF[@]}" -e intel_pt//k --filter "$KERNEL_TEXT" -o "$1" -- true
	cp "$1" "$OUT"
}

perf_first() {
	start_recorder "${PERF[@]}" -e intel_pt//u -o held.data "$@"
	refused 'in use by perf.*end that recording' ptcap -o never.bin -- true
	refused 'in use by perf' ptcap --status
	[ ! -e never.bin ]
	finish
}

ptcap_first() {
	WORK=turns start_recorder ptcap --no-embed -o first.bin
	for target in --per-thread -a; do
		"${PERF[@]/-q/-d}" -e intel_pt//u -o never.data "$target" -- true 2>refusal && return 1
		grep -i busy refusal
	done
	refused 'another ptcap session has CPU 0' ptcap -o never.bin -- true
	finish
	cp first.bin "$OUT"
}

two_sessions() {
	start_recorder ptcap -C 0 -m 1536K --no-embed -o cpu0.bin
	taskset -c 0 sleep 0.1
	ptcap -C 1 -S -m 64K --no-embed -o cpu1.bin -- taskset -c 1 ptcap --status >report
	cat report
	grep -A1 "pid $recorder, uid 0, stream mode, running" report |
		grep -E 'cpu 0: ring 1.5 MiB, [1-9][0-9]* bytes, [0-9]+ gaps'
	grep -A1 'ring mode, running' report | grep 'cpu 1: ring 64'
	grep -x 'ready to trace on 0 of 2 CPUs' report
	finish
	cp cpu0.bin cpu1.bin "$OUT"
}

# sysfs has what the kernel's own driver read from CPUID.
status_agrees_with_sysfs() {
	local caps=/sys/bus/event_source/devices/intel_pt/caps offered=0 period

	ptcap --status >report
	cat report
	grep -x "address filters: $(<$caps/num_address_ranges)" report
	read -ra periods < <(sed -n s/mtc_period://p report)
	for period in "${periods[@]}"; do
		offered=$((offered | 1 << period))
	done
	equal "$(<$caps/mtc_periods)" "$(printf %x "$offered")"
	grep -x 'sessions: none' report
	grep -x 'ready to trace on 2 of 2 CPUs' report
}

vmx_takes_over() {
	ptcap --no-embed -o vmx.bin -- sh -c 'pt-model vmxon; taskset -c 0 turns; taskset -c 1 turns' 2>summary &&
		return 1
	grep 'refuses to trace while virtualization is on' summary
	refused 'virtualization is on.*unload kvm_intel' ptcap -o never.bin -- true
	refused 'virtualization is on' ptcap --status
}

guest() {
	check "--status says that the module is missing" \
		refused 'not loaded; run modprobe ptcap' ptcap --status
	insmod "$MODULE"
	check "--status gives the CPU's capabilities" status_agrees_with_sysfs
	check "perf on a task keeps ptcap out" perf_first
	check "so does perf on one CPU" perf_first -C 1
	check "perf records with a kernel filter" perf_with_filter before.data
	check "ptcap keeps perf and a second ptcap out" ptcap_first
	check "perf records with the same filter again" perf_with_filter after.data
	check "sessions on different CPUs run at once" two_sessions
	check "VMX ends a recording and refuses the next" vmx_takes_over
	pt-model -vmxon
	check "without VMX, it records again" ptcap --no-embed -o again.bin -- true
	last_act 'busybox reboot -f'
}

holds_trace() {
	[ "$(timeout 100 perf report -f -D -i "$1" | grep -c TIP.PGE)" -gt 0 ]
}

host() {
	check "perf's filter worked before ptcap" holds_trace before.data
	check "and after it" holds_trace after.data
	check "the refusals left ptcap's recording whole" decodes first.bin
	for file in cpu0.bin cpu1.bin; do
		check "$file holds a trace" test "$(count branches $file)" -gt 0
	done
	check "the machine rebooted while tracing" grep -q 'reboot: Restarting system' console.log
}

scenario --append 'vdso=0 loglevel=7'
