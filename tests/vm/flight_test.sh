#!/bin/bash
# SPDX-License-Identifier: MIT
# Ring mode, rotation and tracepoints.

# shellcheck source=tests/vm/recorder.sh
. "$(dirname "$0")/recorder.sh"

# Between the snapshots, the rings lap many times and processes come and go.
snapshots() {
	mkfifo "$1.in" "$1.out"
	exec 6<>"$1.in" 7<>"$1.out"
	steered "$@" -S -m 64K -- sh -c 'while read _; do branches 300; done <&6 >&7'
	for _ in 1 2 3; do
		echo >&6
		read -r -u 7
		tell snapshot
	done
	stop
}

interrupted() {
	steered interrupted -S -- sh -c 'branches >done; exec sleep 600'
	eventually test -s 'done'
	kill -USR2 "$recorder"
	tell ping
	kill -INT "$recorder"
	wait "$recorder" || :
	grep '2 snapshots' interrupted.err
}

keeps_the_newest() {
	touch newest.bin newest.bin.2001010100000000
	steered newest -a --switch-output --switch-max-files 2
	for _ in 1 2 3 4; do
		branches 1
		tell snapshot
	done
	stop
	grep '5 files' newest.err
	rm newest.bin newest.bin.2001010100000000
	equal 2 "$(find . -name 'newest.bin*' | wc -l)"
}

anonymous_memory() {
	awk '$1 == "RssAnon:" { print $2 }' "/proc/$recorder/status"
}

stays_flat() {
	local early late

	mkfifo rounds ended
	exec 6<>rounds 7<>ended
	steered flat -S -m 32K -- sh -c "while read n; do $(deep_churn) \$n; echo; done <&6 >&7"
	echo 20 >&6 && read -r -u 7 && tell ping
	early=$(anonymous_memory)
	echo 180 >&6 && read -r -u 7 && tell ping
	late=$(anonymous_memory)
	stop
	echo "$early KiB, then $late KiB" | tee "$OUT/memory"
	((late < early + 3072))
}

# The command stops the recorder for a while, so that nobody empties the rings. Where the tail is
# by then matters to the kernel's driver, and differs each time.
stalled() {
	for i in {1..12}; do
		# shellcheck disable=SC2016
		record "stalled-$i" --driver=perf -m 32K -- sh -c \
			'kill -STOP $PPID; branches 400; kill -CONT $PPID; sleep 0.1; branches 600'
	done
}

guest() {
	insmod "$MODULE"
	check "snapshots in one file" snapshots one
	check "the same through the kernel's driver" snapshots perf --driver=perf
	check "a file for each snapshot" snapshots many --switch-output
	check "a snapshot at exit" record exit -S -m 64K -- branches 300
	check "a snapshot at a crash" exits 139 record crash -S -- sh -c 'branches; kill -SEGV $$'
	check "snapshots at SIGUSR2 and SIGINT" interrupted
	check "memory stays flat" stays_flat
	check "rotation by size" record sized -m 16M --switch-output=200K -- \
		sh -c 'for _ in 1 2 3 4; do branches 750; sleep 0.3; done'
	check "gaps through the kernel's driver" stalled
	check "only the newest files stay" keeps_the_newest
	check "tracepoints with a limit" record limit -e 'sched:sched_process_[fe][ox][re]*/nr=3/' -- \
		sh -c 'for i in 1 2 3 4 5; do /bin/true; done'
	check "--max-events" record events -S -e syscalls:sys_enter_clock_nanosleep --max-events 4 -- \
		server 100000000 10
	check "near names of tracepoints" refused 'did you mean sched:sched_switch' \
		ptcap -e sched:sched_swich true
	hand_over
}

# ends FILE: how many runs of the program end in it.
ends() {
	calls "$1" | grep -c '^branches .* printf@plt$'
}

three_snapshots() {
	perf_agrees "$1"
	equal 3 "$(ends "$1")"
}

file_for_each() {
	set -- many.bin.*
	equal 4 $#
	each decodes "${@:1:3}"
	equal '1 1 1' "$(ends "$1") $(ends "$2") $(ends "$3")"
}

only_the_end() {
	decodes exit.bin
	equal 1 "$(ends exit.bin)"
	(($(count 'trace bytes' exit.bin) <= 2 * 64 * 1024))
}

# Files overlap by less than a PSB period, which is fewer than 100 rounds.
rotation_loses_nothing() {
	local file total=0

	set -- sized.bin.*
	(($# > 2))
	for file; do
		ptcap-decode -i "$file" --itrace=e --strict
		total=$((total + $(calls_of sort "$file")))
	done
	perf_agrees "$2"
	((total >= 3000 && total < 3000 + 200 * $#))
}

# events DECODER FILE
events() {
	"$1" -i "$2" --no-itrace -F event | sort | uniq -c | xargs
}

three_of_each() {
	local expected='3 sched:sched_process_exec: 3 sched:sched_process_fork:'

	equal "$expected" "$(events perf_script limit.bin)"
	equal "$expected" "$(events ptcap-decode limit.bin)"
}

# The build-id cache supplies the program that was in the guest's /tmp.
long_run_decodes() {
	local id

	id=$(readelf -n "$BUILD/workloads/churn" | sed -n 's/.*Build ID: //p')
	install -D "$BUILD/workloads/churn" "home/.debug/.build-id/${id:0:2}/${id:2}/elf"
	HOME=$PWD/home decodes flat.bin
}

gaps_and_no_errors() {
	equal 0 "$(count errors "$1")"
	(($(count gaps "$1") > 0))
}

host() {
	check "the kernel driver's gaps are marked, and clean" each gaps_and_no_errors stalled-*.bin
	check "three snapshots decode" three_snapshots one.bin
	check "the kernel driver's too" three_snapshots perf.bin
	check "each file decodes alone" file_for_each
	check "the exit's snapshot holds the end" only_the_end
	check "the crash's snapshot holds the crash" equal 1 "$(calls_of kill@plt crash.bin)"
	check "the interrupted file decodes" equal 20 "$(calls_of sort interrupted.bin)"
	check "the long run decodes" long_run_decodes
	check "rotation loses nothing" rotation_loses_nothing
	check "the newest files decode" each decodes newest.bin.*
	check "three of each tracepoint" three_of_each
	check "four events, and the trace before them" \
		equal '4 syscalls:sys_enter_clock_nanosleep:' "$(events ptcap-decode events.bin)"
}

scenario --timeout 900 --kernel 6.1 --append vdso=0
