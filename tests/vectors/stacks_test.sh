#!/bin/bash
# SPDX-License-Identifier: MIT
# However wildly control moves, the formats that follow stacks account for each instruction once.

# shellcheck source=tests/vectors/lib.sh
. "$(dirname "$0")/lib.sh"

decode() {
	ptcap-decode -i perf.data --format="$1" "${@:2}"
}

accounts() {
	local instructions key

	instructions=$(decode stat | sed -n 's/^instructions: //p')
	[ "$instructions" -gt 0 ]
	equal "$instructions" "$(decode folded --weight instructions | awk '{ n += $NF } END { print n }')"
	for key in symbol srcline; do
		decode report --sort $key --itrace=Z --samples 1 >profile
		equal "$instructions" "$(awk '/^ / { n += $2 } END { print n }' profile)"
		awk -v all="$instructions" '/^ / && ($2 > $3 || $3 > all) { print; exit 1 }' profile
	done
	# With samples to take, every call goes the long way through the model.
	decode report --samples 1 | grep -v '^	' >expected
	decode report >profile
	same expected profile
	decode latency | awk '/^ / && $1 && ($4 > $5 || $5 > $6 || $6 > $3) { print; exit 1 }'
	decode flamegraph | xmllint --noout -
	decode perfetto | protoc --decode_raw >timeline
	equal "$(grep -c '^    9: 1$' timeline)" "$(grep -c '^    9: 2$' timeline)"
}

random_run() {
	made_up_run "$1" 5000
	accounts
}

# Over a million calls, none of which returns.
endless_calls() {
	link 64 code "$VECTORS/packets.s" - <<-'END'
		a: jz b
		call a
		b: jmp *%rax
		psb; psbend; mode 64; pge a
		.pushsection .trace
		.fill 200000, 1, 0x80
		.popsection
		tnt T; pgd
	END
	objcopy --dump-section .trace=trace.pt code
	wrap_tool perf.data trace.pt "$PWD/code" 401000
	# The jump to b is a tail call.
	equal 1200001 "$(decode report --sort symbol --itrace=Z | awk '/^ / { n += $4 } END { print n }')"
	decode folded --itrace=Z >lines
	grep -q ';\[deeper\] ' lines
	grep -q ';\[uncertain\];' lines
	equal 2400002 "$(awk '{ n += $NF } END { print n }' lines)"
}

for seed in ${SEEDS:-$(seq 6)}; do
	check "seed $seed" random_run "$seed"
done
check "the depth is bounded" endless_calls
