#!/bin/bash
# SPDX-License-Identifier: MIT
# Coverage and compiler profiles equal gcov's counts and arithmetic, and their consumers take them.

# shellcheck source=tests/vm/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/oracle/lib.sh
. "$TOP/tests/oracle/lib.sh"

SOURCE=$TOP/tests/workloads/profiled.c
PROGRAM=$BUILD/workloads/profiled
ODD_NAME=$'"<i>\';\e[1m\xff\nx'
BOLT=/usr/lib/llvm-16/bin
FIB_CALLS=21891
FIB_LEAVES=10946

guest() {
	local build

	check "the module loads" insmod "$MODULE"
	for build in plain relocs dwarf4; do
		check "ptcap records $build" ptcap -q -o "$OUT/$build.data" "$PROGRAM-$build"
	done
	LC_ALL=C sed 's/an_odd_function/a"<b>;c,\x1b[2J\xff__/g' "$PROGRAM-plain" >"$OUT/$ODD_NAME"
	chmod +x "$OUT/$ODD_NAME"
	check "ptcap records an odd name" ptcap -q -o "$OUT/odd.data" "$OUT/$ODD_NAME"
	check "ptcap records several programs" ptcap -q -o "$OUT/several.data" \
		sh -c "$PROGRAM-plain; $PROGRAM-relocs; $PROGRAM-plain; /bin/true"
}

decode() {
	local name=$1 format=$2
	shift 2

	ptcap-decode --strict -i "$name.data" --format="$format" "$@"
}

# line_of COMMENT
line_of() {
	grep -n "/\* $1 \*/" "$SOURCE" | cut -d: -f1
}

# field KEY FILE: the rest of the lines that start so, joined by spaces.
field() {
	sed -n "s/^$1//p" "$2" | paste -s -d ' '
}

# The names of functions and their calls.
calls() {
	LC_ALL=C sed -n -E 's/^FNDA:([0-9]+),([a-z_]+)$/\2 \1/p' | sort
}

run_gcov() {
	cc -O0 --coverage -o counted "$SOURCE"
	./counted
	gcov --json-format --stdout counted-profiled.gcda >gcov.json
	jq -r '.files[].functions[] | "FNDA:\(.execution_count),\(.name)"' gcov.json | calls >gcov.calls
	jq -r '.files[].lines[] | "DA:\(.line_number),\(.count)"' gcov.json | sort >gcov.lines
}

functions_as_gcov() {
	decode "$1" lcov | calls >ours
	grep -x "fib $FIB_CALLS" ours
	grep -x "never 0" ours
	grep -x "twice_inlined 1250" ours
	# gcov sees what must be inlined only as part of its caller.
	diff <(grep -v twice_inlined gcov.calls) <(grep -v twice_inlined ours)
}

lines_as_gcov() {
	decode plain lcov | grep ^DA: | sort >ours
	[ "$(wc -l <gcov.lines)" -gt 25 ]
	# gcov puts a function's entry on its name, and the debug information on its brace.
	join -t, gcov.lines ours | awk -F, '{ n++ } $2 != $3 { print; bad++ } END { exit bad || n < 20 }'
}

branches_by_arithmetic() {
	decode plain lcov >info
	equal "0,0,$((FIB_CALLS - FIB_LEAVES)) 0,1,$FIB_LEAVES" "$(field "BRDA:$(line_of splits)," info)"
	equal "0,0,- 0,1,-" "$(field "BRDA:$(line_of unreached)," info)"
	equal 1250 "$(field "DA:$(line_of inlined)," info)"
	equal "$(grep -c ^BRDA: info)" "$(field BRF: info)"
	equal "$(grep -c '^DA:.*,[1-9]' info)" "$(field LH: info)"
}

genhtml_accepts() {
	decode odd lcov >info
	genhtml --branch-coverage -o html info >log 2>&1
	exits 1 grep -i 'warning\|error' log
	grep 'functions.*(6 of 7 ' log
	grep -rq '&lt;b&gt;' html
	exits 1 grep -ra 'a.*<b>;c' html
}

processes_add_up() {
	decode several lcov --dsos profiled-plain | calls | grep -x "fib $((2 * FIB_CALLS))"
	equal "fib $FIB_CALLS" "$(decode several lcov -c profiled-relocs -S fib | calls)"
	decode several bolt 2>log >default
	grep 'profile is of .*profiled-plain.*--dsos.*profiled-relocs' log
	decode several bolt --dsos profiled-plain | cmp - default
	decode several autofdo --dsos profiled-relocs | wc -l >picked
	[ "$(cat picked)" -gt 20 ]
}

explains_nothing_to_cover() {
	exits 1 decode several lcov --dsos true 2>log
	grep 'true has no debug information' log
	exits 1 decode plain bolt --dsos nothing 2>log
	grep 'no code that ran and is selected' log
	exits 2 decode plain autofdo --itrace=q
}

bolt_optimises() {
	decode relocs bolt >profile
	"$BOLT/perf2bolt" --pa -p profile -o fdata "$PROGRAM-relocs" >log 2>&1
	grep 'mismatching disassembled function contents: [0-9] (0.0%)' log
	equal $FIB_CALLS "$(awk '$5 == "fib" && $6 == 0 { n += $8 } END { print n }' fdata)"
	"$BOLT/llvm-bolt" "$PROGRAM-relocs" -data fdata -o better -reorder-blocks=ext-tsp \
		-reorder-functions=hfsort -split-functions -print-profile-stats >log 2>&1
	grep 'modified layout of [1-9]' log
	# Exact counts leave each block as often as they enter it.
	grep 'Profile bias score: 0.0000% ' log
	equal "$("$PROGRAM-relocs")" "$(./better)"
}

autofdo_converts() {
	decode dwarf4 autofdo >profile
	create_gcov --profiler=text --profile=profile --binary="$PROGRAM-dwarf4" --gcov=afdo
	dump_gcov afdo >dump
	grep -a "^fib total:[0-9]* head:$FIB_CALLS\$" dump
	grep -a "^rounds total:[0-9]* head:1\$" dump
}

names_stay_text() {
	local format

	for format in json lcov; do
		decode odd "$format" >"out.$format" 2>log
		LC_ALL=C exits 1 grep -a '[[:cntrl:]]' "out.$format" log
	done
	iconv -f UTF-8 -t UTF-8 out.json >/dev/null
	jq -e -s 'any(.comm == "\"<i>'\'';\u001b[1m\ufffd\nx" and
		.to_sym == "a\"<b>;c,\u001b[2J\ufffd__")' out.json
}

host() {
	check "gcov counts the program" run_gcov
	check "lcov: functions are counted as gcov does" functions_as_gcov plain
	check "lcov: so are optimised ones" functions_as_gcov relocs
	check "lcov: and those in DWARF 4" functions_as_gcov dwarf4
	check "lcov: lines are counted as gcov does" lines_as_gcov
	check "lcov: branches and inlined lines" branches_by_arithmetic
	check "genhtml accepts the tracefile" genhtml_accepts
	check "processes add up, and one file can be chosen" processes_add_up
	check "an empty profile is an error" explains_nothing_to_cover
	check "BOLT optimises a binary that then runs" bolt_optimises
	check "AutoFDO converts the profile" autofdo_converts
	check "odd names stay text" names_stay_text
}

scenario --kernel 6.1
