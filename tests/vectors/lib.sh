# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Builds perf.data files from made-up packets, and decodes them.

# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
# shellcheck source=tests/oracle/lib.sh
. "$TOP/tests/oracle/lib.sh"
export VECTORS=$TOP/tests/vectors
PATH=$BUILD/tests/vectors:$PATH
export HOME=$SCRATCH # no configuration and no build-id cache

# link BITS OUTPUT SOURCE...: the code is in the file's second page, and runs at 0x401000.
link() {
	local bits=$1 output=$2 machine=elf_x86_64
	shift 2
	[ "$bits" = 64 ] || machine=elf_i386
	as "--$bits" -o "$output.o" "$@"
	ld -m "$machine" -z noexecstack -e 0 -Ttext=0x401000 -o "$output" "$output.o"
}

# made_up_run SEED LENGTH: leaves a random run in perf.data, and sets RUN_HAS_TSC.
made_up_run() {
	local config numerator bits address files=() i=0
	{
		read -r config numerator
		while read -r bits address; do
			echo "code$i: .incbin \"code$i\"" | link "$bits" "elf$i" -
			files+=("$PWD/elf$i" "$address")
			i=$((i + 1))
		done
	} < <(run_tool "$1" "$2")
	# shellcheck disable=SC2034
	RUN_HAS_TSC=$((config >> 10 & 1))
	wrap_tool -c "$config" -n "$numerator" perf.data trace.pt "${files[@]}"
}

without_avx2() {
	GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2 "$@"
}
