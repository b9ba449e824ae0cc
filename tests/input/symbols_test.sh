#!/bin/bash
# SPDX-License-Identifier: MIT
# Names and source lines, against perf's, for samples all over the code of many kinds of file.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/oracle/lib.sh
. "$TOP/tests/oracle/lib.sh"

export HOME=$SCRATCH
SOURCE=$TOP/tests/workloads/branches.c
NAMES=ip,sym,symoff,dso

sample() {
	"$BUILD/tests/input/samples_tool" samples.data "$@"
}

like_perf() {
	perf_script -i samples.data "$@" >expected
	ptcap-decode -i samples.data "$@" >actual
	same expected actual
}

# names_of FILE STRIDE NAME-THAT-MUST-APPEAR
names_of() {
	sample "$(realpath "$1")" "$2"
	like_perf -F "$NAMES"
	grep -qF -- "$3" actual
	! grep -E '\+0x[0-9a-f]{8}' actual
}

# built NAME-THAT-MUST-APPEAR FLAG...
built() {
	gcc -O1 "${@:2}" -o program "$SOURCE"
	names_of program 3 "$1"
}

undemangled() {
	sample "$(realpath "$(gcc -print-file-name=libstdc++.so.6)")" 997
	like_perf -F "$NAMES" --no-demangle
	grep -q ' _ZNSt' actual
}

# lines COMPILER FLAG...
lines() {
	"$@" -O2 -o program "$SOURCE"
	sample "$PWD/program" 5
	ptcap-decode -i samples.data -F ip,srcline --full-source-path >actual
	awk '/branches\.c:/ { print ip, $1 } { ip = $1 }' actual >found
	while read -r ip _; do
		printf '%x\n' $((0x$ip - 0x200000))
	done <found | addr2line -e program | sed 's/ (discr.*//; s/:?$/:0/' >expected
	awk '{ print $2 }' found >actual
	same expected actual
}

split_debug_file() {
	gcc -O1 -g -o program "$SOURCE"
	sample "$PWD/program" 7
	ptcap-decode -i samples.data -F "$NAMES,srcline" | grep -A1 ' main+' >whole
	objcopy --only-keep-debug program program.debug
	objcopy --strip-all --add-gnu-debuglink=program.debug program
	like_perf -F "$NAMES"
	ptcap-decode -i samples.data -F "$NAMES,srcline" | grep -A1 ' main+' >actual
	same whole actual
	grep -q 'branches.c:' actual

	# Its symbols travel with a packed file.
	ptcap-decode -i samples.data --pack packed.bin
	rm program program.debug
	ptcap-decode -i packed.bin -F "$NAMES" >actual
	same expected actual
}

corrupt_dwarf() {
	local section

	gcc -O2 -g -o intact "$SOURCE"
	sample intact 7 "$PWD/program"
	cp intact program
	ptcap-decode -i samples.data -F "$NAMES" >expected
	for section in info abbrev line str rnglists; do
		objcopy --dump-section ".debug_$section=content" intact unused
		tr '\001-\010' '\370-\377' <content >garbled
		objcopy --update-section ".debug_$section=garbled" intact program
		ptcap-decode -i samples.data -F "$NAMES,srcline" --inline --strict | grep -aF "($PWD/" >actual
		same expected actual
	done
}

small_kernel() {
	cat >kernel.c <<-'END'
		asm(".globl _text\n_text: nop");
		static int helper(int x) { return x * 3; }
		int work(int x) { return helper(x) + 1; }
	END
	gcc -g -nostdlib -static -fno-pic -mcmodel=kernel -fno-toplevel-reorder -e work \
		-Wl,-Ttext=0xffffffff81000000 -o vmlinux kernel.c
	nm -n vmlinux >kallsyms
	sample vmlinux 3 '[kernel.kallsyms]_text'
}

relocated_kernel() {
	small_kernel
	like_perf -F "$NAMES" "$@"
	grep -q 'ffffffff812000.. helper+' actual
	ptcap-decode -i samples.data "$@" --pack packed.bin
	ptcap-decode -i packed.bin -F "$NAMES" >actual
	same expected actual
}

check "libc, with its debug file if that is installed" \
	names_of "$(gcc -print-file-name=libc.so.6)" 53 '@plt+'
check "C++ names" names_of "$(gcc -print-file-name=libstdc++.so.6)" 61 'std::locale::'
check "C++ names with --no-demangle" undemangled
check "a stripped program" names_of "$(type -P ls)" 7 '@plt+'
check "a 32-bit program" names_of "$BUILD/workloads/i386" 1 start+
check "a position-independent program" built main+
check "a program at a fixed address" built main+ -no-pie
check "a PLT for indirect branch tracking" built main+ -fcf-protection -Wl,-z,ibtplt
check "no build-id" built main+ -Wl,--build-id=none
check "lines from DWARF 4" lines gcc -gdwarf-4
check "lines from compressed DWARF 5" lines gcc -gdwarf-5 -gz
check "lines from clang, which writes no address table" lines clang -g
check "a split debug file" split_debug_file
check "corrupt DWARF stops nothing" corrupt_dwarf
check "a vmlinux that ran at another address" relocated_kernel -k vmlinux
check "a kallsyms from another boot" relocated_kernel --kallsyms kallsyms
