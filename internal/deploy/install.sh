# Starts the agent, and first installs it if need be. It needs only what busybox
# has. The caller sets h_say, h_hash, h_size and h_nonce, and puts all this in
# braces, so that the shell has read it before the agent's bytes follow on stdin.
h_user=${LOGNAME:-$(id -u)}
# Local folders come first, so that nodes which share a home do not all write to it.
set -- "${TMPDIR:-/tmp}/huddle-$h_user" "/var/tmp/huddle-$h_user" \
	"${XDG_CACHE_HOME:-$HOME/.cache}/huddle" "/dev/shm/huddle-$h_user"

h_cached() {
	[ -O "$h_dir" ] && [ -x "$h_dir/agent-$h_hash" ] &&
		case $(BLOCK_SIZE=1 LS_BLOCK_SIZE=1 ls -ldn "$h_dir" "$h_dir/agent-$h_hash") in
		drwx--?---*" $h_size "*) ;;
		*) false ;;
		esac
}
h_start() {
	echo "$h_say starting"
	exec "$h_dir/agent-$h_hash" agent
}
h_whole() {
	if command -v sha256sum >/dev/null; then
		case $(sha256sum <"$h_part") in "$h_hash"*) ;; *) false ;; esac
	else
		[ "$(wc -c <"$h_part")" -eq "$h_size" ]
	fi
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
	echo "$h_say send"
	head -c "$h_size" | { cat >"$h_part" || cat >/dev/null; }
	h_whole || return
	# A link never replaces the file that another node of a shared home is running.
	ln "$h_part" "$h_dir/agent-$h_hash" || h_cached || mv -f "$h_part" "$h_dir/agent-$h_hash"
}

for h_dir; do h_cached && h_start; done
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
