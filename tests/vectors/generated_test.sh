#!/bin/bash
# SPDX-License-Identifier: MIT
# Made-up runs, each with its own mix of packets, must give perf's text. SEEDS overrides their list.

# shellcheck source=tests/vectors/lib.sh
. "$(dirname "$0")/lib.sh"

same_as_perf() {
	perf_script "$@" >expected
	[ -s expected ]
	ptcap-decode -i perf.data -j1 "$@" | diff expected - | head -n 20
	without_avx2 ptcap-decode -i perf.data -j3 "$@" | diff expected - | head -n 20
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

for seed in ${SEEDS:-$(seq 10)}; do
	check "seed $seed" run_seed "$seed"
done
