#!/bin/bash
# SPDX-License-Identifier: MIT
# The device's ABI, used directly. The model objects if the CPU writes to a freed page.

# shellcheck source=tests/vm/driver.sh
. "$(dirname "$0")/driver.sh"

TICK=/sys/module/ptcap/parameters/tick_us

advances_by_pmi() {
	echo 1000000000 >$TICK
	timeout 100 modes_tool a_stream_advances_unasked
	echo 1000 >$TICK
}

advances_by_tick() {
	pt-model drop-pmi
	timeout 100 modes_tool a_stream_advances_unasked
	pt-model -drop-pmi
}

guest() {
	check "the module loads" insmod "$MODULE"
	check "the device is root's alone" equal 600:0 "$(stat -c %a:%u /dev/ptcap)"
	modprobe msr allow_writes=on
	cases abi_tool
	cases modes_tool
	check "with the tick slowed, PMIs drive a stream" advances_by_pmi
	check "with PMIs lost, the tick does" advances_by_tick
	cases freeze_tool
	cases lifetime_tool
	check "random calls do no harm" monkey_tool calls 1 2000
	check "nor do workers that are killed" monkey_tool workers 2 60
	check "the module unloads" unloads
}

scenario --model poison --memory 512M
