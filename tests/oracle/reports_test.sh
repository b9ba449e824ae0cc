#!/bin/bash
# SPDX-License-Identifier: MIT
# The options and the output of --format=report, latency, perfetto, folded and flamegraph.

# shellcheck source=tests/oracle/stacks.sh
. "$(dirname "$0")/stacks.sh"

SCHEMA=${PERFETTO_SCHEMA:-$TOP/tests/oracle/timeline.proto}

# by_field KEY FIELD: the report's instructions for each value equal those that perf prints.
by_field() {
	perf_script -i "$STOCK/threads.data" --itrace=i1i -F "$2" |
		awk '{ count[$1]++ } END { for (key in count) print key, count[key] }' |
		sed -E 's/^\[0*([0-9]+)\]/\1/' | sort >expected
	show threads report --sort "$1" | rows | awk '{ print $6, $4 }' | sort >found
	same expected found
}

by_line() {
	local source=$TOP/tests/workloads/stacks.c line

	ptcap-decode -i "$OWN/timeless.data" --itrace=i1i -F ip -S fib |
		awk '{ count[$1]++ } END { for (ip in count) print ip, count[ip] }' >counts
	cut -d' ' -f1 counts | addr2line -s -e "$OWN/workloads/stacks" | cut -d' ' -f1 |
		paste -d' ' - counts |
		awk '{ sum[$1] += $3 } END { for (line in sum) print line, sum[line] }' | sort >expected
	show timeless report --sort srcline -S fib | rows | awk '$2 { print $4, $2 }' | sort >found
	same expected found

	line=stacks.c:$(grep -n 'fib(20)' "$source" | cut -d: -f1)
	show timeless report --sort srcline | rows >profile
	equal "$(sum 2 <found)" "$(awk -v line="$line" '$4 == line { print $3 - $2 }' profile)"
}

# Recursion counts once in a total.
totals() {
	stacks timed >instructions
	show timed folded >durations
	show timed report --sort symbol | rows >profile
	for name in fib main jumper; do
		equal "$(grep -a ";${name}[; ]" durations | sum 0) $(grep -a ";${name}[; ]" instructions | sum 0)" \
			"$(awk -v name=$name '$7 == name { print $3, $5 }' profile)"
	done
}

# The first and last time of the trace, in nanoseconds.
time_span() {
	ptcap-decode -i "$(recording "$1")" --itrace=b --ns -F time | tr -d '.: ' | sed -n '1p;$p' | xargs
}

seconds() {
	printf '%d.%09d' $(($1 / 1000000000)) $(($1 % 1000000000))
}

