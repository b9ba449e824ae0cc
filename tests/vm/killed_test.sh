#!/bin/bash
# SPDX-License-Identifier: MIT
# What a recorder has written decodes, however it ends.

# shellcheck source=tests/vm/recorder.sh
. "$(dirname "$0")/recorder.sh"

KILLS=50

# The first few come during start-up, and the rest once the file is there.
kill_at_seeded_moments() {
	RANDOM=6
	for ((i = 0; i < KILLS; i++)); do
		setsid ptcap --driver=ptcap -m 256K -o "killed-$i.bin" -- branches 100000000 2>/dev/null &
		((i < 5)) || until [ -e "killed-$i.bin" ]; do sleep 0.01; done
		sleep "$(printf '0.%03d' $((RANDOM % 250)))"
		kill -KILL $!
		kill -KILL -- -$! 2>/dev/null || :
		exits 137 wait $!
		eventually grep -qx 0 /sys/module/ptcap/refcnt
	done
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

# perf's dump lists the whole records in what --pack made of it.
decodes_to_the_end() {
	local written

	equal 0 "$(count errors "$1")"
	ptcap-decode -i "$1" --pack packed.data
	written=$(perf_script -i packed.data -D --no-itrace |
		awk '$4 == "PERF_RECORD_AUXTRACE" { print $6 }' | xargs printf '%d+')
	# Only a record that was being written can be missing, and a ring holds no more than this.
	(($(stat -c %s "$1") - ${written}0 < 2 * 1024 * 1024))
	if [[ $1 = *0.bin ]] && [ "$(count branches "$1")" -gt 0 ]; then
		equal "$(ptcap-decode -i "$1" --itrace=b -F ip | wc -l)" \
			"$(perf_script -i packed.data --itrace=b -F ip | wc -l)"
	fi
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
