# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Sourced by the tests of the formats that follow call stacks.

# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
# shellcheck source=tests/oracle/lib.sh
. "$TOP/tests/oracle/lib.sh"

export LC_ALL=C PERF_CONFIG=/dev/null
STOCK=$("$TOP/tests/oracle/record") || exit
OWN=$("$TOP/tests/oracle/record_stacks") || exit
FIB_CALLS=21891
export FIB_CALLS

# recording NAME
recording() {
	if [ -e "$OWN/$1.data" ]; then echo "$OWN/$1.data"; else echo "$STOCK/$1.data"; fi
}

# show NAME FORMAT OPTION...
show() {
	ptcap-decode -i "$(recording "$1")" --format="$2" "${@:3}"
}

# stacks NAME OPTION...
stacks() {
	show "$1" folded --weight instructions "${@:2}"
}

# A table without its comments and commands.
rows() {
	grep -v '^[#	]'
}

# sum COLUMN: 0 is the last.
sum() {
	awk -v column="$1" '{ total += $(column ? column : NF) } END { printf "%.0f\n", total }'
}

# counted NAME KEY OPTION...: a line of --format=stat.
counted() {
	show "$1" stat "${@:3}" | sed -n "s/^$2: //p"
}

# lacks GREP-ARGUMENT...
lacks() {
	exits 1 grep -a -m 10 "$@"
}
