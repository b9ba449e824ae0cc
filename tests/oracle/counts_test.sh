#!/bin/bash
# SPDX-License-Identifier: MIT
# The counting formats and JSON agree with the PT machine's log, and with perf under a selection.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/oracle/lib.sh
. "$TOP/tests/oracle/lib.sh"

R=$("$TOP/tests/oracle/record") || exit

decode() {
	local name=$1 format=$2
	shift 2

	ptcap-decode -i "$R/$name.data" --format="$format" "$@" 2>/dev/null
}

# Counts lines of FROM TO.
as_edges() {
	sort | uniq -c | awk '{ print $2, $3, $1 }' | sort
}

json_branches() {
	jq -r 'select(.type == "branch") | [.cpu, .kind, (.ip, .to_ip | . // "0x0" | .[2:])] | join(" ")'
}

edges_as_logged() {
	awk '{ print $6, $7 }' "$R/$1.log" | as_edges >logged
	decode "$1" edges | sort >ours
	same logged ours
}

cpus_as_logged() {
	local cpu

	for cpu in 0 1; do
		awk -v cpu=$cpu '$1 == cpu { n += $4; b++ }
			END { printf "instructions: %d\nbranches: %d\n", n, b }' "$R/system-wide.log" >logged
		decode system-wide stat -C $cpu | grep -E '^(instructions|branches)' >ours
		same logged ours
	done
}

json_as_logged() {
	awk '{ sub(/interrupt/, "async", $5); print $1, $5, $6, $7 }' "$R/$1.log" | sort -s -k1,1 >logged
	decode "$1" json --itrace=b | json_branches | sed -E 's/ (syscall|sysret|iret) / far /' |
		sort -s -k1,1 >ours
	same logged ours
}

# selects_as_perf OPTION...
selects_as_perf() {
	perf_script -i "$R/threads.data" --itrace=b -F ip,addr "$@" | awk '{ print $1, $3 }' |
		as_edges >perf
	decode threads edges -j 3 "$@" | sort >ours
	same perf ours
	decode threads json --itrace=b "$@" | json_branches | cut -d' ' -f3,4 | as_edges >ours
	same perf ours
	equal "branches: $(awk '{ n += $3 } END { print n }' perf)" \
		"$(decode threads stat "$@" | grep ^branches)"
}

# json_as_perf NAME ITRACE
json_as_perf() {
	perf_script -i "$R/$1.data" --itrace="$2" --ns -F comm,pid,tid,cpu,time,ip |
		tr -d '[].:' | awk '{ print $1, $2, $3 + 0, $4, $5 }' >perf
	decode "$1" json --itrace="$2" | jq -r 'select(.pid) |
		"\(.comm) \(.pid)/\(.tid) \(.cpu) \(.time) \(.ip // "0x0" | .[2:])"' >ours
	same perf ours
}

json_frame() {
	decode overflow json --itrace=c -j 1 >one
	decode overflow json --itrace=c -j 4 | cmp - one
	head -n 1 one | jq -e '.schema == "ptcap-events" and .version == 1 and .timed'
	jq -e -s 'last.gaps > 0 and last.gaps == (map(select(.type == "gap")) | length)' one
	decode gaps json | grep '"type":"gap","kind":"lost"'
	decode timeless json | jq -e -s 'all(has("time") | not) and length > 100'
	decode tracepoint json --itrace=e | grep '"event":"sched:sched_process_exec".*"trace":"filename='
	exits 2 decode threads json --itrace=i10g
}

json_ptwrites() {
	perf_script -i "$R/ptwrite.data" --itrace=w -F synth | awk '{ print $4 }' | sed 's/^0$/0x0/' >perf
	decode ptwrite json --itrace=w | jq -r 'select(.type == "ptwrite").payload' >ours
	same perf ours
}

