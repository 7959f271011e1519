#compdef rackwake
# Completion for rackwake. The program is asked each time, so this outlasts an upgrade.

_rackwake() {
	local -a reply offers
	local program=${(Q)words[1]}
	reply=("${(@f)$(${program/#\~/$HOME} __complete "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)}")
	[[ -n $reply[2] ]] && compset -P 1 '*='
	case $reply[1] in
	files) _files ;;
	dirs) _files -/ ;;
	words)
		offers=("${(@)reply[3,-1]//:/\\:}")
		offers=("${(@)offers/$'\t'/:}")
		_describe rackwake offers
		;;
	*) return 1 ;;
	esac
}

# As _rackwake in fpath this file is itself the function; otherwise it is being sourced.
if [[ $funcstack[1] == _rackwake ]]; then
	_rackwake "$@"
else
	compdef _rackwake rackwake
fi
