# Goes before a state's script, which may define huddle_options. The dialect gives
# huddle_list, huddle_state, and huddle_guard, which sends a new login's cd to huddle_move.
# The caller sets the variables. Names that begin with huddle_ are not saved.
huddle_move() {
	command "$@" 2>/dev/null && huddle_moves=$((huddle_moves + 1)) huddle_stumbled=0 && return
	huddle_stumbled=1
	# Failing again gives the message, from which our place in this script is cut.
	set -- "$(command "$@" 2>&1)" "$1"
	printf '%s: %s\n' "$2" "${1#*"$2": }" >&2
	# "cd x; rm *" must stop here. Where the caller tests the status, -e has no effect.
	(set -e; false; :)
	[ $? = 0 ] || [ -z "${huddle_barred-}" ] && return 1
	huddle_ending=ended
	exit 1
}
huddle_recall() { return "$huddle_status"; }
huddle_options() { :; }
huddle_begin() {
	huddle_moves=0 huddle_stumbled=0 huddle_barred=0 huddle_ending=exited
	set -- "${OLDPWD-}"
	for huddle_name in "$huddle_folder" "$huddle_goal"; do
		[ -z "$huddle_name" ] || { command cd -- "$huddle_name"; huddle_barred=$(($? != 0)); }
	done
	OLDPWD=$1
	[ -n "$1" ] || unset OLDPWD
	[ "$huddle_barred $huddle_anywhere" = '1 false' ] && huddle_line=:
	trap '{ huddle_save "$huddle_ending"; } 2>/dev/null' EXIT
	huddle_options
	case $- in *x*) set +x && huddle_line="set -x; $huddle_line" ;; esac
}
huddle_end() {
	set -- $?
	trap - EXIT
	huddle_save ended && :
	exit "$1"
}
# The token shows that the file is not saved yet, and that its pid is still the agent's.
huddle_save() {
	[ -f "$huddle_file" ] && IFS= read -r huddle_first <"$huddle_file" && [ "$huddle_first" = "#$huddle_token" ] || return 0
	huddle_list
	{
		printf '%s %s %s %s\0' "$1" "$huddle_barred" "$huddle_moves" "$huddle_stumbled"
		command pwd
		printf '\0'
		huddle_state || return 0
		printf 'umask '
		umask
		for huddle_name in c d f l m n s t u v; do
			printf 'ulimit -S -%s ' "$huddle_name"
			ulimit -S "-$huddle_name" || echo
		done
		printf '\0'
	} >|"$huddle_file"
}
