#!/bin/bash
# SPDX-License-Identifier: MIT
# A call trace follows a deep recursion as perf does, up to its limit, and stays bounded beyond.

# shellcheck source=tests/vectors/lib.sh
. "$(dirname "$0")/lib.sh"

# depths DECODER...: of each call.
depths() {
	"$@" -i perf.data --itrace=c -F callindent | awk '$1 == "down" { print (index($0, "d") - 1) / 4 }'
}

recursion() {
	link 64 code "$VECTORS/packets.s" - <<-'END'
		down:	jz bottom
			call down
		bottom:	syscall
			begin down
			.rept 8200; tnt N; .endr
			tnt T; pgd
	END
	objcopy --dump-section .trace=trace.pt code
	wrap_tool -c 0x2001 perf.data trace.pt "$PWD/code" 401000
	depths perf_script >expected
	depths ptcap-decode >actual
	seq 8200 | cmp - expected
	{ seq 8192 && seq 4097 4104; } | cmp - actual
}
check "a stack of more than 8192 frames forgets its outer half" recursion
