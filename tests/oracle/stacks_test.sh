#!/bin/bash
# SPDX-License-Identifier: MIT
# The call stacks of real programs are those that their source and the model's log say.

# shellcheck source=tests/oracle/stacks.sh
. "$(dirname "$0")/stacks.sh"

PROGRAM=$OWN/workloads/stacks

# The stacks that end in a probe, without weights, C library frames or the parts that GCC splits off.
probes() {
	sed -n -E 's/ [0-9]+$//; s/;[a-z]+\.cold//g; s/^[^;]*;//; s/.*;main;/main;/
		s/;[A-Za-z_]*kill;/;kill;/; s/^(__start_context|libc[^;]*);//; /;at_[a-z]+$/p' | sort -u
}

expected_probes() {
	sort <<-EOF
		main;at_end
		main;even;at_bounce
		main;faulty;at_rescue
		main;faulty;trap;on_signal;at_handler
		main;jumper;at_landing
		main;nest;[uncertain];nest;at_doubt
		main;scheduler;at_scheduler
		main;signalled;kill;on_signal;at_handler
		main;tail_first;tail_second;at_tail
		main;through_retpoline;at_retpoline
		ping;at_ping
		pong;at_pong
		twin;at_twin
	EOF
}

# probed NAME OPTION...
probed() {
	stacks "$@" | probes | grep -v at_child >found
	expected_probes >expected
	same expected found
}

forked() {
	equal 'main;parent;at_child' "$(stacks timed | probes | grep at_child)"
}

# Names each address as the unstripped file does.
stripped() {
	nm "$PROGRAM" | awk '{ sub(/^0*/, "", $1); print "s/stripped+0x" $1 "\\b/" $3 "/g" }' >names.sed
	stacks stripped | sed -f names.sed | probes >found
	expected_probes >expected
	same expected found
}

thrown() {
	equal 'main;at_end main;catcher;at_catch main;catcher;guarded;at_cleanup' \
		"$(stacks throws | probes | xargs)"
	stacks throws | lacks -F '[uncertain]'
	equal '20 0' "$(show throws latency -S thrower | rows | head -n 1 | awk '{ print $1, $2 }')"
}

deep_start() {
	stacks deep >folded
	grep -q '^stacks;\[uncertain\];[^;]*;main;diver;dive;dive;dive;dive;at_bottom ' folded
	lacks -v '^stacks;\[uncertain\]' folded
	equal '0 4' "$(show deep latency -S dive | rows | awk '{ print $1, $2 }')"
	show deep report --sort symbol | rows >profile
	equal "$(grep ';dive[; ]' folded | sum 0)" "$(awk '$NF == "dive" { print $5 }' profile)"
}

interrupted() {
	stacks kernel >folded
	grep -qE ';main;signalled;[A-Za-z_]*kill;entry_SYSCALL_64;.*do_syscall_64;.*sys_kill ' folded
	grep -qE ';main;faulty;trap;asm_exc_invalid_op;exc_invalid_op[; ]' folded
	lacks -E '(do_syscall_64|asm_exc_invalid_op);(.*;)?(on_signal|fib)[; ]' folded
}

# "NAME CALLS INSTRUCTIONS" for the program's functions, from the model's log.
logged_functions() {
	nm -S -n "$PROGRAM" | awk 'NF == 4 && $3 ~ /[tT]/ && $4 != "_start"' >symbols
	awk 'function value(hex, i, n) {
		for (i = 1; i <= length(hex); i++)
			n = 16 * n + index("0123456789abcdef", substr(hex, i, 1)) - 1
		return n
	}
	NR == FNR {
		start = value($1)
		entry[sprintf("%x", start)] = $4
		for (at = start + value($2) - 1; at >= start; at--)
			owner[sprintf("%x", at)] = $4
		next
	}
	$6 in owner { ran[owner[$6]] += $4 }
	$7 in entry && ($5 == "call" || ($5 == "jmp" && !($6 in owner && owner[$6] == entry[$7]))) {
		calls[entry[$7]]++
	}
	END { for (name in ran) print name, calls[name] + 0, ran[name] }' symbols "$1" | sort
}

# No call instruction leads to a handler or a coroutine.
like_log() {
	local uncalled='^(on_signal|ping|pong|twin|at_retpoline) '

	logged_functions "$OWN/timeless.log" | sed -E "s/${uncalled}[0-9]+/\1 -/" >logged
	show timeless report --sort symbol --dsos stacks | rows | awk '{ print $5, $4, $2 }' |
		sort | join - <(cut -d' ' -f1 logged) | sed -E "s/${uncalled}[0-9]+/\1 -/" >reported
	[ "$(wc -l <logged)" -gt 25 ]
	same logged reported
}

like_gcov() {
	cc -O0 --coverage -o counted "$TOP/tests/workloads/stacks.c"
	./counted
	gcov --json-format --stdout counted-stacks.gcda |
		jq -r '.files[].functions[] | select(.execution_count > 0) | "\(.name) \(.execution_count)"' |
		sort >expected
	show timeless report --sort symbol --dsos stacks | rows | awk '{ print $5, $4 }' | sort |
		join - <(cut -d' ' -f1 expected) >found
	same expected found
	grep -qx "fib $FIB_CALLS" found
}

