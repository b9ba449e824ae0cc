#!/bin/bash
# SPDX-License-Identifier: MIT
# Where the code of a recording comes from: the disk, the build-id cache, --pack and --extract.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/oracle/lib.sh
. "$TOP/tests/oracle/lib.sh"

RECORDINGS=$("$TOP/tests/oracle/record")
TEXT=(--itrace=be -F 'comm,tid,ip,addr,sym,symoff,dso')
export HOME=$SCRATCH/home
mkdir home nowhere

sample() {
	"$BUILD/tests/input/samples_tool" "$@"
}

# The program is at $SCRATCH/a dir/program, and sampled.data maps it.
fresh_program() {
	rm -rf 'a dir' home/.debug
	mkdir 'a dir'
	gcc -O1 -g "$@" -o 'a dir/program' "$TOP/tests/workloads/turns.c" -pthread
	sample sampled.data "$PWD/a dir/program" 64
	ptcap-decode -i sampled.data -F ip,sym,insn >traced
	grep -q ' insn: ' traced
}

has_the_code() {
	ptcap-decode -i sampled.data -F ip,sym,insn "$@" >actual
	same traced actual
}

# lacks_the_code MESSAGE
lacks_the_code() {
	equal 0 "$(ptcap-decode -i sampled.data -F ip,insn | grep -c ' insn: ')"
	exits 3 ptcap-decode -i sampled.data --pack partial.bin --strict 2>messages
	grep -F "$PWD/a dir/program" messages | grep -F -- "$1"
}

rebuilt() {
	fresh_program
	mkdir -p "root/$PWD"
	cp -r 'a dir' "root/$PWD"
	gcc -O0 -o 'a dir/program' "$TOP/tests/workloads/turns.c" -pthread
	lacks_the_code 'has build-id'
	has_the_code --symfs root
}

rebuilt_without_build_id() {
	fresh_program -Wl,--build-id=none
	touch -d '1 hour ago' sampled.data
	lacks_the_code 'is newer than the recording'
	has_the_code --symfs /
}

deleted_but_cached() {
	fresh_program
	perf --buildid-dir "$PWD/cache" buildid-cache --add 'a dir/program'
	rm 'a dir/program'
	lacks_the_code 'No such file'
	has_the_code --config "buildid.dir=$PWD/cache"
	mv cache home/.debug
	has_the_code
}

replaced_by_its_debug_file() {
	fresh_program
	objcopy --only-keep-debug 'a dir/program'
	lacks_the_code 'holds only debug information'
}

replaced_by_a_fifo() {
	fresh_program
	rm 'a dir/program'
	mkfifo 'a dir/program'
	lacks_the_code 'not a regular file'
}

# packs NAME [PERF-OPTION...]: the copy decodes alone; so does perf, with what is extracted from it.
packs() {
	rm -rf extracted
	ptcap-decode -i "$RECORDINGS/$1.data" "${TEXT[@]}" >expected
	ptcap-decode -i "$RECORDINGS/$1.data" --pack packed.bin --strict
	equal 600 "$(stat -c %a packed.bin)"
	ptcap-decode -i packed.bin --symfs nowhere "${TEXT[@]}" --strict >actual
	same expected actual
	ptcap-decode -i packed.bin --extract extracted
	perf_script -i packed.bin --symfs extracted "${@:2}" "${TEXT[@]}" >actual
	same expected actual
}

packs_again() {
	ptcap-decode -i - --pack once.bin < <(cat "$RECORDINGS/pipe.data")
	cp once.bin twice.bin
	ptcap-decode -i twice.bin --pack twice.bin
	cmp once.bin twice.bin
	cmp once.bin twice.bin.old
}

# A killed recorder leaves no data size and no features, and may stop within a record.
makes_whole() {
	local offset size

	read -r offset size < <(od -A n -t u8 -j 40 -N 16 "$RECORDINGS/threads.data")
	head -c $((offset + size * 2 / 3 + 1)) "$RECORDINGS/threads.data" >killed.data
	dd if=/dev/zero of=killed.data bs=1 seek=48 count=8 conv=notrunc status=none
	ptcap-decode -i killed.data --symfs / "${TEXT[@]}" >expected 2>messages
	grep 'never finished' messages
	ptcap-decode -i killed.data --symfs / --pack whole.bin
	perf_script -i whole.bin "${TEXT[@]}" >actual
	same expected actual
}

# The recording names a file by a path that leads up, and one that a link would divert.
stays_inside() {
	mkdir -p fence/inside fence/outside/deep
	cp "$BUILD/workloads/i386" fence/outside/program
	sample up.data fence/outside/program 64 /../program
	sample linked.data fence/outside/program 64 /link/program
	ptcap-decode -i up.data --symfs fence/outside/deep --pack up.bin --strict
	ln -s ../outside fence/inside/link
	ptcap-decode -i linked.data --symfs fence/inside --pack linked.bin --strict
	rm fence/outside/program

	exits 1 ptcap-decode -i up.bin --extract fence/inside 2>messages
	grep 'leads upwards' messages
	exits 1 ptcap-decode -i linked.bin --extract fence/inside 2>messages
	grep 'a link or a file is in the way' messages
	equal '' "$(find fence -type f -not -path 'fence/inside/*')"
}

replaces_nothing() {
	ptcap-decode -i "$TOP/tests/input/version1.bin" --extract kept
	ptcap-decode -i "$TOP/tests/input/version1.bin" --extract kept
	echo mine >kept/example/program
	exits 1 ptcap-decode -i "$TOP/tests/input/version1.bin" --extract kept
	equal mine "$(cat kept/example/program)"
}

late_switch() {
	"$BUILD/tests/input/late_switch_tool" | ptcap-decode -i - --strict --itrace=b -F tid >actual
	equal '100 100 102 102' "$(xargs <actual)"
}

# A program calls a leaf and the kernel, which calls a helper and returns.
version_1() {
	ptcap-decode -i "$TOP/tests/input/version1.bin" --strict --itrace=b -F ip,addr,sym,symoff |
		awk '{ printf "%s ", $NF }' >actual
	equal 'start+0x0 leaf+0x0 start+0x5 entry+0x0 helper+0x0 entry+0x5 [unknown] ' "$(cat actual)"
}

check "a rebuilt program is refused, and found under --symfs" rebuilt
check "without a build-id, a newer file is refused" rebuilt_without_build_id
check "a deleted program comes from the build-id cache" deleted_but_cached
check "code never comes from a debug file" replaced_by_its_debug_file
check "a FIFO in its place is not waited for" replaced_by_a_fifo
for name in threads compressed pipe snapshot timeless; do
	check "packs and extracts $name" packs $name
done
check "packs and extracts a kcore directory" packs kernel --kallsyms extracted/kallsyms
check "packing from a pipe, and again in place" packs_again
check "packing makes a killed recorder's file whole" makes_whole
check "extracting stays inside the directory" stays_inside
check "extracting replaces no file" replaces_nothing
check "a live pipe waits for the switch that its trace needs" late_switch
check "a file of format version 1" version_1
