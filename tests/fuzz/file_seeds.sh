#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: file_seeds.sh DIRECTORY
set -eu

top=$(dirname "$0")/../..
"${BUILD:-$top/build}/tests/input/assorted_tool" "$1"
cp "$top/tests/input/version1.bin" "$1"
