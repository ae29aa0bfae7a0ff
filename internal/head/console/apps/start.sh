#SBATCH --no-requeue
huddle_link=${HUDDLE_APP_SECRETS%/*}/$SLURM_JOB_ID
trap 'trap "" TERM; rm -rf "$huddle_link" "$HUDDLE_APP_SECRETS" "$HUDDLE_APP_TEMP"' EXIT
HUDDLE_APP_TEMP=$(mktemp -d) || exit
HUDDLE_APP_TOKEN=$(<"$HUDDLE_APP_SECRETS/token") || exit
HUDDLE_APP_KEY=$HUDDLE_APP_SECRETS/key.pem
HUDDLE_APP_PATH=/app/$SLURM_JOB_ID/
# The kernel hands out no port of this range by itself.
while HUDDLE_APP_PORT=$((20000 + RANDOM % 12000)); grep -qs ":$(printf %04X $HUDDLE_APP_PORT) " /proc/net/tcp /proc/net/tcp6; do :; done
export HUDDLE_APP_TEMP HUDDLE_APP_TOKEN HUDDLE_APP_KEY HUDDLE_APP_PATH HUDDLE_APP_PORT
printf '{"format": 1, "node": "%s", "port": %d}\n' "$SLURMD_NODENAME" $HUDDLE_APP_PORT >"$HUDDLE_APP_SECRETS/place.json" || exit
ln -sfn "${HUDDLE_APP_SECRETS##*/}" "$huddle_link" || exit