# The program's addresses end as its file's do, since it is loaded at a page boundary.
profiles_as_logged() {
	local program=$R/workloads/branches base

	base=$(decode per-cpu json --itrace=c | jq -r 'select(.to_sym == "main").to_ip')
	base=$((base - 0x$(nm "$program" | awk '$3 == "main" { print $1 }')))
	while read -r _ _ _ _ kind from to; do
		from=$((0x$from - base)) to=$((0x$to - base))
		((from >> 20 == 0 && to >> 20 == 0)) || continue
		printf '%s %x %x\n' "$kind" $from $to
	done < <(grep -F " $(printf %x $((base >> 24)))" "$R/per-cpu.log") >inside

	cut -d' ' -f2,3 inside | as_edges >logged
	decode per-cpu autofdo | sed -n -E 's/(.*)->(.*):/\1 \2 /p' | sort >ours
	same logged ours
	grep -v ^return inside | cut -d' ' -f2,3 | as_edges >logged
	decode per-cpu bolt | awk '$1 == "B" && $2 != "0" && $3 != "0" { print $2, $3, $4 }' | sort >ours
	same logged ours

	# Each range is worth the instructions that objdump finds in it.
	objdump -d --no-show-raw-insn "$program" | sed -n -E 's/^ +([0-9a-f]+):.*/\1/p' >addresses
	decode per-cpu autofdo | grep -E '^[0-9a-f]+-[0-9a-f]+:' | awk -F '[-:]' '
		NR == FNR { place[$1] = NR; next }
		{ n += (place[$2] - place[$1] + 1) * $3 }
		END { print "instructions: " n }' addresses - >ours
	perf_script -i "$R/per-cpu.data" --itrace=i0ns -F ip --dsos branches |
		awk 'END { print "instructions: " NR }' >perf
	same perf ours
}

library_reads_recordings() {
	local tool=$BUILD/tests/vm/library_tool

	awk '{ print $6, $7 }' "$R/per-thread.log" >logged
	"$tool" branches "$R/per-thread.data" >ours
	same logged ours
	awk '$5 != "begin" && $5 != "interrupt" { print $6, $7 }' "$R/threads.log" | as_edges >logged
	"$tool" counts "$R/threads.data" | sort | comm -12 - logged >ours
	same logged ours
	exits 3 "$tool" counts "$R/gaps.data"
}

shows_gaps() {
	local gaps

	gaps=$(decode overflow stat | sed -n 's/^gaps: //p')
	decode overflow "$1" | grep "counts-may-be-low,gaps=$gaps,"
	decode per-cpu "$1" >whole
	exits 1 grep gaps= whole
}

# The consumer makes the same of a profile with and without that line.
accepts_gaps() {
	local program=$R/workloads/branches name

	decode overflow "$1" >marked
	grep -v gaps= marked >plain
	for name in marked plain; do
		printf '0\n0\n0\n' >$name.out
		case $1 in
		bolt) /usr/lib/llvm-16/bin/perf2bolt --pa -p $name -o $name.out "$program" ;;
		autofdo) sample_merger --profiler=text --profile=$name --output_file=$name.out ;;
		lcov) lcov -q -a $name -o $name.out ;;
		esac
		sort $name.out >$name.sorted
	done
	[ "$(wc -l <plain.sorted)" -gt 20 ]
	same plain.sorted marked.sorted
}

for name in threads kernel filter i386; do
	check "edges: $name is as logged" edges_as_logged $name
done
check "stat: each CPU is as logged" cpus_as_logged
check "json: threads are as logged" json_as_logged threads
check "bolt and autofdo are as logged" profiles_as_logged

read -r tid first last < <(decode threads json --itrace=b | jq -r -s 'map(select(.time)) |
	[.[length / 2 | floor].tid, .[length / 3, 2 * length / 3 | floor].time] | join(" ")')
span=$(printf '%d.%09d,%d.%09d' $((first / 10 ** 9)) $((first % 10 ** 9)) \
	$((last / 10 ** 9)) $((last % 10 ** 9)))
check "a thread is selected as in perf" selects_as_perf --tid "$tid"
check "a span is selected as in perf" selects_as_perf --time "$span"
check "a name is selected as in perf" selects_as_perf -c branches
check "code is selected as in perf" selects_as_perf --dsos branches -S descend,compare
check "json: branches have perf's times and threads" json_as_perf threads b
check "json: so have all instructions" json_as_perf i386 i0ns
check "json: and instruction samples" json_as_perf per-cpu i1000i
check "json: PTWRITE values" json_ptwrites
check "json: header, gaps, samples and summary" json_frame
for format in lcov bolt autofdo; do
	check "$format shows that there were gaps" shows_gaps $format
	check "in a way that its consumer accepts" accepts_gaps $format
done
check "libptcap reads recordings as logged" library_reads_recordings
