# shellcheck shell=bash
# Completion for rackwake. The program is asked each time, so this outlasts an upgrade.

_rackwake() {
	local kind lead word
	COMPREPLY=()
	{
		read -r kind
		read -r lead
		# Readline replaces only what follows the = of --flag=value, unless it was told otherwise.
		[[ $COMP_WORDBREAKS == *=* ]] && lead=
		while IFS=$'\t' read -r word _; do
			COMPREPLY+=("$lead$word")
		done
	} < <("${1/#\~/$HOME}" __complete "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)

	# Readline finds and quotes the names of files. Bash 3 has no compopt, and always offers them.
	case $kind in
	files) ;;
	dirs) compopt +o default -o dirnames 2>/dev/null ;;
	*) compopt +o default 2>/dev/null ;;
	esac
	return 0
}

complete -o default -F _rackwake rackwake
