#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: elf_seeds.sh DIRECTORY
set -eu

# build NAME FLAG...
build() {
	gcc -x c - -O1 -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 \
		-o "$directory/$1" "${@:2}" <<-'END'
			int _ZN1a5outerEi(int);
			static inline int twice(int x) { return _ZN1a5outerEi(x) * 2; }
			int entry(int x) { return twice(x) + twice(x + 1); }
			int alias(int) __attribute__((weak, alias("entry")));
		END
}

directory=$1
build dwarf4 -gdwarf-4
build dwarf5 -gdwarf-5 -gz
build stripped -m32 -s
printf 'ffffffff81000000 T _text\nffffffffc0000000 t work\t[module]\n' >"$1/kallsyms"
printf '1000 20 a function\n' >"$1/map"
perl -e 'print pack("L6 Q2", 0x4a695444, 1, 40, 62, 0, 1, 0, 1),
	pack("L2 Q L2 Q4 a3", 0, 59, 1, 1, 1, 9, 9, 1, 7, "f\0\xc3"),
	pack("L2 Q L2 Q5", 1, 64, 2, 1, 1, 8, 9, 8, 1, 7)' >"$1/jitdump"
