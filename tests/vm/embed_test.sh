#!/bin/bash
# SPDX-License-Identifier: MIT
# A recording decodes on another machine, with nothing but itself.

# shellcheck source=tests/vm/recorder.sh
. "$(dirname "$0")/recorder.sh"

# The build-id is left out of the second version, and the third takes its inode. The pauses let
# the recorder see each version, however busy the host is.
# shellcheck disable=SC2016
CHANGES='
cp "$BUILD/workloads/branches" program; ./program; sleep 1
cat server >program; ./program 50 1; sleep 1
cat busy >program; ./program </dev/null; sleep 1
echo overwritten >program
cp "$BUILD/workloads/threads" "with spaces"; exec 5<"with spaces"; rm "with spaces"; /proc/self/fd/5
unshare -m sh -c "mount -t tmpfs none hidden; cp $BUILD/workloads/turns hidden/; hidden/turns"
date; i386
bpf; echo 1 >/proc/sys/kernel/sched_schedstats; modprobe minix; sleep 0.05'

changing_code() {
	mkdir hidden
	for name in server busy; do
		objcopy -R .note.gnu.build-id "$BUILD/workloads/$name" $name
	done
	ptcap --driver=ptcap -e intel_pt//uk -m 16M -o changes.bin -- sh -e -c "$CHANGES"
}

has_started() {
	grep -q second /proc/"$1"/task/*/comm
}

deleted_before_attaching() {
	cp "$BUILD/workloads/busy" doomed
	sleep 600 | ./doomed &
	eventually has_started $!
	rm doomed
	ptcap --driver=ptcap -o - -p $! -- sleep 0.2 >pipe.bin
	kill $!
}

# Moving a running task off CPU 0 is this thread's job.
kernel_thread() {
	record kthread -e intel_pt//k -p "$(pgrep -x migration/0)" -- taskset -c 0 taskset -c 1 true
}

guest() {
	insmod "$MODULE"
	if [ "$1" = changes ]; then
		check "records code that changes" changing_code
	else
		check "records into a pipe" deleted_before_attaching
		check "records /bin/true with the kernel" record true -e intel_pt//uk -- /bin/true
		check "records a kernel thread" kernel_thread
	fi
	hand_over
}

# ran FILE FUNCTION...
ran() {
	local name

	[ -e "$1.names" ] || ptcap-decode -i "$1" --symfs nowhere --itrace=b -F ip,sym |
		awk '!seen[$2]++ { print $2 }' >"$1.names"
	for name in "${@:2}"; do
		grep -qx "$name" "$1.names" || equal "$name" ''
	done
}

flipped_a_key() {
	ptcap-decode -i changes.bin --no-itrace --show-text-poke-events | grep -c TEXT_POKE
	ran changes.bin __update_stats_wait_start
}

through_a_pipe() {
	mkdir -p nowhere
	# shellcheck disable=SC2002
	cat pipe.bin | ptcap-decode -i - --symfs nowhere --strict -F addr,sym | grep -c ' work$'
}

only_the_kernel_is_embedded() {
	decodes true.bin
	ran true.bin entry_SYSCALL_64
	exits 3 ptcap-decode -i true.bin --symfs nowhere --itrace=e --strict >/dev/null
}

host() {
	if [ "$1" = changes ]; then
		check "decodes with nothing else" decodes_alone changes.bin
		check "each version of an overwritten program" ran changes.bin dispatch cache_miss work_on
		check "a deleted program" ran changes.bin collatz
		check "a program in another mount namespace" ran changes.bin spin
		check "the vDSO" ran changes.bin '\(__vdso_\)\?clock_gettime'
		check "a BPF program" ran changes.bin 'bpf_prog_.*_probe'
		check "a static key" flipped_a_key
		check "a module's initialization" ran changes.bin '.*minix.*'
	else
		check "a pipe carries a deleted program" through_a_pipe
		check "--no-embed leaves ordinary files out" only_the_kernel_is_embedded
		check "a kernel thread decodes" decodes_alone kthread.bin
		check "and has its name" grep -q '^migration/0 ' <(calls kthread.bin)
	fi
}

scenario --timeout 900 --name changes --kernel 6.12 --kaslr
scenario --timeout 900 --name attached --kernel 6.1
