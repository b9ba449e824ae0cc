# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The programs that the benchmark traces. A big input gives a trace of 30 MB or more, and a small
# one about a tenth of that. zstd and bash are not in the default set: nothing is tuned on them.

# shellcheck disable=SC2034
TRACES=(cc1 python xz sqlite perl-cyc processes kernel)

# workload NAME big|small: sets `event` and `command`.
workload() {
	local size=$2
	event=intel_pt//u

	case $1 in
	cc1)
		pick 'user/pt/packet.c user/pt/clock.c' tests/workloads/i386.c |
			env -C "$TOP" xargs cat | gcc -E -D_GNU_SOURCE -I"$TOP/user" -o input.i -
		command=("$(gcc -print-prog-name=cc1)" -quiet -fpreprocessed "$(pick -O2 -O0)" -g
			-o /dev/null input.i)
		;;
	python)
		pick 'tarfile.py textwrap.py' keyword.py | env -C /usr/lib/python3.11 xargs cat >input.py
		command=(/usr/bin/python3 -S -m ast input.py)
		;;
	xz)
		head -c "$(pick 800K 60K)" /bin/bash >input
		command=(xz -T1 -c input)
		;;
	sqlite)
		command=(sqlite3 :memory: "
			CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n
				WHERE i < $(pick 14000 1300)) SELECT i, printf('%x', i * 7919 % 10007) AS s FROM n;
			CREATE INDEX by_s ON t(s);
			SELECT count(*), max(a.s) FROM t a JOIN t b USING (s) GROUP BY a.i % 100;")
		;;
	perl-cyc)
		event=intel_pt/cyc/u
		# shellcheck disable=SC2016
		command=(perl -e 'for (1..shift) { $h{$_ % 999} .= $1 if "k$_" =~ /(\d)\d$/ }
			print sort values %h' "$(pick 58000 3500)")
		;;
	processes)
		# shellcheck disable=SC2016
		command=(sh -c 'for i in $(seq "$0"); do
			sed "s/the/$i/g" /usr/share/common-licenses/GPL-3 | tr " " "\n" | sort | uniq -c
			done' "$(pick 34 3)")
		;;
	kernel)
		event=intel_pt//
		mapfile -t command < <(yes /sys/devices/system | head -n "$(pick 70 7)")
		command=(find "${command[@]}" -printf '%s %p\n')
		;;
	zstd)
		head -c "$(pick 500K 45K)" /bin/bash >input
		command=(zstd -q -16 --single-thread -c input)
		;;
	bash)
		# shellcheck disable=SC2016
		command=(bash -c 'for ((i = 0; i < $0; i++)); do s=${s: -40}$((i * i)); done'
			"$(pick 14000 1400)")
		;;
	ls)
		command=(ls /)
		;;
	tiny)
		command=(true)
		;;
	*)
		echo "no workload is called $1" >&2
		return 1
		;;
	esac
}

# pick BIG SMALL
pick() {
	if [ "$size" = big ]; then echo "$1"; else echo "$2"; fi
}
