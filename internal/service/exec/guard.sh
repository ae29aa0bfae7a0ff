# Ends a session when stdin does, or when the next "beat" is late. The caller
# sets g_shell and g_silence, and sends further commands as lines.
g_session_of() { read -r g_stat <"/proc/$1/stat" && set -- ${g_stat##*) } && g_found=$4; } 2>/dev/null
# Under a ForceCommand the command's shell does not lead its session. A session that
# we are in too would be the server's.
g_session=$g_shell
g_session_of $$ && g_ours=$g_found && g_session_of "$g_shell" && [ "$g_found" != "$g_ours" ] && g_session=$g_found
g_signal() {
	pkill "-$1" -s "$g_session" || kill -s "$1" -- "-$g_session" || kill -s "$1" "$g_session"
} 2>/dev/null
g_end() {
	g_signal TERM && g_signal CONT || return
	for g_pause in 0.01 0.04 0.1 0.1 0.25 0.25 0.25; do
		sleep "$g_pause" 2>/dev/null
		g_signal 0 || return
	done
	g_signal KILL
}
g_rest() { [ -z "$g_timer" ] || kill "$g_timer" 2>/dev/null; }
beat() {
	g_rest
	(
		trap 'kill $! 2>/dev/null; exit' TERM
		sleep "$g_silence" >/dev/null 2>&1 &
		wait $! || exit # somebody ran "pkill sleep"
		trap '' TERM
		echo huddle-guard-fired
		g_end
		kill -s KILL $$
	) &
	g_timer=$!
}
dismiss() {
	trap - EXIT
	g_rest
	exit
}
stop() {
	kill -0 "$g_shell" 2>/dev/null || [ -d "/proc/$g_shell" ] || {
		echo huddle-guard-late
		dismiss
	}
	exit
}
g_timer=
trap '' HUP PIPE
trap 'g_rest; g_end' EXIT
echo huddle-ready 0
