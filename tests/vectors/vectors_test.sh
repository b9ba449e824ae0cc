#!/bin/bash
# SPDX-License-Identifier: MIT
# Runs the vectors in *.txt. Each starts with "== its name" and goes on with three kinds of line:
#
#	: name=value...		settings, as below
#	> text			the expected output, with runs of spaces squeezed
#	anything else		assembler: code, and the packets of packets.s
#
# perf must print the expected text too, unless perf_differs says why it does not.

# shellcheck source=tests/vectors/lib.sh
. "$(dirname "$0")/lib.sh"

# Bits of the event's config.
# shellcheck disable=SC2034
readonly CYC=0x2 POWER=0x10 MTC=0x200 TSC=0x400 NORETCOMP=0x800 BRANCH=0x2000 EVENT=0x80000000

squeeze() {
	sed -E 's/[[:space:]]+/ /g; s/^ //; s/ $//'
}

run_vector() {
	local config=BRANCH cpu=6,255,0 bits=64 filter='' itrace=be fields=flags,ip,sym,addr
	local pebs='' options='' perf_differs='' stat='' warning='' arguments

	eval "$(sed -n 's/^: //p' "$1")"
	sed -n 's/^> //p' "$1" >expected
	grep -v '^[:>=]' "$1" >vector.s
	link "$bits" code "$VECTORS/packets.s" vector.s
	objcopy --dump-section .trace=trace.pt code
	wrap_tool -c $((config | 1)) -m "$cpu" -f "${filter:+$filter@$PWD/code}" ${pebs:+-p} \
		perf.data trace.pt "$PWD/code" 401000
	read -ra arguments <<<"--itrace=$itrace -F $fields --ns $options"

	[ -n "$perf_differs" ] || perf_script -i perf.data "${arguments[@]}" | squeeze | diff -u expected -
	ptcap-decode -i perf.data "${arguments[@]}" 2>stderr | squeeze | diff -u expected -
	[ -z "$warning" ] || grep -F "$warning" stderr
	[ -z "$stat" ] || ptcap-decode -i perf.data --format=stat | grep -x "$stat"
	# The debug log comes from the plain walker.
	ptcap-decode -i perf.data "${arguments[@]}" "--itrace=${itrace}d" | squeeze | diff -u expected -
}

for file in "$VECTORS"/*.txt; do
	csplit --quiet --prefix=vector- "$file" '/^== /' '{*}'
	rm vector-00
	for vector in vector-*; do
		check "$(basename "$file" .txt): $(sed -n '1s/^== //p' "$vector")" run_vector "$vector"
	done
	rm vector-*
done
