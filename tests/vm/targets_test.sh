#!/bin/bash
# SPDX-License-Identifier: MIT
# Choosing what is traced, and when.

# shellcheck source=tests/vm/recorder.sh
. "$(dirname "$0")/recorder.sh"

start_busy() {
	mkfifo to-busy from-busy
	busy <to-busy >from-busy &
	busy=$!
	exec 6>to-busy 7<from-busy
	poke
	eventually grep -q second /proc/"$busy"/task/*/comm
}

# Returns once a new thread and a new child have run.
poke() {
	echo >&6
	read -r -u 7
}

# while_poked NAME ARGUMENT...
while_poked() {
	steered "$@"
	poke
	taskset -c 1 sleep 0.2
	stop
}

until_interrupted() {
	steered everything
	poke
	kill -INT "$recorder"
	wait "$recorder"
}

until_it_exits() {
	mkfifo line
	sh -c 'read _ <line; branches' &
	steered exited -p $!
	echo >line
	wait "$recorder"
}

controlled() {
	steered control -D -1 -p "$busy" --filter "filter work @ $(type -P busy)"
	poke
	tell enable
	poke
	poke
	tell disable
	poke
	stop
}

guest() {
	local program
	program=$(type -P branches)

	insmod "$MODULE"
	start_busy
	check "-p" while_poked process -p "$busy"
	check "-p through the kernel's driver" while_poked process-perf -p "$busy" --driver=perf
	check "-t" while_poked thread -t "$(grep -l second /proc/"$busy"/task/*/comm | cut -d/ -f5)"
	check "-C" while_poked cpu -C 1
	check "every CPU until SIGINT" until_interrupted
	check "--control" controlled
	exec 6>&-
	check "-p ends with its target" until_it_exits
	check "-D" record delayed -D 1h -- branches
	check "-D with a window" record window -D 1-1h -- sh -c 'sleep 1; branches'
	check "--max-size" record limited --max-size 100K -- branches 100000000
	check "--filter" record filter --filter "filter unwind / sort @ $program" -- branches
	check "--filter with a stop" record stop --filter "tracestop sort @ $program" -- branches
	check "--filter suggests names" refused 'did you mean dispatch\?' \
		ptcap --filter "filter despatch @ $program" branches
	hand_over
}

threads_in() {
	ptcap-decode -i "$1" --itrace=b -F comm --strict | sort -u | xargs
}

has_threads() {
	equal "$1" "$(threads_in "$2")"
}

old_and_new_processes() {
	decodes everything.bin
	[[ $(threads_in everything.bin) = *bash*busy*child* ]]
}

one_cpu() {
	equal '[001]' "$(ptcap-decode -i cpu.bin --itrace=b -F cpu --strict | sort -u | xargs)"
}

only_while_enabled() {
	equal 2 "$(ptcap-decode -i control.bin --itrace=b -F comm,tid --strict | sort -u | grep -c later)"
}

within_the_limit() {
	local bytes
	bytes=$(count 'trace bytes' limited.bin)

	((bytes > 80 * 1024 && bytes <= 100 * 1024))
	equal 0 "$(count errors limited.bin)"
}

only_the_range() {
	equal 'sort unwind' "$(ptcap-decode -i filter.bin --itrace=i0ns -F ip,sym --strict |
		awk '{ print $2 }' | sort -u | xargs)"
	equal 20 "$(ptcap-decode -i filter.bin --itrace=i0ns -F ip,sym,symoff | grep -c ' sort+0x0$')"
}

host() {
	check "every thread and child is named" has_threads 'busy child first later second' process.bin
	check "the same through the kernel's driver" \
		has_threads 'busy child first later second' process-perf.bin
	check "perf agrees on an attached process" perf_agrees process.bin
	check "one thread alone" has_threads second thread.bin
	check "one CPU alone" one_cpu
	check "running processes are included" old_and_new_processes
	check "tracing follows --control" only_while_enabled
	check "a child of the target is followed" equal 20 "$(calls_of sort exited.bin)"
	check "nothing before the delay" equal 0 "$(count branches delayed.bin)"
	check "everything in the window" equal 20 "$(calls_of sort window.bin)"
	check "the size is within the limit" within_the_limit
	check "the filter's range and nothing else" only_the_range
	check "a stop ends the trace" equal '1 0' \
		"$(calls_of unwind stop.bin) $(calls_of qsort@plt stop.bin)"
}

scenario --timeout 900 --kernel 6.12 --append vdso=0