# whole NAME: no instruction is lost or counted twice, with any number of threads.
whole() {
	local instructions

	instructions=$(counted "$1" instructions)
	stacks "$1" -j1 >one
	stacks "$1" -j3 >three
	same one three
	equal "$instructions" "$(sum 0 <one)"
	equal "# $instructions" "$(show "$1" report | grep -o '^# [0-9]*' | head -n 1)"
}

# The call stack of each instruction is not known to the log, but its depth after a gap is bounded.
after_gaps() {
	local gaps

	gaps=$(($(counted "$1" gaps) + $(counted "$1" errors)))
	[ "$gaps" -gt 0 ]
	stacks "$1" >folded
	grep -q "^\[$gaps gaps\? or errors\? in the trace\] 0$" folded
	grep -q '^[^;]*;\[uncertain\];' folded
	lacks -E '(;descend){102}|(;fall){7}|;sort;.*;sort[; ]' folded
	for format in report latency flamegraph; do
		show "$1" "$format" >shown
		grep -q "$gaps gaps\? or errors\? in the trace" shown
	done
}

# counted_once NAME OPTION...
counted_once() {
	show "$1" report "${@:2}" >shown
	grep "^# $(($(counted "$1" gaps "${@:2}") + $(counted "$1" errors "${@:2}"))) gaps\? or" shown
}

# gaps_in SPAN EXPECTED: every format counts so many gaps there.
gaps_in() {
	local options=(-i "$(recording gaps)" --time "$1")

	equal "$2" "$(counted gaps gaps --time "$1")"
	equal "$2" "$(ptcap-decode "${options[@]}" --format=json | grep -c '"type":"gap"' || true)"
	ptcap-decode "${options[@]}" --format=report >shown 2>summary
	grep -E " $2 gaps?\b" summary
	if [ "$2" = 0 ]; then lacks 'gaps\? or error' shown; else grep 'gaps\? or error' shown; fi
}

# seconds NANOSECONDS
seconds() {
	printf '%d.%09d' $(($1 / 10 ** 9)) $(($1 % 10 ** 9))
}

# The ring stays full for a while after the first loss.
gaps_in_spans() {
	local first start

	show gaps json --itrace=b >events
	read -r first start < <(jq -r -s '[first(.[] | select(.type == "gap")).time,
		map(select(.type == "branch"))[0].time] | join(" ")' events)
	gaps_in "0.1,$(seconds $((start + 1)))" 0
	gaps_in "$(seconds $((first - 1))),$(seconds $((first + 1)))" 1
	gaps_in "$(seconds $((first + 10))),$(seconds $((first + 20)))" 1
}

# Without times, every whole call of unwind() but the first is exactly as long as the others.
cut_calls_are_left_out() {
	show overflow latency --itrace=Z -S main,unwind | rows >table
	equal '0 -' "$(awk '$7 == "main" { print $1, $3 }' table)"
	[ "$(awk '$7 == "main" { print $2 }' table)" -gt 1 ]
	show overflow latency --itrace=Z -S unwind >table
	equal 2 "$(awk '/\|#/' table | wc -l)"
}

# The stubs that were entered have the names that objdump gives them, which perf's are not.
stub_names() {
	objdump -d -j .plt.sec "$PROGRAM" | sed -n -E 's/^0*([0-9a-f]+) <(.*@plt)>:$/\1 \2/p' >stubs
	awk 'NR == FNR { name[$1] = $2; next } $7 in name && $5 != "begin" { print name[$7] }' \
		stubs "$OWN/timeless.log" | sort | uniq -c | awk '{ print $2, $1 }' >expected
	show timeless report --sort symbol --dsos stacks | rows >profile
	awk '$5 ~ /^[a-z_].*@plt$/ { print $5, $4 }' profile | sort >found
	same expected found
}

# The file that ran is gone, and the recording has what is needed.
embedded_names() {
	stacks throws >expected
	mkdir empty
	stacks throws --symfs empty | grep -o '[^;]*@plt' | sort -u >found
	grep -o '[^;]*@plt' expected | sort -u >named
	grep -qx __cxa_finalize@plt found
	grep -qx strlen@plt named
	comm -23 named found | lacks .
}

check "tail calls, longjmp, signals and coroutines, without times" probed timeless
check "the same with times" probed timed
check "the same with the kernel's side" probed kernel
check "the same in a stripped file" stripped
check "a child process has its parent's stack" forked
check "C++ exceptions" thrown
check "a trace that starts deep in a stack" deep_start
check "system calls and exceptions lie on the code that they interrupt" interrupted
check "calls and instructions equal the model's log" like_log
check "calls equal gcov's" like_gcov
check "PLT stubs have their true names" stub_names
check "and keep them in a recording" embedded_names
for name in timed timeless kernel deep threads system-wide filter i386 pipe gaps overflow; do
	check "every instruction of '$name' is counted once" whole "$name"
done
check "stacks after lost data" after_gaps gaps
check "a loss counts once without times, too" counted_once gaps --itrace=Z
check "--time counts the gaps that meet its span, and no others" gaps_in_spans
check "stacks after overflows" after_gaps overflow
check "a call cut by a gap is no whole call" cut_calls_are_left_out
