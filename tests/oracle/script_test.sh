#!/bin/bash
# SPDX-License-Identifier: MIT
# ptcap-decode prints what perf script prints, on stock perf's recordings.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/oracle/script.sh
. "$TOP/tests/oracle/script.sh"

R=$("$TOP/tests/oracle/record") || exit 1

for name in ${RECORDINGS:-per-thread per-cpu cyc filter snapshot kernel threads system-wide noretcomp timeless ptwrite i386 tracepoint compressed gaps unkind overflow}; do
	basic_options | matrix "$R/$name.data"
done
