#!/bin/bash
# SPDX-License-Identifier: MIT
# The flight recorder's walk-throughs, run as the manual gives them. That for crashes is run beside
# the other dumps.

# shellcheck source=tests/vm/recorder.sh
. "$(dirname "$0")/recorder.sh"

slow_request() {
	local file

	cp "$(type -P server)" .
	eval "$(example flight-recorder.md 'ptcap --trigger-slow')"
	for file in trace.bin.*; do
		eval "$(example flight-recorder.md 'ptcap-decode -i' | sed "s/trace.bin.[0-9]*/$file/")"
	done >calls
	grep -qw parse calls
}

tracepoints() {
	cp "$(type -P threads)" program
	eval "$(example flight-recorder.md "ptcap -e 'sched")"
	ptcap-decode --no-itrace -F event | sort | uniq -c | tee counts
	grep -q sched:sched_process_exec counts
	equal '' "$(awk '$1 > 9' counts)"
}

guest() {
	insmod "$MODULE"
	check "the one slow request" slow_request
	check "tracepoints beside the flow" tracepoints
}

scenario --kernel 6.12
