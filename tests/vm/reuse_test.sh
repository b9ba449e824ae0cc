#!/bin/bash
# SPDX-License-Identifier: MIT
# Libraries and JIT code that take each other's addresses.

# shellcheck source=tests/vm/lib.sh
. "$(dirname "$0")/lib.sh"

REUSE=$BUILD/workloads/reuse
LIBRARIES=$BUILD/workloads/libraries

# library NAME BODY
library() {
	gcc -x c - -shared -fPIC -fno-toplevel-reorder -o "$LIBRARIES/$1 library.so" <<<"
		static void $1(void);
		void entry(void) { $1(); }
		static void $1(void) { $2; }"
}

record_all() {
	local libraries=("$LIBRARIES/first library.so" "$LIBRARIES/second library.so")

	ptcap --driver=perf --no-embed -o tsc.bin -- "$REUSE" "${libraries[@]}" >addresses
	equal 1 "$(sort -u addresses | wc -l)"
	ptcap --driver=perf --no-embed -o monotonic.bin -- env -u JITDUMP_USE_ARCH_TIMESTAMP "$REUSE"
	rm jit-*.dump
	cp ./*.bin "$OUT"
}

guest() {
	check "records" record_all
}

# branches FILE: the functions of interest, once for each branch taken in them. An interrupt
# can come anywhere, and is left out.
branches() {
	ptcap-decode -i "$1" --strict --itrace=b -F flags,ip,sym |
		awk '$1 ~ /^(jcc|jmp|return)$/ && $3 ~ /^(jit_|first|second)/ { printf "%s ", $3 }'
}

decodes() {
	local actual

	actual=$(branches "$1")
	equal "$2jit_loop jit_loop jit_loop jit_jumps jit_jumps jit_jumps " "$actual"
}

host() {
	check "dlclose then dlopen; a jitdump stamped by TSC" decodes tsc.bin 'first second second '
	check "a jitdump stamped by the monotonic clock" decodes monotonic.bin ''
}

if [ -z "${PT_GUEST-}" ]; then
	mkdir -p "$LIBRARIES"
	library first ''
	library second 'asm("jmp 1f; int3; 1:")'
fi
WITHOUT_MODULE=1 scenario --kernel 6.12
