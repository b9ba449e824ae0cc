#!/bin/bash
# SPDX-License-Identifier: MIT
# Installs into an empty root through real DKMS, then boots with that root over the guest's.

# shellcheck source=tests/vm/driver.sh
. "$(dirname "$0")/driver.sh"

# Optimising would double the time, and changes nothing that is tested here.
export DEB_BUILD_OPTIONS="noopt noautodbgsym parallel=2" DEB_CFLAGS_APPEND=-g0
unset MAKEFLAGS MAKELEVEL O SANITIZE

ROOT=$SCRATCH/root
ARCHIVE=$BUILD/installed.tar
WITHOUT_MODULE=1

# DKMS is kept to $ROOT, so that the test changes nothing on this machine.
prepare_root() {
	release=$("$TOP/tests/machine/kernel" "$1" release)
	rm -rf "$ROOT"
	mkdir -p "$ROOT"/{var/lib/dkms,usr/src,"usr/lib/modules/$release"}
	ln -s usr/lib "$ROOT/lib"
	dkms=(fakeroot "$CACHE/dkms/usr/sbin/dkms" --dkmstree "$ROOT/var/lib/dkms" -k "$release" -j 2
		--sourcetree "$ROOT/usr/src" --installtree "$ROOT/lib/modules" --no-depmod
		--kernelsourcedir "$("$TOP/tests/machine/kernel" "$1")")
}

from_packages() {
	make -s -C "$TOP" deb O="$SCRATCH/build"
	for package in ptcap ptcap-dkms; do
		dpkg-deb -x build/deb/"$package"_*.deb "$ROOT"
	done
	version=$(dpkg-deb -f build/deb/ptcap-dkms_*.deb Version)
	dpkg-deb -f build/deb/ptcap-dkms_*.deb Depends | grep -w dkms
	dpkg-deb -I build/deb/ptcap-dkms_*.deb postinst | grep -x "DKMS_VERSION=$version"
	"${dkms[@]}" install "ptcap/$version"
}

# The working tree is what is under test, so it is committed to a repository of its own first.
from_clone() {
	local git=(git --git-dir "$SCRATCH/origin.git" -c user.name=test -c user.email=test@invalid)

	git init -q --bare origin.git
	"${git[@]}" -C "$TOP" --work-tree . add -A
	"${git[@]}" -C "$TOP" --work-tree . commit -q --no-gpg-sign -m 'The tree under test'
	git clone -q "file://$SCRATCH/origin.git" clone
	make -s -j2 -C clone install dkms-install CFLAGS=-O0 PREFIX="$ROOT/usr/local" DKMS="${dkms[*]}"
	rm -rf clone
}

completes() {
	local COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDS COMP_CWORD=1 PATH=$2/bin:/usr/bin

	read -ra COMP_WORDS <<<"$1"
	set +eu
	# shellcheck source=/dev/null
	. /usr/share/bash-completion/bash_completion && . "$2/share/bash-completion/completions/${1% *}"
	_ptcap "${COMP_WORDS[@]}" "${COMP_WORDS[0]}"
	equal "$3" "${COMPREPLY[*]}"
}

# finish_root PREFIX
finish_root() {
	for program in ptcap ptcap-decode; do
		check "$1: $program has a manual page" ls "$ROOT$1/share/man/man1/$program".1*
	done
	check "$1: ptcap's options complete" completes 'ptcap --stat' "$ROOT$1" --status
	check "$1: so do the decoder's" completes 'ptcap-decode --itra' "$ROOT$1" --itrace
	/sbin/depmod -b "$ROOT" "$release" 2>/dev/null
	tar -C "$ROOT" -cf "$ARCHIVE" usr
}

records_and_decodes() {
	modprobe ptcap
	equal "ptcap $(</sys/module/ptcap/version)" "$(ptcap --version)"
	ptcap --driver=ptcap -o trace.bin -- ls /
	ptcap-decode --itrace=c -F addr,sym --strict >calls
	grep -q opendir calls
}

guest() {
	modprobe overlay
	tar xf "$ARCHIVE"
	mount -t overlay -o lowerdir=/tmp/usr:/usr overlay /usr
	mount -t tmpfs hidden "$TOP"
	PATH=/usr/local/bin:/usr/bin:/usr/sbin
	unset MODPROBE_OPTIONS
	check "modprobe, record and decode, away from the checkout" records_and_decodes
}

[ -z "${PT_GUEST-}" ] || scenario

check "DKMS is at hand" unpack dkms
prepare_root 6.1
check "the packages build, and DKMS installs the module from them" from_packages
finish_root /usr
scenario --kernel 6.1 --name packages

prepare_root 6.12
check "make install dkms-install works in a fresh clone" from_clone
finish_root /usr/local
scenario --kernel 6.12 --name clone
rm -f "$ARCHIVE"
