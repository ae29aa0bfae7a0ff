# Calls the root, and runs the line that it answers with. The node's name on stdout says
# that the task has begun, and a second time that it could not call.
read -r port secrets || exit 0
echo "$SLURMD_NODENAME"
command -v bash >/dev/null && echo "$secrets" | bash --norc -p -c '
	read -r ours theirs && exec 3<>"/dev/tcp/$SLURM_LAUNCH_NODE_IPADDR/$1" || exit 1
	echo "$ours $SLURMD_NODENAME" >&3
	read -r secret line <&3 && [ "$secret" = "$theirs" ] || exit 0
	exec /bin/sh -c "$line" <&3 >&3 2>&3 3>&-' huddle "$port" 2>/dev/null || echo "$SLURMD_NODENAME"
