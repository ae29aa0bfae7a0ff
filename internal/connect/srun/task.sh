# Calls the root, and runs the line that it answers with. The node's name on stdout says
# that the task has begun, and a second time that it could not call. Later output could
# find the root gone, at which srun would kill agents that are still cleaning up.
read -r port secrets || exit 0
echo "$SLURMD_NODENAME"
command -v bash >/dev/null || exec echo "$SLURMD_NODENAME"
echo "$secrets" | bash --norc -p -c '
	read -r ours theirs && exec 3<>"/dev/tcp/$SLURM_LAUNCH_NODE_IPADDR/$1" || exec echo "$SLURMD_NODENAME"
	echo "$ours $SLURMD_NODENAME" >&3
	read -r secret line <&3 && [ "$secret" = "$theirs" ] || exit
	exec /bin/sh -c "$line" <&3 >&3 2>&3 3>&-' huddle "$port" 2>/dev/null
exit 0
