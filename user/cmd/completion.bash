# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Bash completion for ptcap and ptcap-decode. The options come from each program's --help.

_ptcap() {
	# shellcheck disable=SC2034
	local cur prev words cword split choices='' i
	_init_completion -s || return

	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	case ${1##*/}:$prev in
	ptcap:-p | ptcap:--pid) _pids ;;
	ptcap:--driver) choices='ptcap perf' ;;
	ptcap:-e | ptcap:--event) choices='intel_pt//u intel_pt//k intel_pt//uk intel_pt/cyc/u' ;;
	*)
		if [[ $cur == -* ]]; then
			choices=$("$1" --help | grep -oE -- '--[a-z][a-z-]+' | sort -u)
		else
			_filedir
		fi
		;;
	esac
	[[ -z $choices ]] || mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
}

complete -F _ptcap ptcap ptcap-decode
