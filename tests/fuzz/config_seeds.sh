#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: config_seeds.sh DIRECTORY
set -eu

printf '[itrace]\n\tdebug-log-buffer-size = 30K\n[buildid]\n\tdir = "~/a" # b\n' >"$1/one"
printf '[intel-pt]\r\n\tmax-loops = 0x10\r\n\tmispred-all = yes\r\n' >"$1/two"
printf 'intel-pt.max-loops=1.5k' >"$1/three"
