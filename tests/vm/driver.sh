# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Sourced by the module's scenarios.

# shellcheck source=tests/vm/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
# shellcheck source=tests/oracle/lib.sh
. "$TOP/tests/oracle/lib.sh"

PATH=$BUILD/tests/vm:$BUILD/workloads:$PATH
[ -z "${PT_GUEST-}" ] || [ -n "${ANY_DRIVER-}" ] || PATH=$TOP/tests/vm/insist:$PATH

# cases TOOL [ARGUMENT...]: reports each test of a cmocka program.
cases() {
	local status=0

	CMOCKA_MESSAGE_OUTPUT=TAP timeout 200 "$@" >cases.log 2>&1 || status=$?
	sed -nE '/^(not )?ok/ { s/ok [0-9]+/ok/; y/_/ /; p; d }; /^(1\.\.|# ok)/ !s/^/# /p' cases.log
	check "$1 passes as a whole" equal 0 "$status"
}

# refused PATTERN COMMAND...: it fails, with one line on standard error, which matches.
refused() {
	local pattern=$1
	shift
	exits 1 "$@" 2>refusal
	cat refusal
	equal 1 "$(wc -l <refusal)"
	grep -qE "$pattern" refusal
}

# example PAGE START: the command in the manual that starts so.
example() {
	grep -m1 "^$2" "$TOP/Documentation/$1"
}

# eventually COMMAND...
eventually() {
	for _ in {1..1200}; do
		"$@" && return
		sleep 0.05
	done
	return 1
}

# start_recorder PROGRAM ARGUMENT...: runs `PROGRAM ARGUMENT... -- sh` in the background as
# $recorder, and returns once the shell is being traced. It runs $WORK when finish is called.
start_recorder() {
	rm -f started go
	mkfifo go
	"$@" -- sh -c ": >started; read _ <go; ${WORK-:}" &
	recorder=$!
	eventually test -e started
}

finish() {
	echo >go
	wait "$recorder"
}

# count NAME FILE: one of the decoder's totals.
count() {
	ptcap-decode -i "$2" --format=stat 2>/dev/null | sed -n "s/^$1: //p"
}

# decodes FILE: it holds branches, and neither errors nor gaps.
decodes() {
	ptcap-decode -i "$1" --itrace=e --strict
	[ "$(count branches "$1")" -gt 0 ]
}

unloads() {
	eventually rmmod ptcap
	[ ! -e /dev/ptcap ]
}

# flush_output: returns once the host has all that was printed so far.
flush_output() {
	echo "# going down"
	eventually grep -q '^# going down' "$OUT/output.log"
}

# last_act COMMAND: ends the scenario with a command that takes the machine down. It is traced, and
# so is a task on the other CPU.
last_act() {
	flush_output
	echo 0 >"$OUT/status"
	ptcap --no-embed -o last.bin -- taskset -c 0 sh -c \
		"taskset -c 1 sh -c ': >spinning; while :; do :; done' &
		until [ -e spinning ]; do :; done; exec $1"
	echo "not ok - $1 takes the machine down"
}

# verdict: passes the lines of checks through, and fails if one did. For scripts run on their own.
verdict() {
	local line status=0

	while IFS= read -r line; do
		printf '%s\n' "$line"
		[[ $line != 'not ok'* ]] || status=1
	done
	return $status
}

# tally: how many lines each tid starts.
tally() {
	awk '{ n[$1]++ } END { for (tid in n) print tid, n[tid] }' | sort
}

# decoded_jumps DECODER FILE: each thread's taken conditional branches, as `turns` prints them.
decoded_jumps() {
	"$1" -i "$2" --itrace=b -F tid,flags | grep jcc | tally
}
