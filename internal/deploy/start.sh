# Starts the agent if it is cached. The caller sets h_say, h_hash and h_size.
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
	exec "${1:-$h_dir/agent-$h_hash}" agent
}
# A node that runs from RAM should not hold a second copy of the program in its image.
h_installed() {
	[ -x "$1" ] && set -- "$1" $(BLOCK_SIZE=1 LS_BLOCK_SIZE=1 ls -ln "$1") && case "$2 $4 $6" in
	-????-??-*" 0 $h_size") [ "$(sha256sum 2>/dev/null <"$1")" = "$h_hash  -" ] ;;
	*) false ;;
	esac
}

for h_dir; do h_cached && h_start; done
for h_file in /usr/local/bin/huddle /usr/lib/huddle/huddle; do h_installed $h_file && h_start $h_file; done
echo "$h_say missing"
