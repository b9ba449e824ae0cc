# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Sourced by every *_test.sh. A test reports one "ok" or "not ok" line for each check.

set -u -o pipefail

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=${BUILD:-$TOP/build}
CACHE=${PTCAP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ptcap}
SCRATCH=$(mktemp -d)
export TOP BUILD CACHE SCRATCH
export PATH=$BUILD:$PATH
trap 'rm -rf "$SCRATCH"' EXIT
cd "$SCRATCH" || exit 1

# check NAME COMMAND...: the command's first failing step fails the check, and shows its output.
check() {
	local name=$1 log status
	shift
	log=$(mktemp -p "$SCRATCH")
	(
		set -e
		"$@"
	) >"$log" 2>&1
	status=$?
	if [ "$status" = 0 ]; then
		echo "ok - $name"
	else
		echo "not ok - $name"
		tail -n 40 "$log" | sed 's/^/# /'
	fi
}

# equal EXPECTED ACTUAL
equal() {
	[ "$1" = "$2" ] && return
	echo "expected '$1', got '$2'"
	return 1
}

# exits STATUS COMMAND...
exits() {
	local expected=$1 status=0
	shift
	"$@" || status=$?
	equal "$expected" "$status"
}
