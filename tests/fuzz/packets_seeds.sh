#!/bin/bash
# SPDX-License-Identifier: MIT
# Fills the directory $1 with a true trace of the fuzzer's programs, once for each of its jobs.

set -eu -o pipefail
cd "$1"
"$BUILD/tests/vectors/run_tool" 12 300 >/dev/null
for job in $(seq 0 15); do
	{
		printf '%b' "\\x$(printf %x $((job * 17)))\\x10"
		cat trace.pt
	} >"job-$job"
done
rm trace.pt code?
