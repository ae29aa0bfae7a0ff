huddle_guard() { :; }
cd() { huddle_move cd "$@"; }
huddle_list() { :; }
# Plain sh has no way to list its functions.
huddle_state() {
	echo 'huddle_options() {'
	set +o
	echo '}'
	unset huddle_token huddle_file huddle_folder huddle_status huddle_line huddle_moves huddle_stumbled huddle_first \
		huddle_goal huddle_anywhere huddle_barred huddle_ending huddle_name HUDDLE_NODE HUDDLE_RANK HUDDLE_COUNT PPID PWD RANDOM LINENO SHLVL
	set
	export -p
}
