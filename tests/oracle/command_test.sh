#!/bin/bash
# SPDX-License-Identifier: MIT
# What ptcap-decode does beyond perf script: its files, messages, exit statuses and own options.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/oracle/script.sh
. "$TOP/tests/oracle/script.sh"

R=$("$TOP/tests/oracle/record") || exit 1
cp "$R/per-cpu.data" trace.bin

# refused STATUS MESSAGE ARGUMENT...: one line names the cause, and the old output stays.
refused() {
	local status=$1 message=$2
	shift 2

	echo precious >out
	exits "$status" decode -o out "$@" 2>err
	equal 1 "$(wc -l <err)"
	grep -F -- "$message" err
	equal precious "$(cat out)"
}

while IFS='|' read -r status message arguments; do
	read -r -a words <<<"$arguments"
	check "refuses $arguments" refused "$status" "$message" "${words[@]}"
done <<'END'
2|unknown or ambiguous option '--frobnicate'|--frobnicate
2|unknown option '-Y'|-Y
2|would mix the log into --format=stat|--itrace=d+o --format=stat
2|--input needs a value|-i
2|--strict takes no value|--strict=yes
2|unexpected 'b'|--itrace b
2|unknown letter 'k'|--itrace=bk
2|'d' has no flag '+z'|--itrace=d+z
2|'e' has no flag '-'|--itrace=e-
2|the period needs a unit|--itrace=i10e
2|too large|--itrace=i99999999999999999ms
2|from 1 to 1024|--itrace=ig1025
2|'s' needs a number|--itrace=bs
2|no field 'colour'|-F ip,colour
2|every field has a + or -|-F ip,+sym
2|'soft' is not hw|-F soft:ip
2|has no such field|--itrace=bZ -F time,ip
2|no format 'xml'|--format=xml
2|--fields does not apply to --format=stat|--format=stat -F ip
2|--format=edges lists no events|--format=edges --itrace=c
2|--format=report lists no events|--format=report --itrace=i10usg
2|--format=dump does not decode|-D --itrace=d+e
2|--elf needs --raw|--elf /bin/true
2|is not FILE@ADDRESS|--raw --image code
2|is not FAMILY/MODEL/STEPPING|--cpu-model skylake
2|exclude each other|--reltime --deltatime
2|is not like START,END|--time 5
2|ends before it starts|--time 9,8
2|is not like START,END|--time 50%/3
2|decoded without times|--itrace=bZ --time 1,2
2|is not I/N|--shard 0/4
2|is not I/N|--shard 5/4
2|a call trace cannot be sliced|--shard 1/2 --call-trace
2|--max-events cannot be sliced|--shard 1/2 --max-events 5
2|--jobs|-j many
2|give 1 or more|--max-events 0
2|no event 'nothing'|--switch-on nothing
2|no.such-key|--config no.such-key=1
2|intel-pt.max-loops|--config intel-pt.max-loops=-5
2|only perf script has|--dlfilter filter.so
1|missing.data|-i missing.data
1|/etc/passwd|-i /etc/passwd
1|/etc/passwd|-D -i /etc/passwd
END

keeps_its_input() {
	ln trace.bin link
	exits 1 decode -o link 2>err
	grep 'is an input' err
	exits 1 decode >>./link
	cmp trace.bin "$R/per-cpu.data"
}
check "does not write over its input" keeps_its_input

# keeps_code FILE ARGUMENT...
keeps_code() {
	local file=$1
	shift

	cp "$file" before
	exits 1 decode -o "$file" "$@" 2>err
	grep 'is an input' err
	cmp before "$file"
}
cp -r "$R/kernel.data" .
head -c 8 /dev/zero >pages.addr
head -c 4096 /dev/zero >pages.dump
check "nor over the kernel in a directory" keeps_code kernel.data/kcore_dir/kcore -i kernel.data
check "nor over --kallsyms" keeps_code pages.dump --kallsyms pages.dump
check "nor over --pages" keeps_code pages.dump --raw --pages pages

