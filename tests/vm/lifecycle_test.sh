#!/bin/bash
# SPDX-License-Identifier: MIT
# Killing, unplugging, suspending, unloading and kexec, all while tracing.

# shellcheck source=tests/vm/driver.sh
. "$(dirname "$0")/driver.sh"

CPU1=/sys/devices/system/cpu/cpu1/online

records() {
	ptcap --no-embed -o "$1" -- turns
	cp "$1" "$OUT"
}

killed_at_any_point() {
	for delay in {00..36..4}; do
		setsid ptcap -m 64K --no-embed -o killed.bin -- sh -c 'while :; do turns; done' >/dev/null &
		sleep "0.$delay"
		kill -KILL $!
		kill -KILL -- -$! || true
		exits 137 wait $!
	done
	unloads
	insmod "$MODULE"
}

# Asleep throughout, so that perf has no occasion to tidy its context.
outlives_the_module() {
	sleep 1000 &
	eventually grep -qx sleep /proc/$!/comm
	ptcap -p $! --no-embed -o asleep.bin -- true
	unloads
	kill $!
	exits 143 wait $!
	insmod "$MODULE"
}

stays_loaded_in_use() {
	start_recorder ptcap --no-embed -o held.bin
	refused 'in use' rmmod ptcap
	finish
}

unplugged() {
	WORK=turns start_recorder ptcap -a --no-embed -o unplugged.bin 2>summary
	echo 0 >$CPU1
	echo 1 >$CPU1
	ptcap --status | grep 'cpu 1: .*ended: the CPU went offline'
	finish
	grep 'CPU 1 ends here: the CPU went offline' summary
}

# The kernel's test mode runs the notifiers and the freezer, and wakes up again.
suspended() {
	echo 0 >/sys/module/suspend/parameters/pm_test_delay
	echo freezer >/sys/power/pm_test
	start_recorder ptcap --no-embed -o suspended.bin 2>summary
	echo freeze >/sys/power/state
	wait "$recorder" && return 1
	grep 'the machine was suspended' summary
	cp suspended.bin "$OUT"
}

gigabyte_ring() {
	taskset -c 0 ptcap -C 0 -m 1G --no-embed -o huge.bin -- ptcap --status >report
	grep 'cpu 0: ring 1.0 GiB' report
}

guest() {
	insmod "$MODULE"
	check "a recorder killed at any point leaves nothing behind" killed_at_any_point
	check "a task that was traced outlives the module" outlives_the_module
	check "rmmod is refused during a recording" stays_loaded_in_use
	check "an unplugged CPU ends only its own trace" unplugged
	check "suspend ends the recording" suspended
	check "a ring can hold 1G" gigabyte_ring
	check "it records after all that" records after.bin
	# With no root to mount, the next kernel ends in a panic.
	check "the next kernel is loaded" kexec -l "$("$TOP/tests/machine/kernel" "$KERNEL" image)" \
		--append "$(</proc/cmdline) nokaslr initcall_debug initcall_blacklist=acpi_init"
	last_act 'kexec -e'
}

next_kernel_found_pt_off() {
	equal 2 "$(grep -c 'Linux version' console.log)"
	sed '1,/kexec_core: Starting new kernel/d' console.log >next.log
	grep 'initcall pt_init.* returned 0' next.log
	exits 1 grep -E 'WARNING:|BUG:|Oops' console.log
}

host() {
	check "the last recording decodes" decodes after.bin
	check "the suspended one has no errors" equal 0 "$(count errors suspended.bin)"
	check "kexec cleared TraceEn on every CPU" next_kernel_found_pt_off
}

scenario --memory 2560M --expect-warnings --append 'vdso=0 loglevel=8'
