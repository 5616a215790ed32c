# Bash completion for mapbench. Commands, options and their values all come from the program.

_mapbench() {
	local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local command=${COMP_WORDS[1]} choices='' listed=''
	local valid='s/.*choose from \([^;]*\).*/\1/p'

	if ((COMP_CWORD == 1)); then
		choices="$("$1" '?' 2>&1 | sed -n "$valid") --help --version"
	elif [[ $previous =~ ^--(strategy|allocator|method|sort|format|workload|profiler)$ ]]; then
		# A wrong value is refused, with the right ones, before anything is read or written.
		choices=$("$1" "$command" "$previous" '?' /dev/null 2>&1 | sed -n "$valid")
		[[ $word != *,* ]] || listed=${word%,*},
	elif [[ $word == -* ]]; then
		choices=$("$1" "$command" --help 2>/dev/null | sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p')
	elif [[ $command == synth && $previous == synth ]]; then
		choices=$("$1" synth '?' 2>&1 | sed -n "$valid")
	fi
	mapfile -t COMPREPLY < <(compgen -P "$listed" -W "${choices//,/}" -- "${word##*,}")
}

complete -o default -F _mapbench mapbench
