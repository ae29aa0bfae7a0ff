#SBATCH --no-requeue
huddle_link=$HUDDLE_APPS/$SLURM_JOB_ID huddle_secrets= HUDDLE_APP_TEMP=
trap 'trap "" TERM; rm -rf "$huddle_link" "$huddle_secrets" "$HUDDLE_APP_TEMP"' EXIT
HUDDLE_APP_TEMP=$(mktemp -d) || exit
huddle_secrets=$(umask 77; mkdir -p "$HUDDLE_APPS" && mktemp -d "$HUDDLE_APPS/secrets-XXXXXXXXXX") || exit
HUDDLE_APP_KEY=$huddle_secrets/key.pem
(umask 77; printf %s "$HUDDLE_APP_PEM" >"$HUDDLE_APP_KEY" && printf %s "$HUDDLE_APP_TOKEN" >"$huddle_secrets/token") || exit
unset HUDDLE_APPS HUDDLE_APP_PEM
HUDDLE_APP_PATH=/app/$SLURM_JOB_ID/
# The kernel hands out no port of this range by itself.
while HUDDLE_APP_PORT=$((20000 + RANDOM % 12000)); grep -qs ":$(printf %04X $HUDDLE_APP_PORT) " /proc/net/tcp /proc/net/tcp6; do :; done
export HUDDLE_APP_TEMP HUDDLE_APP_TOKEN HUDDLE_APP_KEY HUDDLE_APP_PATH HUDDLE_APP_PORT
printf '{"format": 1, "node": "%s", "port": %d}\n' "$SLURMD_NODENAME" $HUDDLE_APP_PORT >"$huddle_secrets/place.json" || exit
ln -sfn "${huddle_secrets##*/}" "$huddle_link" || exit
