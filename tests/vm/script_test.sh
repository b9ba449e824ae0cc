#!/bin/bash
# SPDX-License-Identifier: MIT
# ptcap-decode prints what perf script prints, on ptcap's recordings and on perf's with samples.

# shellcheck source=tests/vm/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/oracle/script.sh
. "$TOP/tests/oracle/script.sh"

CLOCK=cpu-clock/period=300000/u

by_ptcap() {
	local name=$1
	shift

	check "ptcap records $name" ptcap -q -o "$OUT/$name.data" "$@"
}

by_perf() {
	local name=$1
	shift

	check "perf records $name" perf record -q -N --no-bpf-event -o "$name.data" "$@"
	cp "$name.data" "$OUT"
}

guest() {
	PATH=$BUILD/workloads:$PATH
	check "the module loads" insmod "$MODULE"
	by_ptcap threads threads branches 2
	by_ptcap cyc -e intel_pt/cyc/u branches 5
	by_ptcap timeless -e intel_pt/tsc=0,mtc=0/u branches 5
	by_ptcap snapshot -S -m 16K branches 100
	by_ptcap filter --filter "filter sort @ $(type -P branches)" branches
	by_ptcap tracepoints -e intel_pt//u -e 'sched:sched_process_*' threads
	# The command stops the recorder for a while, so that nobody empties the ring.
	# shellcheck disable=SC2016
	by_ptcap gaps -m 16K sh -c 'kill -STOP $PPID; branches 60; kill -CONT $PPID; sleep 0.3; branches 2'
	by_ptcap kernel -e intel_pt// branches 1
	by_ptcap inlined inlined
	check "the module unloads" rmmod ptcap
	by_perf samples -e intel_pt//u -e "$CLOCK" -e page-faults/period=5/u -d branches
	by_perf chains -e intel_pt//u -e "${CLOCK/\//\/call-graph=fp,}" -e sched:sched_switch/call-graph=fp/ threads
}

inlined_frames() {
	local address

	decode -i inlined.data --itrace=i7ig -F ip,sym --inline -S main >actual
	address=$(awk '$2 == "inner" { print $1; exit }' actual)
	addr2line -f -i -e "$BUILD/workloads/inlined" "$address" | awk 'NR % 2' >expected
	equal "inner outer main" "$(paste -s -d ' ' expected)"
	equal "inner (inlined) outer (inlined) main" "$(grep -m 3 " $address " actual | cut -c 19- | paste -s -d ' ')"
}

host() {
	local name

	for name in threads cyc timeless snapshot filter tracepoints gaps samples chains; do
		basic_options | matrix "$name.data"
	done
	check "the kernel's code comes out for perf" decode -i kernel.data --extract code
	basic_options | sed "s|^|--symfs code --kallsyms code/kallsyms |" | matrix kernel.data
	check "--inline gives the frames that addr2line gives" inlined_frames
	matrix samples.data <<-'END'
		--no-itrace
		--itrace=Ge
		--itrace=L8e -F+brstack
		--itrace=e -F+addr,+insn,+misc --header
		--itrace=c --switch-on page-faults/period=5/u --switch-off cpu-clock/period=300000/u
	END
	matrix chains.data <<-'END'
		--itrace=e -G
		--itrace=i1000ig -F sw:comm,ip,sym
	END
}

scenario --kernel 6.12 --append 'vdso=0'
