#!/bin/bash
# SPDX-License-Identifier: MIT
# Every example in the README and the manual pages, as typed. The library's is in library_test.sh.

# shellcheck source=tests/vm/recorder.sh
. "$(dirname "$0")/recorder.sh"

manual_examples() {
	sed -n '/^\.SH EXAMPLES/,/^\.SH SEE/ { /^\./ !s/\\-/-/gp }' "$TOP/Documentation/$1"
}

# The last commands; the first are `make demo` and `make check`.
# shellcheck disable=SC2016
readme_examples() {
	sed -n '/^On a CPU with Intel PT/,/^```$/ { /^```sh/,$ { /^```/ !p } }' "$TOP/README.md"
}

# The tables of the page on decoding give a command in the second column.
# shellcheck disable=SC2016
table_examples() {
	sed -n 's/^| [^|]* | `\(ptcap-decode[^`]*\)` |$/\1/p' "$TOP/Documentation/decoding.md"
}

# A recording must decode. Of the other commands, only a check of the trace may print nothing.
works() {
	rm -f trace.bin.old
	eval "$1" >printed
	if [ -e trace.bin.old ] || [[ $1 == *ptcap\ -m* ]]; then
		decodes trace.bin
	elif [[ $1 != *@(insmod|--itrace=e|--itrace=d+e)* ]]; then
		test -s printed
	fi
}

# all_work SOURCE...: the source prints commands.
all_work() {
	local commands command

	mapfile -t commands < <("$@")
	check "$* are found" test ${#commands[@]} -gt 2
	for command in "${commands[@]}"; do
		check "$command" works "${command//12.5001,12.5002/${span-}}"
	done
}

guest() {
	# The host has done what `make` does, and the guest is root.
	mkdir bin
	ln -s /bin/true bin/make
	ln -s /usr/bin/env bin/sudo
	ln -s "$BUILD" build
	ln -s "$MODULE" ptcap.ko
	PATH=$PWD/bin:$PATH all_work readme_examples
	all_work manual_examples ptcap.1
	ptcap -o "$OUT/trace.bin" -- server 20 1
}

host() {
	span=$(ptcap-decode --ns -F time 2>/dev/null | tr -d ' :' | sed -n '1p; $p' | paste -sd,)
	HOME=$PWD all_work manual_examples ptcap-decode.1
	all_work table_examples
}

scenario --kernel 6.12
