#!/bin/bash
# SPDX-License-Identifier: MIT
# ptcap-decode prints what perf script prints, on stock perf's recordings.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/oracle/script.sh
. "$TOP/tests/oracle/script.sh"

R=$("$TOP/tests/oracle/record") || exit 1

for name in per-thread per-cpu cyc filter snapshot kernel threads system-wide noretcomp timeless \
	ptwrite i386 tracepoint compressed unkind overflow; do
	basic_options | matrix "$R/$name.data"
done

# perf leaves a torn packet at each gap, and what a decoder makes of that is chance. ptcap's files
# have none, and are compared whole in the scenario of this name.
agrees_around_gaps() {
	perf_script -i "$R/gaps.data" --itrace=be --ns >perf.txt
	ptcap-decode -i "$R/gaps.data" --itrace=be --ns >ours.txt
	cmp <(head -n 5000 perf.txt) <(head -n 5000 ours.txt)
	grep 'Lost trace data' perf.txt >lost.txt
	grep 'Lost trace data' ours.txt | cmp lost.txt -
	ptcap-decode -i "$R/gaps.data" --itrace=ce-l >ours.txt
	exits 1 grep -q 'Lost trace data' ours.txt
}
check "gaps.data up to its first gap, and each gap" agrees_around_gaps

# Once through each option is enough for the sanitizers.
thorough=(threads kernel per-thread)
[[ $BUILD != */sanitized ]] || thorough=(threads)
for name in "${thorough[@]}"; do
	more_options | matrix "$R/$name.data"
done

# The last thread to appear, and an address in collatz().
read -r pid tid address < <(perf_script -i "$R/threads.data" --itrace=b -F pid,tid,ip -S collatz |
	awk -F '[ /]+' '!seen[$3]++ { last = $2 " " $3 " " $4 } END { print last }')
cpu=$(perf_script -i "$R/threads.data" --itrace=b -F cpu | awk -F '[][]' 'END { print $2 + 0 }')
matrix "$R/threads.data" <<END
--itrace=be --time 20%-90%
--call-ret-trace --time 50%/2
--itrace=b --reltime --time 0.01,999
--itrace=b -C $cpu
--itrace=b -c branches
--call-trace --tid $tid
--itrace=b --pid $pid -S collatz,work
--itrace=b -S 0x$address --addr-range 16
--call-ret-trace --graph-function sort,unwind
--itrace=c -F+srcline --dsos branches
--itrace=c -F+srcline --dsos threads --full-source-path
--insn-trace -F+srccode -S sort,dispatch
--ns --itrace=bep -F pid,tid,time,flags,ip,addr,sym,symoff,synth,dso,event,period
--itrace=i100usle -F pid,ip,brstack
END
matrix "$R/cyc.data" <<'END'
--itrace=b -F+ipc
--insn-trace -F+ipc
--itrace=i1us --ns
END
# Only a long trace is sure to have a PSB with an address.
matrix "$R/unkind.data" <<<'--itrace=qqi'
# Without time, a trace of several tasks has errors, after which we recover sooner than perf.
matrix "$R/per-thread.data" <<<'--itrace=bZ'
matrix "$R/timeless.data" <<<'--itrace=i3000t'
matrix "$R/overflow.data" <<<'--itrace=ce-o'
matrix "$R/ptwrite.data" <<<'--itrace=wg'
matrix "$R/kernel.data" <<<'--itrace=c --show-kernel-path --show-text-poke-events'
matrix "$R/system-wide.data" <<<'--itrace=e --show-task-events --show-switch-events -F+misc'
matrix "$R/tracepoint.data" <<<'--itrace=e -F trace:comm,tid,event,trace --header'

# The frequency from before a span is shown with the first thing in it, which here is a PSB.
span_opens_with_psb() {
	local time

	time=$(perf_script -i "$R/threads.data" --itrace=p --ns -F time,event |
		awk '$2 == "psb:" { time = $1 } END { sub(/:/, "", time); print time }')
	as_perf -i "$R/threads.data" --itrace=bp --ns --time "$time,"
}
check "--time from a PSB on" span_opens_with_psb

# perf can seek past a later span, so the oracle is its whole output.
several_spans() {
	local times

	perf_script -i "$R/per-cpu.data" --itrace=b --ns -F time,ip >whole
	mapfile -t times < <(awk -F : '{ print $1 }' whole | uniq | tr -d ' ' |
		awk '{ time[NR] = $1 } END { for (i = 1; i <= 4; i++) print time[int(NR * i / 5)] }')
	awk -v list="${times[*]}" 'BEGIN { split(list, t, " ") } { time = $1 + 0 }
		(time >= t[1] && time <= t[2]) || (time >= t[3] && time <= t[4])' whole >expected
	decode -i "$R/per-cpu.data" --itrace=b --ns -F time,ip \
		--time "${times[0]},${times[1]} ${times[2]},${times[3]}" >actual
	same expected actual
}
check "--time with several spans has all of each, ends included" several_spans

# perf misplaces the trace in a pipe-mode file that it opens by name.
pipe() {
	perf_script -i - --itrace=bep < <(cat "$R/pipe.data") >expected
	decode -i - --itrace=bep < <(cat "$R/pipe.data") >actual
	same expected actual
	decode -i "$R/pipe.data" --itrace=bep | cmp - actual
	same_as_log "$R/pipe.log" decode -i "$R/pipe.data"
}
check "a pipe, or a file of one, gives perf's text and the model's branches" pipe

mispredicted() {
	local options=(-i "$R/per-cpu.data" --itrace=i1000il2 -F brstack)

	printf '[intel-pt]\n\tmispred-all = on\n' >config
	PERF_CONFIG=config perf script -f "${options[@]}" >expected
	grep -c /M/ expected
	PERF_CONFIG=config decode "${options[@]}" | cmp - expected
	decode --config intel-pt.mispred-all=on "${options[@]}" | cmp - expected
}
check "intel-pt.mispred-all, from a file and from --config" mispredicted
