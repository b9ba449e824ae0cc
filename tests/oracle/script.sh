# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Holds ptcap-decode's text against perf script's.

# shellcheck source=tests/oracle/lib.sh
. "$TOP/tests/oracle/lib.sh"

export PERF_CONFIG=/dev/null

decode() {
	ptcap-decode --config "buildid.dir=$SCRATCH/build-ids" "$@"
}

# as_perf ARGUMENT...: perf prints something, and we print the same with one thread and with four.
as_perf() {
	local jobs

	perf_script "$@" >expected
	for jobs in 1 4; do
		decode -j "$jobs" "$@" >actual
		same expected actual
	done
}

# matrix FILE: a check for each line of options on stdin.
matrix() {
	local words

	while read -r -a words; do
		check "$(basename "$1") ${words[*]}" as_perf -i "$1" "${words[@]}" </dev/null
	done
}

# For any recording.
basic_options() {
	cat <<-'END'
		--itrace=bep --ns -F+flags,+pid
		--call-ret-trace
		--itrace=i37ie -F+flags
	END
}

# The empty line stands for the defaults.
more_options() {
	cat <<-'END'

		--itrace=b
		--itrace=r -F comm,pid,tid,ip,addr,sym,dso
		--itrace=cr -F+misc,+insnlen -L
		--itrace=i0nsb -F ip,addr,flags,period,event
		--itrace=i10us --ns
		--itrace=i3000t
		--itrace=i500ig
		--itrace=i999ig4l8 -F+brstack
		--itrace=i999il4 -F ip,brstacksym,dso
		--itrace=i999il4 -F ip,brstackoff
		--itrace=i2000il6 -F+brstackinsn,+brstackinsnlen --max-blocks 3
		--itrace=i999ig --max-stack 3 --stop-bt main
		--itrace=bps1000
		--itrace=i100is20
		--itrace=qbi
		--itrace=b -F+ipc
		--itrace=i200iA -F+ipc
		--call-trace
		--call-trace --deltatime
		--itrace=b -F+callindent --reltime
		--insn-trace
		--itrace=c --dsos libc.so.6,ld-linux-x86-64.so.2,branches,i386
		--itrace=c --show-task-events --show-mmap-events --show-switch-events --ns
		--header -I --itrace=e
	END
}
