#!/bin/bash
# SPDX-License-Identifier: MIT
# The rings outlive a kernel crash, and are decoded from its dump.

# shellcheck source=tests/vm/driver.sh
. "$(dirname "$0")/driver.sh"

build_crasher() {
	mkdir -p "$BUILD/crasher-$1"
	ln -sf -t "$BUILD/crasher-$1" "$TOP"/tests/vm/crasher/*
	MAKEFLAGS='' make -s -C "$("$TOP/tests/machine/kernel" "$1")" \
		M="$(realpath "$BUILD/crasher-$1")" modules
}

# The crash kernel copies /proc/vmcore to $OUT.
load_crash_kernel() {
	mkdir -p root/modules root/proc root/out
	cp /bin/busybox root
	modprobe --show-depends -a virtio_pci 9pnet_virtio 9p |
		awk '$1 == "insmod" && !seen[$2]++ { print NR + 10, $2 }' |
		while read -r number file; do xz -dcf "$file" >"root/modules/$number.ko"; done
	cat >root/init <<-'END'
		#!/busybox sh
		for module in /modules/*; do /busybox insmod $module; done
		/busybox mount -t proc proc /proc
		/busybox mount -t 9p -o trans=virtio,msize=512000 out /out
		/busybox dd if=/proc/vmcore of=/out/vmcore bs=4M
		/busybox reboot -f
	END
	chmod +x root/init
	(cd root && find . | busybox cpio -o -H newc) >initrd
	kexec -p "$("$TOP/tests/machine/kernel" "$KERNEL" image)" --initrd initrd \
		--append "$(sed 's/crashkernel=[^ ]*//' /proc/cmdline) nr_cpus=1 reset_devices"
}

crash() {
	taskset -c 0 sh -c "echo $1 >/proc/crasher"
}

survives_an_oops() {
	start_recorder ptcap -a -S -m 256K -e intel_pt//k --no-embed -o oops.bin 2>summary
	exits 137 crash fault
	finish
	grep 'snapshot 1: the kernel had an oops' summary
}

guest() {
	insmod "$MODULE"
	insmod "$BUILD/crasher-$KERNEL/crasher.ko"
	[ "$1" != panic ] || check "an oops alone gives a snapshot" survives_an_oops
	[ "$1" != kdump ] || check "the crash kernel is loaded" load_crash_kernel
	echo 1 >/proc/sys/kernel/panic_on_oops
	start_recorder ptcap -a -S -m 256K -e intel_pt//k --no-embed -o never.bin
	flush_output
	crash "${1/kdump/fault}"
}

# calls CPU: the functions that it called.
calls() {
	awk -v cpu="[00$1]" '$1 == cpu { print $NF }' calls
}

decodes_without_errors() {
	ptcap-decode --vmcore "$1" --itrace=ce -F cpu,addr,sym --strict >calls 2>notices
}

# Nothing comes between the three calls and the exception or the panic.
ends_with_the_three_calls() {
	calls 0 | grep -A3 -x crasher_first | tail -n 4 | xargs | tee last
	grep -xE "crasher_first crasher_second crasher_third ($1)" last
	equal 0 "$(calls 0 | tac | sed '/^crasher_third$/q' | grep -cE 'printk|show_regs|kexec')"
}

other_cpu_is_there() {
	calls 1 | grep -cx crasher_witness
}

packs_into_a_recording() {
	ptcap-decode --vmcore "$1" --pack crash.bin
	ptcap-decode -i crash.bin --itrace=ce -F cpu,addr,sym >again
	same calls again
}

as_in_the_manual() {
	eval "$(example crashes.md 'ptcap-decode --vmcore' | sed "s|/proc/vmcore|$1|")" >last_calls
	grep -w crasher_third last_calls
}

suggests_commands_that_read_it() {
	ptcap-decode --vmcore "$1" --format=report --samples 1 -S crasher_second >table
	bash -c "$(grep -m 1 '^	ptcap-decode --vmcore ' table)" >shown
	grep -w crasher_second shown
}

never_overwrites_the_dump() {
	refused 'is an input' ptcap-decode --vmcore "$1" -o "$1"
}

survives_a_cut() {
	truncate -s 20M "$1"
	refused 'holds no rings' ptcap-decode --vmcore "$1"
	refused 'not an ELF memory dump' ptcap-decode --vmcore console.log
}

host() {
	local dump=qemu.dump next=panic

	[ "$1" != kdump ] || dump=vmcore
	[[ $1 != kdump && $1 != fault ]] || next='[a-z_]*(error_entry|page_fault)'
	check "the dump decodes without errors" decodes_without_errors $dump
	check "CPU 0 ends with the three calls" ends_with_the_three_calls "$next"
	check "CPU 1 has its history too" other_cpu_is_there
	[ "$1" != hang ] || check "its end came from the ring" grep "CPU 1 did not answer" notices
	[ "$1" = fault ] || return
	check "it can be packed into a recording" packs_into_a_recording $dump
	check "the manual's command shows the cause" as_in_the_manual $dump
	check "a report's commands read it again" suggests_commands_that_read_it $dump
	check "-o does not overwrite it" never_overwrites_the_dump $dump
	check "a cut dump and a text file are refused" survives_a_cut $dump
}

DUMPED=(--dump @OUT@/qemu.dump --memory 384M)

if [ -z "${PT_GUEST-}" ]; then
	for kernel in "${KERNELS[@]}"; do
		check "the crashing module builds for $kernel" build_crasher "$kernel"
	done
fi
scenario --name fault --kernel 6.1 "${DUMPED[@]}"
scenario --name panic --kernel 6.12 "${DUMPED[@]}"
scenario --name hang --kernel 6.1 "${DUMPED[@]}"
# A kernel at a random address may leave no room for the crash kernel.
scenario --name kdump --kernel 6.12 "${DUMPED[@]}" --memory 512M --append 'crashkernel=256M nokaslr'
