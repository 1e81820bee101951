# shellcheck shell=bash
# Completes fabtape's commands, options and their choices, all as its --help gives them.

_fabtape() {
	local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} help choices

	if [ "$COMP_CWORD" = 1 ]; then
		choices=$("$1" --help | sed -En 's/^  ([-a-z]+)  .*/\1/p')
	elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
		help=$("$1" help "${COMP_WORDS[1]}" 2>/dev/null)
		if [[ $word == -* ]]; then
			choices="--help $(sed -En 's/^  (-., )?(--[-a-z]+).*/\2/p' <<<"$help")"
		else
			choices=$(awk -v option="$before" '$1 == option && $2 ~ /\|/ { gsub(/\|/, " ", $2); print $2 }' <<<"$help")
		fi
	fi
	mapfile -t COMPREPLY < <(compgen -W "${choices:-}" -- "$word")
}

complete -o default -o bashdefault -F _fabtape fabtape
