#!/bin/bash
# SPDX-License-Identifier: MIT
# The basics of recording, through both drivers, with page-table isolation off and on.

# shellcheck source=tests/vm/recorder.sh
. "$(dirname "$0")/recorder.sh"

falls_back() {
	ptcap --no-embed -o fallback.bin -- branches 2>err
	equal 1 "$(grep -c "through the kernel's intel_pt driver" err)"
}

exit_status() {
	exits 7 record status -- sh -c 'exit 7'
	grep -E '^ptcap: [0-9.]+ KiB of trace in [0-9.]+ m?s, 0 gaps; wrote' status.err
	exits 139 record status -- sh -c 'kill -SEGV $$'
}

keeps_old_output() {
	echo precious >kept.bin
	exits 127 record kept -- no-such-command
	refused 'Valid values are' ptcap -o kept.bin -e intel_pt/psb_period=15/ true
	equal 'kept.bin precious' "$(echo kept.bin*) $(cat kept.bin)"
	(umask 0 && record kept -- true)
	equal 'precious 600' "$(cat kept.bin.old) $(stat -c %a kept.bin)"
}

fails_before_the_command() {
	echo precious >blocked.out
	mkdir blocked.out.old
	refused 'cannot rename' ptcap --no-embed -o blocked.out -- touch ran
	[ ! -e ran ]
	rmdir blocked.out.old
	echo older >blocked.out.old
	exits 127 ptcap --no-embed -o blocked.out -- no-such-command
	equal 'precious older' "$(cat blocked.out* | xargs)"
	ptcap --no-embed -o blocked.out -- true
	equal 'blocked.out blocked.out.old precious' "$(echo blocked.out*) $(cat blocked.out.old)"
}

# Nobody reads the pipe. Once the recording runs, another writer fills it.
ends_at_a_full_pipe() {
	local sleeper

	mkfifo unread
	exec 6<>unread
	sleep 600 &
	sleeper=$!
	steered piped -p "$sleeper" -o unread
	exits 1 dd if=/dev/zero of=unread bs=4096 oflag=nonblock
	kill -TERM "$recorder"
	exits 1 wait "$recorder"
	kill "$sleeper"
	grep 'cut short' piped.err
}

without_rights() {
	refused 'run as root' setpriv --reuid 65534 --regid 65534 --clear-groups ptcap -o /dev/null true
}

guest() {
	[ "$1" = plain ] || check "isolation is on" grep -qw pti /proc/cpuinfo
	check "insists on the module" refused 'modprobe ptcap' ptcap --driver=ptcap true
	pt-model mark=fallback
	check "says that it uses the kernel's driver" falls_back
	insmod "$MODULE"
	pt-model mark=module
	check "records through the module" record module -m 1536k -- branches
	pt-model mark=rest
	if [ "$1" = plain ]; then
		check "exits as the command does" exit_status
		check "keeps an existing output" keeps_old_output
		check "names missing rights" without_rights
		check "names a missing CPU" refused 'CPU 9 is not online' ptcap -C 9
		check "names a missing process" refused 'no process 99999' ptcap -p 99999
	else
		check "a failed start runs nothing and changes nothing" fails_before_the_command
		check "a signal ends the wait for a full pipe" ends_at_a_full_pipe
	fi
	hand_over
}

same_on_both_boots() {
	ptcap-decode -i module.bin --itrace=b -F flags,ip,sym,symoff,dso |
		awk '$1 ~ /^(call|return|jcc|jmp)$/ && $4 ~ /workloads/ { print $1, $3 }' >"$SCRATCH/$1"
	[ "$1" = plain ] || [ ! -e "$SCRATCH/plain" ] || same "$SCRATCH/plain" "$SCRATCH/$1"
}

host() {
	awk -F= '/^mark=/ { file = $2 ".log"; next } { print >file }' all.log
	for name in fallback module; do
		check "$name: perf finds the logged branches" \
			same_as_log $name.log perf_script -i $name.bin
		check "$name: we find the logged branches" \
			same_as_log $name.log ptcap-decode -i $name.bin
	done
	check "isolation changes nothing" same_on_both_boots "$1"
}

scenario --timeout 900 --name plain --kernel 6.1 --append 'vdso=0 pti=off' --branch-log @OUT@/all.log
scenario --timeout 900 --name isolated --kernel 6.12 --branch-log @OUT@/all.log \
	--append 'vdso=0 mitigations=auto retbleed=off spectre_v2=off indirect_target_selection=off pti=on'