writes_a_file() {
	decode >expected 2>err
	grep -E '^ptcap-decode: .* of trace, .*0 errors, 0 gaps' err
	equal "" "$(decode -o fresh)"
	same expected fresh
	equal 600 "$(stat -c %a fresh)"
	decode -o fresh --max-events 3
	head -n 3 expected | cmp - fresh
}
check "-o writes a private file, and replaces an old one" writes_a_file

# The file size limit stands for a full disk.
fails_late() {
	mkdir results
	echo precious >results/old
	exits 1 decode -o results/old --format=lcov --dsos nothing
	exits 1 decode -o results/old --format=bolt --dsos nothing
	(
		trap '' XFSZ
		ulimit -f 8
		exits 1 decode -o results/old --itrace=b
	)
	equal "old precious" "$(ls results) $(cat results/old)"
}
check "a failure after decoding has begun leaves the old file as it was" fails_late

follows_link() {
	echo old >target
	chmod 640 target
	ln -s target pointer
	decode -o pointer --format=stat
	decode --format=stat | cmp - target
	equal 640 "$(stat -c %a target)"
}
check "a replaced file keeps its permissions, and a link to it" follows_link

closed_streams() {
	decode >expected
	decode -o actual 2>&-
	same expected actual
	exits 1 decode --itrace=bd >&-
	rm intel_pt.log
}
check "no file takes the place of a closed stream" closed_streams

full_disk() {
	exits 1 decode -o /dev/full "$@" 2>err
	grep 'No space left' err
}
check "a full disk fails the text" full_disk
check "a full disk fails the counts" full_disk --format=stat

# stops_after N ARGUMENT...
stops_after() {
	local count=$1
	shift

	decode "$@" >whole
	decode -j 4 --max-events "$count" "$@" >actual
	head -n "$count" whole | cmp - actual
}
check "--max-events with branches" stops_after 12345 --itrace=b
check "--max-events with a call trace" stops_after 777 --call-ret-trace
check "--max-events with instructions" stops_after 1 --insn-trace

# The line-by-line printer, which --max-events forces, is the reference for the cached one.
cached_text_is_plain_text() {
	decode -i "$R/threads.data" --max-events 1000000000 "$@" >expected
	decode -i "$R/threads.data" "$@" >actual
	same expected actual
}
check "cached assembly follows each process's addresses" cached_text_is_plain_text --insn-trace --xed

# Each of many threads has room for only part of the text, and starts afresh when that is full.
small_caches() {
	equal "$(decode -i "$R/kernel.data" --insn-trace -j 1 | cksum)" \
		"$(decode -i "$R/kernel.data" --insn-trace -j 64 | cksum)"
}
check "64 threads print what one does" small_caches

assembly() {
	local start

	start=$(objdump -d --no-show-raw-insn --disassemble=descend "$R/workloads/branches" |
		awk '/^ +[0-9a-f]+:/ { print $2; exit }')
	decode --insn-trace=disasm -S descend >actual
	head -n 1 actual | grep -P "descend\+0x0 \S+\t\t$start"
	# Each direct call names the address of the next line.
	awk 'call { n++; if ($5 != call) exit 1 } { call = $8 == "call" ? substr($9, 3) : "" }
	     END { exit !n }' actual
}
check "--insn-trace=disasm agrees with objdump and with the flow" assembly

cycles_add_up() {
	local cycles

	cycles=$(perf_script -i "$R/cyc.data" --itrace=i1000iA -F ipc |
		awk -F '[/)]' '{ sum += $2 } END { print sum }')
	equal "$cycles" "$(decode -i "$R/cyc.data" --itrace=y1000i -F period |
		awk '{ sum += $1 } END { print sum }')"
}
check "the periods of --itrace=y add up to perf's cycles" cycles_add_up

other_hardware() {
	decode --itrace=bf >actual 2>err
	grep "'f' is for other hardware" err
	decode --itrace=b | cmp - actual
}
check "a letter for other hardware gets a message" other_hardware

strict() {
	decode --strict >/dev/null
	decode -i "$R/gaps.data" --itrace=b >/dev/null 2>err
	grep 'Lost trace data: .*-m' err
	grep -E ' [1-9][0-9]* gaps?; [0-9.]+% of the trace was decoded' err
	exits 3 decode -i "$R/gaps.data" --strict >/dev/null
}
check "gaps are summed up whatever --itrace says, and fail --strict" strict

