# An example is named by a piece of its text. The first on the page that has it is meant.
set -euo pipefail
shared=${BASH_SOURCE[0]%/*}
PATH=$PATH:$shared/bin
said=$shared/work/said-$$
: >"$said"
set -E
trap 'fail "failed: $BASH_COMMAND"' ERR

fail() {
	printf '%s\nThe last example was %s: %s\n%s\n' "$1" "${page-}" "${line-}" "$(tail -n 30 "$said")" >&2
	exit 1
}

page() { page=$1; }

# take PIECE sets $line to the command.
take() {
	line=$(grep -F -m 1 -e "$1" "$shared/pages/$page/commands") || fail "$page has no command with: $1"
	echo "$page: $line" >>"$shared/seen"
}

# run PIECE [CODE] runs the command as typed. It must exit with the code, which is a pattern.
run() {
	local code=0
	take "$1"
	eval "$line" >"$said" 2>&1 || code=$?
	[[ $code == ${2:-0} ]] || fail "it exited with $code"
}

# start PIECE runs it in the background, as the process $!, with its output in PAGE.log.
start() {
	take "$1"
	bash -c "exec $line" </dev/null >"$page.log" 2>&1 &
}

# unrun WHY PIECE... excuses commands that cannot run here. Huddle must at least know their flags.
unrun() {
	local piece
	shift
	for piece; do
		take "$piece"
		if [[ $line =~ ^(huddle( bench)? [a-z]+|huddle-head( [a-z]+){1,2})( .*|)$ && $line != *'&&'* ]]; then
			eval "${BASH_REMATCH[1]} --help ${BASH_REMATCH[4]}" >"$said" 2>&1
		fi
	done
}

# block PIECE prints a block of the page.
block() { cat "$(grep -F -l -e "$1" "$shared/pages/$page"/*.block | sed -n 1p)"; }

# says PATTERN... checks what the last example printed.
says() { for pattern; do grep -q -E -e "$pattern" "$said" || fail "no line is like $pattern"; done; }
says_lines() { [ "$(grep -c -E -e "$2" "$said")" = "$1" ] || fail "not $1 lines are like $2"; }

# as_shown checks that it printed just what the page shows under it.
as_shown() { block "$line" | line="\$ $line" awk '/^\$ / { on = $0 == ENVIRON["line"]; next } on' | diff - "$said"; }

eventually() {
	local limit=$((SECONDS + 90))
	until "$@" >"$said" 2>&1; do
		((SECONDS < limit)) || fail "waited in vain for: $*"
		sleep 0.2
	done
}

# program PATH SCRIPT stands in for a program of the user's.
program() { printf '#!/bin/sh\n%s\n' "$2" >"$1" && chmod 755 "$1"; }
