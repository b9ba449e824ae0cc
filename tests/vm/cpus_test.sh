#!/bin/bash
# SPDX-License-Identifier: MIT
# CPUs with less PT than usual, or none.

# shellcheck source=tests/vm/driver.sh
. "$(dirname "$0")/driver.sh"

load_fails_with_one_line() {
	dmesg -C
	refused 'No such device' insmod "$MODULE"
	dmesg | grep -v taint >log
	equal 1 "$(grep -c ptcap log)"
	grep 'no Intel Processor Trace: the hypervisor' log
}

# status_with SED-SCRIPT PATTERN: with /proc/cpuinfo edited to be another machine's.
status_with() {
	sed "$1" /proc/cpuinfo >cpuinfo
	refused "$2" unshare -m sh -c 'mount --bind cpuinfo /proc/cpuinfo && exec ptcap --status'
}

without_pt() {
	check "insmod fails, and the log says why" load_fails_with_one_line
	check "recording names the cause" refused 'no Intel PT: the hypervisor' ptcap -- true
	check "--status: a hypervisor" refused 'hypervisor hides it; record on the host' ptcap --status
	check "--status: AMD" status_with s/GenuineIntel/AuthenticAMD/ "not Intel's"
	check "--status: an old CPU" status_with 's/ hypervisor//' 'older than Broadwell'
	check "--status: the kernel" status_with 's/ hypervisor/ intel_pt/' 'kernel does not offer'
}

status_has() {
	ptcap --status | tee report
	grep -E "$1" report
}

broadwell() {
	insmod "$MODULE"
	check "--status gives the limit" status_has 'powers of two, for snapshots only'
	check "a stream is refused with a reason" refused 'one region only: use -S' ptcap -- true
	check "so is an odd size" refused 'power of two' ptcap -S -m 1536K -- true
	check "and a trace without branches" exits 1 ptcap -S -e intel_pt/branch=0/u -- true
	check "a snapshot works" ptcap -S -m 32K --no-embed -o trace.bin -- sh -c 'turns; turns; turns'
}

hybrid() {
	insmod "$MODULE"
	check "--status says that the cores differ" status_has hybrid
	check "what one core lacks is refused" refused 'has no ptw' ptcap -e intel_pt/ptw/u -- true
	check "the default works on both" ptcap --no-embed -o trace.bin -- \
		sh -c 'taskset -c 0 turns; taskset -c 1 turns'
	rmmod ptcap
	echo 0 >/sys/devices/system/cpu/cpu1/online
	insmod "$MODULE"
	echo 1 >/sys/devices/system/cpu/cpu1/online
	check "a lesser core that comes late is refused" refused 'reload the module' ptcap -- true
}

guest() {
	"$1"
	[ "$1" = without_pt ] || cp trace.bin "$OUT"
}

host() {
	[ "$1" = without_pt ] || check "the trace decodes" decodes trace.bin
}

scenario --name without_pt --no-pt
scenario --name broadwell --kernel 6.1 --model broadwell
scenario --name hybrid --kernel 6.12 --model hybrid
