shopt -s expand_aliases extglob # saved functions may need extglob to be read
huddle_guard() {
	cd() { huddle_move cd "$@"; }
	pushd() { huddle_move pushd "$@"; }
	popd() { huddle_move popd "$@"; }
	unalias cd pushd popd || :
}
huddle_list() {
	# compgen is the quicker by a millisecond, but some builds lack it.
	compgen -v >|"$huddle_file" && mapfile -t huddle_names <"$huddle_file" ||
		eval 'huddle_names+=("${!'{{A..Z},{a..z},_}'@}");'
}
huddle_state() {
	# If it was stopped inside a function, that function's local variables hide the true ones.
	for huddle_name in "${FUNCNAME[@]}"; do
		case $huddle_name in huddle_* | cd | pushd | popd | source) ;; *) return 1 ;; esac
	done
	echo 'huddle_options() {'
	alias -p
	for ((huddle_name = ${#DIRSTACK[@]} - 1; huddle_name > 0; huddle_name--)); do
		printf 'builtin pushd -n -- %q\n' "${DIRSTACK[huddle_name]}"
	done
	echo "shopt -s ${BASHOPTS//:/ }; set -o ${SHELLOPTS//:/ -o }; }"
	set +u -- "${huddle_names[@]}"
	shopt -u nocasematch
	huddle_names=()
	for huddle_name; do
		case $huddle_name in
		BASH_ENV) huddle_names+=("$huddle_name") ;;
		huddle_* | HUDDLE_NODE | HUDDLE_RANK | HUDDLE_COUNT | _ | BASH | BASH_* | BASHOPTS | BASHPID | COMP_WORDBREAKS | DIRSTACK) ;;
		EPOCHREALTIME | EPOCHSECONDS | EUID | FUNCNAME | GROUPS | HISTCMD | LINENO | PIPESTATUS | PPID | PWD | RANDOM) ;;
		SECONDS | SHELLOPTS | SHLVL | SRANDOM | UID) ;;
		*) huddle_names+=("$huddle_name") ;;
		esac
	done
	unset -f huddle_{guard,list,state,move,recall,options,begin,end,save}
	declare -f
	declare -p "${huddle_names[@]}"
	return 0
}
