#!/bin/bash
# SPDX-License-Identifier: MIT
# A wrong command line gets one line that names the cause, and touches nothing.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

# refused MESSAGE ARGUMENT...
refused() {
	local message=$1
	shift

	echo precious >trace.bin
	exits 2 ptcap "$@" 2>err
	equal 1 "$(wc -l <err)"
	grep -F -- "$message" err
	equal precious "$(cat trace.bin*)"
}

while IFS='|' read -r message arguments; do
	read -r -a words <<<"$arguments"
	check "ptcap $arguments" refused "$message" "${words[@]}"
done <<'END'
unknown option --frobnicate|--frobnicate true
-m needs a value|-m
-m: '2X' is not a size|-m 2X true
-m: '512B' is too small|-m 512B true
--buffer-size: '0' is too small|--buffer-size 0 true
-C: '3-1' is not a list|-C 3-1
-p: 'nginx' is not a list|-p nginx
cannot go with -p|-a -p 1
no term 'cycles'|-e intel_pt/cycles/u true
'fast' is not ptcap or perf|--driver fast true
the times must rise|-D 30-40,10-20 true
needs --control|-D -1 true
--control: expected fifo:CTL|--control ctl true
--control: expected fifo:CTL|--control fifo:ctl, true
--control: expected fifo:CTL|--control fd:3,four true
is not FUNCTION:TIME|--trigger-slow ns::serve true
needs --trigger|--trigger-after 5 true
triggers need the ptcap module|--driver=perf --trigger main true
is not signal, a size|--switch-output=often true
needs --switch-output|--switch-max-files 3 true
needs -S or a trigger|--no-exit-snapshot true
counts tracepoints|--max-events 5 true
larger than the ring|-m 64K -S1M true
END

check "control characters stay text" refused '\x1b[2J' -m $'\e[2J' true

manual_has_every_option() {
	local option

	for option in $(ptcap --help | grep -o -- '--[a-z-]\+' | sort -u); do
		grep -qF -- "${option//-/\\-}" "$TOP/Documentation/ptcap.1" || equal "$option" ''
	done
}
check "the manual page has every option" manual_has_every_option
