#!/bin/bash
# SPDX-License-Identifier: MIT
# libptcap installs, its example finds a magic value, and coverage survives what fuzzers do.

# shellcheck source=tests/vm/lib.sh
. "$(dirname "$0")/lib.sh"

TOOL=$BUILD/tests/vm/library_tool
STAGE=$BUILD/tests/library-stage
BOTH="filter leaf / work @ $TOOL"
OVERFLOW=1
TRUNCATED=2

pc() {
	PKG_CONFIG_PATH=$STAGE/lib/pkgconfig pkg-config "$@" ptcap
}

# shellcheck disable=SC2046
installs() {
	local example=$STAGE/share/doc/libptcap/examples/fuzzer.c

	rm -rf "$STAGE"
	MAKEFLAGS='' make -s -C "$TOP" O="${BUILD#"$TOP"/}" PREFIX="$STAGE" install-library
	cc -O2 -Wall -Wextra -Werror -o "$STAGE/fuzzer" "$example" $(pc --cflags --libs) \
		-Wl,-rpath,"$STAGE/lib"
	ldd "$STAGE/fuzzer" | grep "libptcap.so.0 => $STAGE"
	cc -o static "$example" $(pc --cflags) "$STAGE/lib/libptcap.a" -Wl,--as-needed $(pc --static --libs)
	ldd static >libraries
	exits 1 grep libptcap libraries
	echo '#include <ptcap/ptcap.h>
		int main() { ptcap_decoder_free(nullptr); }' |
		c++ -Wall -Wextra -pedantic -Werror -x c++ -o plus - $(pc --cflags --libs)
	LD_LIBRARY_PATH=$STAGE/lib ./plus
}

exports_its_interface_alone() {
	grep -oP '\bptcap_\w+(?=\()' "$TOP/include/ptcap/ptcap.h" | sort >declared
	nm -D --defined-only -j "$STAGE/lib/libptcap.so" | sort | diff declared -
	nm -g --defined-only -j "$STAGE/lib/libptcap.a" | sort | diff declared -
	grep -oP '\bptcap_\w+(?=\()' "$STAGE/share/man/man3/libptcap.3" | sort -u | diff declared -
	nm -u -j "$STAGE/lib/libptcap.a" >needed
	exits 1 grep -E '^(abort|exit|__assert_fail|stdout|stderr|printf|puts|perror)$' needed
}

finds_the_magic() {
	"$STAGE/fuzzer" "$BUILD/workloads/magic" >crash
	equal $'\x1f\v\x13\x02!' "$(head -c 5 crash)"
}

# runs TERMS FILTER ROUNDS...
runs() {
	setarch -R "$TOOL" runs "intel_pt/$1/u" "$2" "${BUFFER-0}" "${@:3}"
}

restarts() {
	runs tsc=0,mtc=0 '' 50 3000 0 50 7 >lines
	equal "50 3000 0 50 7" "$(sed -E 's/^psb=1 status=0 calls=([0-9]+) .*/\1/' lines | paste -s -d ' ')"
}

same_coverage() {
	local terms

	runs tsc=0,mtc=0 "$BOTH" 20 2000 20 >expected
	equal 2 "$(sort -u expected | grep -c status=0)"
	for terms in tsc=0,mtc=0,noretcomp '' cyc cyc,noretcomp psb_period=0; do
		runs "$terms" "$BOTH" 20 2000 20 | diff expected -
	done
	runs '' "filter work @ $TOOL, filter leaf @ $TOOL" 20 2000 20 | diff expected -
	runs '' "$BOTH, filter idle @ $TOOL" 20 2000 20 | diff expected -
	pt-model -unkind
	runs cyc "$BOTH" 20 2000 20 >kind
	pt-model unkind
	diff expected kind
}

# partial STATUS ROUNDS: the line on standard input has that status, and some of those calls.
partial() {
	awk -F '[ =]' -v status="$1" -v rounds="$2" '{ print }
		END { exit !($2 == 1 && $4 == status && $6 > 1000 && $6 < rounds) }'
}

overflows() {
	pt-model overflow
	runs tsc=0,mtc=0 '' 100000 >line
	pt-model -overflow
	partial $OVERFLOW 100000 <line
}

fills_up() {
	BUFFER=32768 runs tsc=0,mtc=0 '' 100000 9 >lines
	head -n 1 lines | partial $TRUNCATED 100000
	tail -n 1 lines | grep 'psb=1 status=0 calls=9 '
}

follows_threads() {
	equal "status=0 calls=10 status=0 calls=110" "$("$TOOL" threads | cut -d' ' -f2,3 | paste -s -d ' ')"
}

shares_cpus() {
	"$TOOL" pair >lines
	equal 2 "$(grep -c ^opened lines)"
	grep 'another ptcap session has CPU 1' lines
}

needs_the_module() {
	exits 1 runs '' '' 1 2>message
	grep 'module is not loaded' message
}

guest() {
	check "without the module it says so" needs_the_module
	check "the module loads" insmod "$MODULE"
	check "each run starts with a PSB, and counts only itself" restarts
	check "timing, RET compression and filter ranges leave coverage the same" same_coverage
	check "an overflow gives partial coverage and a status" overflows
	check "so does a full buffer, and the next run is whole" fills_up
	check "a thread, or all of its process" follows_threads
	check "sessions take a free CPU each" shares_cpus
	check "the example finds the magic value" finds_the_magic
	check "the module unloads" rmmod ptcap
}

if [ -z "${PT_GUEST-}" ]; then
	check "the example builds against the installed library" installs
	check "the library exports its interface alone" exports_its_interface_alone
fi
scenario --kernel 6.12
