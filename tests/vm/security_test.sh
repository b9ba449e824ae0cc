#!/bin/bash
# SPDX-License-Identifier: MIT
# Who may trace what.

# shellcheck source=tests/vm/driver.sh
. "$(dirname "$0")/driver.sh"

PARANOID=/proc/sys/kernel/perf_event_paranoid

stranger() {
	setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

member() {
	setpriv --reuid 65534 --regid 65534 --groups ptcap "$@"
}

gets_nothing() {
	local pattern=$1 who=$2
	shift 2
	refused "$pattern" "$who" ./ptcap --driver=ptcap -o never.bin "$@"
	[ ! -e never.bin ]
}

# trace_program MODE: records, as a member, an exec of root's copy of a program with that mode.
trace_program() {
	install -m "$1" turns "turns-$1"
	member ./ptcap --driver=ptcap --no-embed -o "$1.bin" -- sh -c "exec ./turns-$1"
	ptcap-decode -i "$1.bin" --itrace=be -F ip,dso >"$1.txt"
}

setuid_ends_the_trace() {
	trace_program 755
	grep -q turns-755 755.txt
	trace_program 4755
	grep -q dash 4755.txt
	exits 1 grep -E 'turns-4755|unknown.*[1-9a-f]|error' 4755.txt
}

others_sessions_are_private() {
	start_recorder ptcap -C 0 --no-embed -o roots.bin
	exits 1 member ./ptcap --status >report
	finish
	grep -x "sessions: none of this user's" report
}

locked_down() {
	mount -t securityfs securityfs /sys/kernel/security
	echo confidentiality >/sys/kernel/security/lockdown
	refused 'no right to trace the kernel' ptcap -e intel_pt//k -o never.bin -- true
	ptcap --no-embed -o user.bin -- true
	unloads
	refused 'Secure Boot.*mokutil' ptcap --status
}

# The manual's commands, with udev running.
grant_the_group() {
	local PATH=$CACHE/udev/bin:$PATH

	mkdir upper work
	modprobe overlay
	mount -t overlay -o lowerdir=/etc,upperdir=upper,workdir=work overlay /etc
	mkdir -p /etc/udev/rules.d /etc/sysctl.d
	sed -i /^ptcap:/d /etc/group
	echo 3 >$PARANOID
	(exec -a systemd-udevd udevadm --daemon)
	sed -n '/^sudo groupadd/,/udevadm/ { s/sudo //g; p }' "$TOP/Documentation/installing.md" >commands
	bash -e commands
	udevadm settle
	udevadm control --exit
	equal '660 root ptcap 2' "$(stat -c '%a %U %G' /dev/ptcap) $(<$PARANOID)"
}

guest() {
	insmod "$MODULE"
	# The checkout may be closed to other users.
	cp "$BUILD/ptcap" "$BUILD/workloads/turns" .
	PATH=/usr/bin:/usr/sbin:$PATH
	echo 2 >$PARANOID
	check "by default a user gets nothing" gets_nothing 'cannot open /dev/ptcap' stranger true
	check "--status tells that user what to do" refused 'join the group' stranger ./ptcap --status

	check "the documented udev rule opens the device to a group" grant_the_group
	check "a user outside the group still gets nothing" gets_nothing 'cannot open' stranger true
	check "a member traces its own command" member ./ptcap --driver=ptcap -o own.bin -- ./turns
	check "but not the kernel" gets_nothing 'no right' member -e intel_pt//k true
	check "nor whole CPUs" gets_nothing 'no right' member -a true
	check "nor another user's process" gets_nothing 'no right' member -p $$
	check "nor beyond its locked memory" gets_nothing 'ulimit' member -m 64M true
	check "a setuid exec ends its trace" setuid_ends_the_trace
	check "it does not see others' sessions" others_sessions_are_private
	echo -1 >$PARANOID
	check "whole CPUs need CAP_PERFMON whatever perf allows" gets_nothing 'no right' member -a true
	echo 3 >$PARANOID
	check "perf_event_paranoid applies" gets_nothing perf_event_paranoid member true
	check "and --status names it" refused perf_event_paranoid member ./ptcap --status
	check "lockdown forbids tracing the kernel" locked_down
	cp own.bin "$OUT"
}

host() {
	check "the member's trace decodes" decodes own.bin
}

[ -n "${PT_GUEST-}" ] || check "udev is at hand" unpack udev
scenario --memory 1G