by_time() {
	local first last quantum start instructions

	read -r first last < <(time_span timed)
	quantum=$(((last - first) / 5))
	show timed report --sort time --time-quantum "${quantum}ns" | rows >profile
	[ "$(wc -l <profile)" -ge 2 ]
	sort -c -n -k6 profile
	equal "$(counted timed instructions)" "$(sum 4 <profile)"
	equal "$(show timed folded | sum 0)" "$(sum 2 <profile)"
	while read -r _ _ _ instructions _ start; do
		start=$((10#${start/./}))
		equal 0 $((start % quantum))
		equal "$instructions" "$(counted timed instructions \
			--time "$(seconds "$start"),$(seconds $((start + quantum - 1)))")"
	done <profile
}

# selected NAME OPTION...
selected() {
	local instructions

	instructions=$(counted "$1" instructions "${@:2}")
	[ "$instructions" -gt 0 ]
	[ "$instructions" -lt "$(counted "$1" instructions)" ]
	equal "$instructions" "$(stacks "$@" | sum 0)"
	equal "$instructions" "$(show "$1" report "${@:2}" | rows | sum 4)"
}

# The middle of fib(20) has its callers, though they were called before.
time_keeps_callers() {
	local first last

	read -r first last < <(ptcap-decode -i "$OWN/timed.data" --itrace=c --ns -F time -S fib |
		tr -d '.: ' | sed -n '7000p;14000p' | xargs)
	set -- --time "$(seconds "$first"),$(seconds "$last")"
	selected timed "$@"
	stacks timed "$@" | lacks -v ';main;fib'
	equal '0 1' "$(show timed latency "$@" -S main | rows | awk '{ print $1, $2 }')"
	timeline timed "$@" >slices
	grep -q '^slice .* cut .*;main$' slices
}

sort_order() {
	printf '[report]\n\tsort_order = overhead,dso,parent,sym\n' >config
	PERF_CONFIG=config show timed report 2>messages >profile
	grep -qE 'calls +dso +symbol$' profile
	grep -q "'parent' is left out" messages
	PERF_CONFIG=config show timed report --sort tid >profile
	grep -qE 'total-insns +tid$' profile
}

wrong_options() {
	exits 2 show timed report --sort colour
	exits 2 show timed report --time-quantum 0
	exits 2 show timeless report --sort time
	exits 2 show timed folded --sort comm
	exits 2 show timed latency --min-duration 1us
	exits 2 show timed folded --itrace=q
}

samples() {
	local command

	printf '[scripts]\n\tmine = echo hello\n' >config
	PERF_CONFIG=config show timed report --sort symbol -S fib,at_tail --samples 3 >profile
	equal 4 "$(grep -c '^	ptcap-decode ' profile)"
	equal 4 "$(grep -cE "^	echo hello -i $OWN/timed.data --time .* --cpu [01] --tid [0-9]+ # mine$" profile)"
	grep -A 6 ' fib$' profile | grep ptcap-decode >commands
	equal 3 "$(sort -u commands | wc -l)"
	while read -r command; do
		bash -c "$command" >shown
		grep -q ' fib' shown
	done <commands
}

# Pairs the calls and returns of the log, and counts the instructions between.
logged_durations() {
	awk -v entry="$(nm "$OWN/workloads/stacks" | sed -n 's/^0*\(.*\) t fib$/\1/p')" '
		{ now += $4 }
		$5 == "return" && depth { print now - began[depth--] }
		$5 == "call" && $7 == entry { began[++depth] = now }' "$OWN/timeless.log" | sort -n
}

# near EXACT REPORTED: a percentile may be up to 1% high.
near() {
	[ "$2" -ge "$1" ] && [ $((100 * $2)) -le $((101 * $1)) ]
}

latency() {
	local calls cut total median p99 max from to count

	logged_durations >durations
	show timeless latency -S fib >table
	read -r calls cut total median p99 max _ < <(rows <table)
	equal "$FIB_CALLS 0 $(sum 1 <durations) $(tail -n 1 durations)" "$calls $cut $total $max"
	near "$(sed -n "$(((FIB_CALLS + 1) / 2))p" durations)" "$median"
	near "$(sed -n "$(((99 * FIB_CALLS + 99) / 100))p" durations)" "$p99"
	grep '|' table >histogram
	equal "$FIB_CALLS" "$(sum 3 <histogram)"
	while read -r from to count _; do
		equal "$(awk -v from="$from" -v to="$to" '$1 >= from && $1 <= to' durations | wc -l)" "$count"
	done <histogram
}

slowest_call() {
	local first last

	show timeless latency -S tail_first >table
	bash -c "$(grep '^	' table) -F ip,sym" | awk '{ print $2 }' | uniq >shown
	equal 'tail_first tail_second at_tail tail_second' "$(xargs <shown)"

	show timed latency -S fib >table
	bash -c "$(grep '^	' table)" >shown
	[ "$(grep -c ' call .* fib' shown)" -ge "$FIB_CALLS" ]
	read -r first last < <(sed -n -E 's/.*--time ([0-9.]+),([0-9.]+).*/\1 \2/p' table | tr -d .)
	equal $((10#$last - 10#$first)) "$(rows <table | awk 'NR == 1 { print $6 }')"
}

units() {
	show per-cpu latency | grep '^# Time resolution: 4.00 us, the MTC period'
	show cyc latency | grep '^# Time resolution: .*, the mean step'
	for format in report latency flamegraph folded perfetto; do
		show timeless "$format" >shown 2>&1
		grep -aqi 'trace has no times, so .*instruction' shown
	done
}

# timeline NAME OPTION...: nests the events by time, as Perfetto does, and prints
# "slice TRACK LENGTH whole|cut STACK", "mark NAME VALUE" and "thread TID".
timeline() {
	show "$1" perfetto "${@:2}" >timeline.pb
	protoc --decode=perfetto.protos.Trace -I "${SCHEMA%/*}" "$SCHEMA" <timeline.pb >timeline.txt
	lacks -E '^ *[0-9]+[: ]' timeline.txt
	awk 'function text() { return substr($0, index($0, "\"") + 1, length - index($0, "\"") - 1) }
		/^  timestamp:/ { time = $2 }
		/^    type:/ { type = $2 }
		/^    track_uuid:/ { track = $2; if (!(track in described)) exit 1 }
		/^    uuid:/ { described[$2] }
		/^    name_iid:/ { if (!($2 in names)) exit 1; name = names[$2] }
		/^    name:/ { name = text() }
		/^      iid:/ { iid = $2 }
		/^      name:/ { if (iid) names[iid] = text(); else if (text() == "cut") value = "cut" }
		/^      (uint|string)_value:/ { value = $2 }
		/^      tid:/ { print 0, "thread", $2 }
		/^}/ {
			if (type) print time, type, track, value == "" ? "whole" : value, name
			type = iid = name = value = ""
		}' timeline.txt | sort -s -n -k1,1 | awk '
		{ name = $0; sub(/^[^ ]* [^ ]* [^ ]* [^ ]* /, "", name) }
		$2 == "thread" { print $2, $3 }
		$2 == "TYPE_INSTANT" { print "mark", name, $4 }
		$2 == "TYPE_SLICE_BEGIN" {
			at = $3 " " ++depth[$3]
			path[at] = path[$3 " " depth[$3] - 1] ";" name
			began[at] = $1
		}
		$2 == "TYPE_SLICE_END" {
			if (!depth[$3]) exit 1
			at = $3 " " depth[$3]--
			print "slice", $3, $1 - began[at], $4, path[at]
		}
		END { for (track in depth) if (depth[track]) exit 1 }'
}

# like_folded NAME: the slices nest as the folded stacks do.
like_folded() {
	timeline "$1" | sed -n 's/^slice [^;]*//p' | sort -u >nested
	stacks "$1" | sed -n -E 's/^[^;]*(;.*) [0-9]+$/\1/p' | sort -u >folded
	[ -s folded ]
	comm -13 nested folded | lacks .
}

slices() {
	timeline timeless >slices
	awk '/;fib$/ { print $3 }' slices | sort -n >found
	logged_durations >expected
	same expected found
	timeline timeless --min-duration 1000 | awk '/;fib$/ { print $3 }' | sort -n >found
	awk '$1 >= 1000' expected >long
	same long found
	equal 20 "$(timeline timeless -S at_twin | grep -c '^slice')"
}

tracks() {
	timeline threads | sed -n 's/^thread //p' | sort -u >found
	perf_script -i "$STOCK/threads.data" --itrace=b -F tid | tr -d ' ' | sort -u >expected
	same expected found
}

marks() {
	timeline ptwrite | awk '$2 == "ptwrite" { print $3 }' | xargs printf '%#x\n' >found
	perf_script -i "$STOCK/ptwrite.data" --itrace=w -F synth |
		sed -E 's/.*payload: ([0-9a-fx]+).*/\1/' >expected
	same expected found
	equal "$(perf_script -i "$STOCK/tracepoint.data" --no-itrace -F event | grep -c sched_switch)" \
		"$(timeline tracepoint | grep -c '^mark sched:sched_switch "prev_comm=')"
	equal "$(counted overflow gaps)" "$(timeline overflow | grep -c '^mark gap: Overflow')"
	equal "$(counted gaps gaps)" "$(timeline gaps | grep -c '^mark gap: Lost')"
}

# svg_text XPATH
svg_text() {
	xmllint --xpath "string($1)" picture.svg
}

flame_graph() {
	local fib="//*[*[local-name()='title'][starts-with(., 'fib (')]][1]"

	show timeless flamegraph >picture.svg
	xmllint --noout picture.svg
	equal "$(counted timeless instructions)" "$(svg_text '//*[@id="frames"]/*[1]/@data-size')"
	equal "$(logged_durations | tail -n 1)" "$(svg_text "$fib/@data-size")"
	lacks -E 'href|src=|url\(|@import' picture.svg
}

# The program's name and one of its functions are full of what means something elsewhere.
# shellcheck disable=SC2016
odd_names() {
	local function='<a b="'\''">&;\x1b[2J\x0a]]>\xff\xc2\x9b$(x)' format
	local file=$'it\'s $(touch ran) "\e\xff\n.data'

	cp "$OWN/odd.data" "$file"
	for format in 'report --samples 1' latency folded flamegraph; do
		# shellcheck disable=SC2086
		ptcap-decode -i "$file" --format=$format >shown
		lacks -aP '[\x00-\x08\x0b-\x1f\x7f\xff]|\xc2\x9b' shown
	done

	stacks odd >folded
	lacks -vE '^<i>\\x3b\\x1b'\''\\xff;.* [0-9]+$' folded
	grep -qF ";main;${function/;/\\x3b} " folded

	ptcap-decode -i "$file" --format=flamegraph --weight instructions -S "$function" >picture.svg
	equal "$function" "$(svg_text '//*[@id="frames"]/*[last()]/*[1]' | sed 's/ (.*//')"
	equal 0 "$(xmllint --xpath 'count(//*[local-name()="a" or local-name()="i"])' picture.svg)"

	ptcap-decode -i "$file" --format=latency -S fib >table
	bash -c "$(grep '^	' table)" >shown
	grep -aq ' fib' shown
	[ ! -e ran ]
	timeline odd >slices
	iconv -f utf-8 -t utf-8 slices >/dev/null
}

check "report: by thread, as in perf" by_field tid tid
check "report: by process, as in perf" by_field pid pid
check "report: by CPU, as in perf" by_field cpu cpu
check "report: by source line, as in addr2line" by_line
check "report: by time" by_time
check "report: totals" totals
check "report: the sort order from perf's config" sort_order
check "report: samples and scripts" samples
check "selection by name of thread" selected threads --comms branches
check "selection by file" selected threads --dsos libc.so.6
check "selection by function" selected timed -S fib,jumper
check "selection by time" time_keeps_callers
check "wrong options are refused" wrong_options
check "latency: figures and histogram equal the model's log" latency
check "latency: the command shows the slowest call" slowest_call
check "each format states its unit" units
check "perfetto: a slice for each call, and --min-duration" slices
check "perfetto: a track for each thread" tracks
check "perfetto: PTWRITE, tracepoints and gaps are marks" marks
for name in timed deep overflow; do
	check "perfetto: the slices of '$name' nest rightly" like_folded "$name"
done
check "flame graph" flame_graph
check "odd names stay text" odd_names
