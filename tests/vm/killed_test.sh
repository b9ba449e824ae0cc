#!/bin/bash
# SPDX-License-Identifier: MIT
# What a recorder has written decodes, however it ends.

# shellcheck source=tests/vm/recorder.sh
. "$(dirname "$0")/recorder.sh"

KILLS=50

is_released() {
	[ "$(</sys/module/ptcap/refcnt)" = 0 ]
}

# A few kills come during start-up. The others are timed by work done, which no load can change.
kill_at_seeded_moments() {
	RANDOM=6
	for ((i = 0; i < KILLS; i++)); do
		ptcap --driver=ptcap -m 64K -o "killed-$i.bin" -- slayer $((RANDOM * 20)) 2>/dev/null &
		if ((i % 10 == 9)); then
			sleep "0.$((RANDOM % 4))"
			kill -KILL $! || :
		fi
		exits 137 wait $!
		eventually is_released
	done
	# Before its file has its name, a recorder has left at most a header.
	rm -f killed-*.bin-*
}

fill_the_disk() {
	mkdir small
	mount -t tmpfs -o size=1M none small
	exits 1 ptcap --driver=ptcap --no-embed -o small/full.bin -- branches 100000000 2>err
	grep 'almost no room left for small/full.bin' err
	[ "$(stat -f -c %a small)" -gt 0 ]
	cp small/full.bin .
}

guest() {
	insmod "$MODULE"
	check "is killed $KILLS times" kill_at_seeded_moments
	check "stops before the disk is full" fill_the_disk
	hand_over
}

# Stock perf reads what --pack makes of it, and finds the same branches.
decodes_to_the_end() {
	equal 0 "$(count errors "$1")"
	ptcap-decode -i "$1" --pack packed.data
	equal "$(count 'trace bytes' "$1")" "$(count 'trace bytes' packed.data)"
	if [[ $1 = *[05].bin ]]; then
		equal "$(ptcap-decode -i "$1" --itrace=b -F ip | wc -l)" \
			"$(perf_script -i packed.data --itrace=b -F ip | wc -l)"
	fi
	rm packed.data
}

most_hold_trace() {
	local file some=0

	for file in killed-*.bin; do
		[ "$(count branches "$file")" = 0 ] || some=$((some + 1))
	done
	((some >= 10))
}

full_is_complete() {
	equal 0 "$(count errors full.bin)"
	equal '' "$(perf_script -i full.bin --itrace=e-l)"
	(($(count 'trace bytes' full.bin) > 512 * 1024))
}

host() {
	check "each killed file decodes" each decodes_to_the_end killed-*.bin
	check "and many hold trace" most_hold_trace
	check "the file on the full disk is complete" full_is_complete
}

scenario --timeout 900 --kernel 6.1 --append vdso=0
