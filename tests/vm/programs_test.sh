#!/bin/bash
# SPDX-License-Identifier: MIT
# End to end: ptcap records real programs, and ptcap-decode agrees with stock perf and the model.

# shellcheck source=tests/vm/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/oracle/lib.sh
. "$TOP/tests/oracle/lib.sh"

RING_BYTES=$((2048 * 1024))

# record NAME COMMAND...
record() {
	pt-model "mark=$1"
	"${pin[@]}" ptcap --driver=ptcap -m 2048K "${options[@]}" -o "$1.bin" -- "${@:2}"
	cp "$1.bin" "$OUT"
}

guest() {
	local pin=() options=()

	check "insmod" insmod "$MODULE"
	check "records a deterministic program" record branches "$BUILD/workloads/branches" 200
	options=(--no-embed)
	check "records threads that fork and exec" \
		record threads "$BUILD/workloads/threads" "$BUILD/workloads/branches"

	pt-model -log
	mkdir "$OUT/lib"
	cp "$(realpath /usr/lib/x86_64-linux-gnu/libzstd.so.1)" "$OUT/lib/libzstd.so.1"
	check "records a program with its own library" record library \
		env LD_PRELOAD="$OUT/lib/libzstd.so.1" "$BUILD/workloads/branches"

	# On one CPU, a busy host cannot hold up the reader while the program runs on.
	pin=(taskset -c 1)
	check "records a compiler" record compiler gcc -c "$TOP/tests/workloads/i386.c"
	check "records Python" record python /usr/bin/python3 -I -S -c 'print(sum(range(50000)))'
}

statistic() {
	ptcap-decode -i "$1" --format=stat | sed -n "s/^$2: //p"
}

matches_the_model() {
	same_as_log "$1.log" ptcap-decode --strict -i "$1.bin"
	same_as_log "$1.log" perf_script -i "$1.bin"
	equal "$(logged_instructions "$1.log")" "$(statistic "$1.bin" instructions)"
}

matches_perf() {
	[ "$(statistic "$1.bin" 'trace bytes')" -gt "$RING_BYTES" ]
	ptcap-decode --strict -i "$1.bin" --itrace=be -F ip,addr >ours
	perf_script -i "$1.bin" --itrace=be -F ip,addr >theirs
	same theirs ours
	rm ours theirs
}

is_clean_as_typed() {
	cp branches.bin trace.bin
	echo stale >intel_pt.log
	ptcap-decode --itrace=d+e 2>messages
	grep -i 'no errors' messages
	[ ! -e intel_pt.log ]
}

# calls FILE: the calls within the workload itself.
calls() {
	ptcap-decode -i "$1" --itrace=c -F ip,sym,dso | grep workloads/branches
}

survives_a_missing_library() {
	local errors

	# The build-id cache in the real home may hold a copy of the library.
	export HOME=$SCRATCH

	calls library.bin >before
	equal 0 "$(statistic library.bin errors)"
	rm -r lib
	ptcap-decode -i library.bin --itrace=d+e >report 2>messages
	errors=$(grep -c 'instruction trace error' report)
	grep "$OUT/lib/libzstd.so.1" report messages
	grep intel_pt.log messages
	[ -s intel_pt.log ]
	[ "$(stat -c %s intel_pt.log)" -le $((errors * 17000)) ]
	calls library.bin >after
	same before after
}

host() {
	split_log all.log
	check "a deterministic program's branches are the model's, and perf's" matches_the_model branches
	check "so are those of threads that fork and exec" matches_the_model threads
	check "a compiler's branches are perf's, past the ring's size" matches_perf compiler
	check "Python's branches are perf's, past the ring's size" matches_perf python
	check "d+e on a clean trace says so and leaves no log" is_clean_as_typed
	check "a missing library is named, logged briefly, and costs nothing else" \
		survives_a_missing_library
}

# Without a vDSO, stock perf finds all the code on the host.
scenario --append vdso=0 --branch-log @OUT@/all.log
