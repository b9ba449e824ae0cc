#!/bin/bash
# SPDX-License-Identifier: MIT
# Triggers freeze the rings at the rare event.

# shellcheck source=tests/vm/recorder.sh
. "$(dirname "$0")/recorder.sh"

# served NAME COUNT DELAY ARGUMENT...: COUNT slow requests, each once the trigger is armed again.
served() {
	local name=$1 count=$2 delay=$3 line
	shift 3

	mkfifo "$name.in" "$name.err"
	exec 6<>"$name.in"
	ptcap --no-embed -o "$name.bin" --switch-output "$@" -- \
		server $((count * 50 + 1)) "$delay" wait <&6 2>"$name.err" &
	echo >&6
	while read -r line; do
		echo "$line"
		[[ $line != *'tracing again'* ]] || echo >&6
	done <"$name.err"
	wait $!
}

attached() {
	mkfifo requests
	exec 6<>requests
	server 51 1 wait <&6 &
	eventually grep -q libc /proc/$!/maps
	steered attached -p $! --trigger cache_miss
	printf '\n\n' >&6
	wait "$recorder"
}

counts_missed() {
	record missed --trigger parse -- server 2000 0
	grep -E '[0-9]+ triggers fired during a save' missed.err
}

# The server waits on one CPU while the other makes more sideband than is kept.
on_a_quiet_cpu() {
	record quiet -m 64K --trigger syscalls:sys_enter_clock_nanosleep -- taskset -c 0 \
		sh -c "{ $(deep_churn) 40; echo; } | taskset -c 1 server 50 1 wait"
}

guest() {
	insmod "$MODULE"
	if [ "$1" = user ]; then
		check "100 calls" served call 100 1 --trigger cache_miss
		check "slow calls" served slow 3 600 --trigger-slow serve:500ms --switch-max-files 2
		check "a running process" attached
		check "the first instruction" record first --trigger main -- server 1 0
		check "the third hit" record third --trigger cache_miss --trigger-after 3 -- server 150 1
		check "a delay" record late --trigger cache_miss --trigger-after 1h -- server 100 1
		check "a program that starts later" record later \
			--trigger "cache_miss@$(type -P server)" -- sh -c '(sleep 1; echo) | server 50 1 wait'
		check "missed triggers are counted" counts_missed
	else
		check "a tracepoint" served tracepoint 2 1 --trigger syscalls:sys_enter_clock_nanosleep
		check "a kernel function" served kernel 2 1 --trigger hrtimer_nanosleep@kernel
		check "a slow kernel function" served kslow 2 600 --trigger-slow hrtimer_nanosleep@kernel:500ms
		check "a trigger on a quiet CPU" on_a_quiet_cpu
		check "an unknown name" refused 'did you mean cache_miss\?' \
			ptcap --trigger cache_mis@server server 1 0
	fi
	hand_over
}

# ends_in PATTERN FILE: where its last branch that has a target goes.
ends_in() {
	[[ $(ptcap-decode -i "$2" --itrace=b -F addr,sym --strict |
		awk '$2 != 0 { last = $NF } END { print last }') =~ $1 ]]
}

ends_at_the_call() {
	ends_in '^cache_miss$' "$1"
	equal '50 1' "$(calls_of serve "$1") $(calls_of cache_miss "$1")"
}

ends_at_the_return() {
	ends_in '^serve$' "$1"
	equal '50 1' "$(calls_of serve "$1") $(calls_of usleep@plt "$1")"
}

ends_in_the_sleep() {
	ends_in nanosleep "$1"
	equal 1 "$(calls_of cache_miss "$1")"
}

# files COUNT CHECK FILE...
files() {
	equal "$1" $(($# - 2))
	each "${@:2}"
}

host() {
	if [ "$1" = user ]; then
		check "100 files end at the call" files 100 ends_at_the_call call.bin.*
		check "the newest two end with the slow call" files 2 ends_at_the_return slow.bin.*
		check "perf decodes a snapshot" each perf_agrees slow.bin.*
		check "the running process's ends at the call" ends_at_the_call attached.bin
		check "a trigger at once" ends_in '^main$' first.bin
		check "the third hit has two before it" equal 3 "$(calls_of cache_miss third.bin)"
		check "no trigger before the delay" ends_in _exit late.bin
		check "the later program's ends at the call" ends_at_the_call later.bin
	else
		check "the quiet CPU's snapshot holds its trigger" equal 1 "$(calls_of cache_miss quiet.bin)"
		for name in tracepoint kernel kslow; do
			check "$name: two files end in the sleep" files 2 ends_in_the_sleep $name.bin.*
		done
	fi
}

scenario --timeout 900 --name user --kernel 6.1 --append vdso=0
scenario --timeout 900 --name kernel --kernel 6.12 --append vdso=0