clean_log() {
	echo stale >intel_pt.log
	equal "" "$(decode --itrace=d+e 2>err)"
	grep 'no errors' err
	[ ! -e intel_pt.log ]
}
check "d+e on a clean trace leaves no log" clean_log

# A tree with every file that ran but the C library.
missing_library() {
	local file

	perf_script -i trace.bin --itrace=b -F ip,dso | grep -o '(/[^)]*' | cut -c2- | sort -u >files
	grep -v libc.so files | while read -r file; do
		install -D "$file" "root/$file"
	done
	decode --symfs root --itrace=d+e --config itrace.debug-log-buffer-size=1K >actual 2>err
	grep 'code 5: Failed to get instruction' actual
	grep 'libc\.so' err
	grep intel_pt.log err
	equal 600 "$(stat -c %a intel_pt.log)"
	[ "$(wc -c <intel_pt.log)" -le $((1500 * $(wc -l <actual))) ]
	decode --symfs root --itrace=b | grep -c ' descend+' >/dev/null
}
check "a missing library is named, with a short log" missing_library

log_on_stdout() {
	rm -f intel_pt.log
	decode --itrace=d+o >actual
	[ ! -e intel_pt.log ]
	decode --itrace=d
	same intel_pt.log actual
}
check "d+o prints the log" log_on_stdout

# A format that asks for few edges must not thin the log out.
log_is_whole() {
	decode --itrace=d --format=stat >/dev/null
	grep -c 'not taken' intel_pt.log >expected
	decode --itrace=d --format=report >/dev/null
	equal "$(<expected)" "$(grep -c 'not taken' intel_pt.log)"
}
check "the log is the same under any format" log_is_whole

# The log ends in the error's line, and the same line as an event follows at once.
log_among_events() {
	decode -i "$R/overflow.data" --itrace=bd+e+o -j 1 >expected
	decode -i "$R/overflow.data" --itrace=bd+e+o -j 4 >actual
	same expected actual
	equal "$(grep -c '^Dumping' actual)" "$(uniq -d actual | grep -c 'trace error')"
}
check "d+o keeps its place among the events" log_among_events

hostile_name() {
	local name=$'\e[2J\nab\a'

	perl -0777 -pe "s/\\0branches\\0/\\0$name\\0/g" trace.bin >hostile.bin
	decode -i hostile.bin --show-task-events >actual
	grep -F '\x1b[2J\x0aab\x07' actual >/dev/null
	exits 1 grep -q $'[\e\a]' actual
}
check "control characters in a name stay text" hostile_name

# shards FILE N
shards() {
	local all=(ptcap-decode -i "$1")

	"${all[@]}" --itrace=b >expected
	seq "$2" | parallel --will-cite -j 2 -k "${all[@]}" --itrace=b --shard "{}/$2" >actual
	same expected actual
	"${all[@]}" --format=stat | grep -E '^(instructions|branches|errors|gaps|trace bytes):' |
		sort >expected
	seq "$2" | parallel --will-cite -j 2 "${all[@]}" --format=stat --shard "{}/$2" |
		awk -F ': ' '{ sum[$1] += $2 } END { for (name in sum) print name ": " sum[name] }' |
		grep -E '^(instructions|branches|errors|gaps|trace bytes):' | sort >actual
	same expected actual
}
export PARALLEL_HOME=$SCRATCH
check "shards of two CPUs join up under GNU parallel" shards "$R/threads.data" 5
check "shards of a kernel trace join up" shards "$R/kernel.data" 3
check "shards with gaps join up" shards "$R/gaps.data" 7
check "more shards than PSBs" shards "$R/timeless.data" 12

every_option_is_documented() {
	local option

	grep -oP '^\t\{ "\K[-a-zA-Z]+' "$TOP/user/cmd/decode_options.c" >options
	[ -s options ]
	sed 's/\\-/-/g' "$TOP/Documentation/ptcap-decode.1" >manual
	while read -r option; do
		echo "$option"
		grep -q -- "--$option" manual
	done <options
	decode --help | grep -c -- --itrace
}
check "the manual names every option" every_option_is_documented
