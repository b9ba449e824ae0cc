# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Sourced by a scenario: a test that defines guest(), which runs on the PT machine, and perhaps
# host(), which runs afterwards among the files that the guest left in $OUT.

SCENARIO=$(realpath "$0")
# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

KERNELS=(6.1 6.12)
MODEL=unkind${MODEL:+,$MODEL}

# unpack PACKAGE: into $CACHE/PACKAGE, for one that would change this machine if installed.
unpack() {
	# shellcheck source=tests/machine/common.sh
	. "$TOP/tests/machine/common.sh"
	once "$CACHE/$1" sh -c "apt-get download $1 && dpkg-deb -x ./*.deb ."
}

# label NAME: tells apart the checks of each boot.
label() {
	sed -u -E "s/^(not ok|ok) - /&[$1] /"
}

# boot NAME RUN-OPTION...
boot() {
	local name=$1 status=0
	shift

	OUT=$(mktemp -d -p "$SCRATCH")
	if [ -z "${WITHOUT_MODULE-}" ] &&
		! "$TOP/tests/machine/module" "$KERNEL" >"$OUT/build.log" 2>&1; then
		sed 's/^/# /' "$OUT/build.log"
		echo "not ok - the module builds"
		return
	fi
	"$TOP/tests/machine/run" --kernel "$KERNEL" --out "$OUT" --model "$MODEL" \
		"${@//@OUT@/$OUT}" "$SCENARIO" "$name" 2>&1 || status=$?
	check "the machine ran cleanly to the end" equal 0 "$status"
	if declare -F host >/dev/null; then
		(
			cd "$OUT" || exit
			host "$name"
		)
	fi
	if [ -n "${KEEP-}" ]; then
		mkdir -p "$KEEP"
		cp -a "$OUT" "$KEEP/$(basename "$SCENARIO" .sh)-${KERNEL##*/}${name:+-$name}"
	fi
	rm -rf "$OUT"
}

# scenario [--name NAME] [--kernel VERSION] [RUN-OPTION...]
# Boots once for each kernel. guest() and host() get NAME as their argument. @OUT@ in an option
# stands for $OUT.
scenario() {
	local kernels=("${KERNELS[@]}") options=() name=''

	if [ -n "${PT_GUEST-}" ]; then
		cd /tmp || exit
		guest "$GUEST_ARGUMENT"
		exit 0
	fi
	while [ $# -gt 0 ]; do
		case $1 in
		--name) name=$2 && shift ;;
		--kernel) kernels=("$2") && shift ;;
		*) options+=("$1") ;;
		esac
		shift
	done
	for KERNEL in "${kernels[@]}"; do
		[ "${ONLY_KERNEL:-$KERNEL}" = "$KERNEL" ] || continue
		boot "$name" "${options[@]}" | label "${KERNEL##*/}${name:+ $name}"
	done
}

GUEST_ARGUMENT=${1-}
