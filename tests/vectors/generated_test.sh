#!/bin/bash
# SPDX-License-Identifier: MIT
# Made-up runs, each with its own mix of packets, must give perf's text. SEEDS overrides their list.

# shellcheck source=tests/vectors/lib.sh
. "$(dirname "$0")/lib.sh"

same_as_perf() {
	perf_script -i perf.data "$@" >expected
	ptcap-decode -i perf.data -j1 "$@" >actual
	same expected actual
	without_avx2 ptcap-decode -i perf.data -j3 "$@" >actual
	same expected actual
}

run_seed() {
	local time=time,
	made_up_run "$1" 20000
	[ "$RUN_HAS_TSC" = 1 ] || time=
	same_as_perf --ns --itrace=bxe -F "${time}event,flags,ip,addr"
	# No flags: on these events perf repeats those of the last branch.
	same_as_perf --ns --itrace=bwpe -F "${time}event,ip,addr,synth"
	same_as_perf --ns --itrace=i1ie -F "${time}flags,ip,insnlen"
	same_as_perf --ns --itrace=qibxe -F "${time}event,flags,ip,addr"
	same_as_perf -D
}

# So short a period often ends between two readings of the clock, and the next one sets it back.
periods_and_cycles() {
	made_up_run "$1" 20000
	same_as_perf --ns --itrace=i20nse -F time,period,ip
	same_as_perf --ns --itrace=i200nse -F time,period,ip
	same_as_perf --itrace=be -F flags,ip,ipc
}

# The packets that runs never have.
rare_packets() {
	link 64 code "$VECTORS/packets.s" - <<-'END'
		a: nop
		psb; vmcs 0x7000; pip 0x5000, 1; mnt 0x1122334455667788; psbend; stop; pad 20
		mode 32, 1; mode 16; tsx 0, 1; pgd; pge a, 4; long_tnt T; ptw 1, 8, 1; ptw 2
		pt_mwait 0x21, 3; pwre 0x2180; exstop 1; pwrx 0xd62; evd 1, 0xdead; cfe 8, 0x20, 1
		bbp 4; bip 1, 0x0606060606060606; mtc 1; bip 31, 0; bbp 1, 4; bip 2, 7, 4; bep 1; tnt N
		bytes 0xff, 0xff, 0x02, 0x05, 0xad, 0x99, 0x23, 0x02, 0xc3, 0x00, 0x02, 0x82, 0x06; pad 16
	END
	objcopy --dump-section .trace=trace.pt code
	wrap_tool perf.data trace.pt
	same_as_perf -D
}

check "the text of every packet" rare_packets
for seed in ${SEEDS:-1 2 3 4 10 12}; do
	check "seed $seed" run_seed "$seed"
done
for seed in 2 4 12; do
	check "sample periods and IPC, seed $seed" periods_and_cycles "$seed"
done
