# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Shared by the scripts that set up and drive the tests and the PT machine.

set -eu -o pipefail

MACHINE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
TOP=${MACHINE%/tests/machine}
CACHE=${PTCAP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ptcap}
export TOP CACHE

die() {
	echo "${0##*/}: $*" >&2
	exit 125
}

as_root() {
	if [ "$EUID" = 0 ]; then "$@"; else sudo "$@"; fi
}

# digest FILE...: a short hash of the files' contents.
digest() {
	cat "$@" | sha256sum | cut -c1-16
}

# once DIRECTORY COMMAND...: unless it is complete, fills DIRECTORY by running COMMAND in it.
# Concurrent callers wait for the first. The command's output shows only if it fails.
once() {
	local directory=$1 status
	shift
	[ -e "$directory/.complete" ] && return
	mkdir -p "${directory%/*}"
	{
		flock 9
		[ -e "$directory/.complete" ] && return
		rm -rf "$directory"
		mkdir "$directory"
		set +e
		(
			set -e
			cd "$directory"
			"$@"
		) >"$directory.log" 2>&1 9>&-
		status=$?
		set -e
		if [ "$status" != 0 ]; then
			tail -n 40 "$directory.log" | cut -c1-200 >&2
			die "could not make $directory"
		fi
		touch "$directory/.complete"
	} 9>"$directory.lock"
}

# debian_source PACKAGE: downloads a source package here, from the archives this machine uses.
debian_source() {
	local options=(-o "Dir::Etc::SourceList=$PWD/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
		-o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt/cache")

	mkdir -p apt/lists/partial apt/cache
	# shellcheck disable=SC2016
	apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' \
		'Origin: Debian' 'Codename: bookworm' 'Identifier: Packages' | sort -u >apt/sources.list
	apt-get "${options[@]}" update
	apt-get "${options[@]}" source --download-only "$1"
	rm -r apt
}
