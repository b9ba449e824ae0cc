#!/bin/bash
# SPDX-License-Identifier: MIT
# -D prints what perf script -D prints, on stock perf's recordings.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/oracle/lib.sh
. "$TOP/tests/oracle/lib.sh"

R=$("$TOP/tests/oracle/record") || exit 1

same_dump() {
	perf_script -D -i "$1" >expected
	ptcap-decode -D -i "$1" >actual
	same expected actual
}

packets() {
	grep -E '^\.  [0-9a-f]{8}: '
}

# perf gives a pipe's records other offsets, and misreads one that it can seek in.
same_packets() {
	perf_script -D -i - < <(cat "$1") | packets >expected
	ptcap-decode -D -i - < <(cat "$1") | packets >actual
	same expected actual
}

bare_packets() {
	printf '\x05\x06\x00\x2d\x34\x12\xd9\xc0\x01\x00\x00\x19\x01' >trace
	ptcap-decode --raw -D -i trace | tr -s ' ' >actual
	diff - actual <<-'END'
		. ... Intel Processor Trace data: size 13 bytes
		. 00000000: 05 Bad packet!
		. 00000001: 06 00 TNT T (1)
		. 00000003: 2d 34 12 TIP 0x1234
		. 00000006: d9 c0 01 00 00 TRIG IP:1 Triggers 0x1 Count 0
		. 0000000b: 19 Bad packet!
		. 0000000c: 01 TIP.PGD no ip
	END
}

for name in per-thread per-cpu cyc filter snapshot ptwrite; do
	check "$name" same_dump "$R/$name.data"
done
check "a pipe" same_packets "$R/pipe.data"
check "bare packets, some of them bad" bare_packets
