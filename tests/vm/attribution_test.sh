#!/bin/bash
# SPDX-License-Identifier: MIT
# Every instruction goes to the thread that ran it, although perf's contexts are clones.

# shellcheck source=tests/vm/driver.sh
. "$(dirname "$0")/driver.sh"

# record NAME CPUS [OPTION...]
record() {
	local name=$1 cpus=$2
	shift 2
	pt-model "mark=$name"
	taskset -c "$cpus" ptcap --no-embed -o "$name.bin" "$@" -- "$BUILD/workloads/turns" >"$name.tasks"
	cp "$name".* "$OUT"
}

isolation_is() {
	equal "$1" "$(grep -qw pti /proc/cpuinfo && echo on || echo off)"
}

guest() {
	insmod "$MODULE"
	check "page-table isolation is ${1#pti-}" isolation_is "${1#pti-}"
	check "records tasks that share a CPU" record shared 1
	check "records tasks on both CPUs" record spread 0,1
	check "records with a filter" record filtered 1 --filter "filter spin @ $BUILD/workloads/turns"
}

# The log knows a thread by its page tables and FS base. Each must get one tid from the decoder,
# and that tid as many instructions as the log has.
counts_match_log() {
	local name=$1 decoder=$2

	awk -v mark="mark=$name" '/^mark=/ { on = $0 == mark; next } on' branches.log >"$name.log"
	same_as_log "$name.log" "$decoder" -i "$name.bin"
	"$decoder" -i "$name.bin" --itrace=b -F tid,cpu | sort -s -k2,2 |
		paste - <(sort -s -k1,1 "$name.log") | awk '
		{ thread = $4 " " $5 }
		thread in tid && tid[thread] != $1 { print "misattributed:", $0 }
		{ tid[thread] = $1 }
		$8 != "0" { n[$1] += $6 }
		END { for (t in n) print t, n[t] }' | sort >logged
	"$decoder" -i "$name.bin" --itrace=i1i -F tid | tally >decoded
	same logged decoded
	equal "$(cut -d' ' -f1 "$name.tasks" | sort)" "$(cut -d' ' -f1 decoded)"
}

# The log would not miss a time slice that a wrong filter hid, but the program's own count does.
filter_misses_nothing() {
	sort filtered.tasks >expected
	decoded_jumps "$1" filtered.bin >decoded
	same expected decoded
}

host() {
	for decoder in ptcap-decode perf_script; do
		for name in shared spread filtered; do
			check "$decoder: $name: each thread's count is the log's" \
				counts_match_log "$name" "$decoder"
		done
		check "$decoder: the filter follows fork and exec" filter_misses_nothing "$decoder"
	done
}

scenario --name pti-off --kernel 6.12 --branch-log @OUT@/branches.log --append vdso=0
scenario --name pti-on --kernel 6.1 --branch-log @OUT@/branches.log \
	--append 'vdso=0 mitigations=auto pti=on spectre_v2=off retbleed=off'
