# Ends a session when stdin does, or when the next "beat" is late. The caller
# sets g_session and g_silence, and sends further commands as lines.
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
	kill -0 "$g_session" 2>/dev/null || [ -d "/proc/$g_session" ] || {
		echo huddle-guard-late
		dismiss
	}
	exit
}
g_timer=
trap '' HUP PIPE
trap 'g_rest; g_end' EXIT
