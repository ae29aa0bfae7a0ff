# Follows start.sh: installs the agent and starts it. It needs only what busybox has.
# The caller sets h_nonce, and puts all this in braces, so that the shell has read
# it before orders and the agent's bytes follow on stdin.
h_has() { command -v "$1" >/dev/null; }
h_whole() {
	if h_has sha256sum; then
		case $(sha256sum <"$h_part") in "$h_hash"*) ;; *) false ;; esac
	else
		[ "$(wc -c <"$h_part")" -eq "$h_size" ]
	fi
}

# Becomes the one process that downloads. The token comes on stdin, which ps cannot show.
h_download() {
	ulimit -c 0
	ulimit -f $((h_size / 512 + 1))
	h_has curl && exec curl -q --config - --silent --fail --globoff --noproxy '*'
	exec bash --norc -p -c 'IFS=/ read -r _ _ _ token && exec <>"/dev/tcp/$1/$2" || exit
		printf "GET /%s HTTP/1.0\r\n\r\n" "$token" >&0
		while read -r -n 200 line && [ ${#line} -gt 1 ]; do :; done
		exec cat' huddle "$h_host" "$h_port"
}
# The caller sends one line for each fetch: "stop" to cut it short, or else "ok" afterwards.
h_fetch() {
	echo "url=$h_url" | h_download >"$h_part" &
	h_pid=$!
	{ read -r h_order <&3; [ "$h_order" = ok ] || kill "$h_pid"; } &
	wait "$h_pid"
	if h_whole; then
		h_verdict=whole
	elif (echo >>"$h_part"); then
		h_verdict=missed
	else
		h_verdict=void
	fi
	echo "$h_say fetched $h_verdict"
	wait
} 3<&0
h_obtain() {
	h_how=send
	h_has sha256sum && { h_has curl || h_has bash; } && h_how=fetch
	while echo "$h_say want $h_how" && read -r h_url h_host h_port; do
		if [ "$h_url" = follows ]; then
			head -c "$h_size" | { cat >"$h_part" || cat >/dev/null; }
			h_whole
			return
		fi
		h_fetch
		[ $h_verdict = missed ] || { [ $h_verdict = whole ]; return; }
	done
	false
}

h_install() {
	h_why="cannot be written"
	mkdir -p -m 700 "$h_dir" && [ -O "$h_dir" ] || return
	h_why="is not private"
	case $(ls -ldn "$h_dir") in drwx--?---*) ;; *) return 1 ;; esac
	h_part=$h_dir/part-$h_nonce
	h_why="is full"
	(echo "#!/bin/sh" >"$h_part") || return
	h_why="is noexec"
	chmod 700 "$h_part" && "$h_part" || return
	find "$h_dir" -type f \( -name 'agent-*' -o -name 'part-*' \) -mtime +7 -exec rm -f {} \;
	h_why="is full"
	h_obtain || return
	# A link never replaces the file that another node of a shared home is running.
	ln "$h_part" "$h_dir/agent-$h_hash" || h_cached || mv -f "$h_part" "$h_dir/agent-$h_hash"
}

trap 'rm -f "$h_part"; exit 1' HUP PIPE TERM
h_tried=
for h_dir; do
	h_part=
	h_install 2>/dev/null && h_why=
	rm -f "$h_part"
	[ -n "$h_why" ] || h_start
	h_tried="$h_tried; $h_dir $h_why"
done
echo "$h_say failed no folder can hold the agent$h_tried"
exit 1
