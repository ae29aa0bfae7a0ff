jupyter=$(command -v jupyter-lab || command -v jupyter-notebook) || {
	echo "Neither jupyter-lab nor jupyter-notebook is installed on $SLURMD_NODENAME; ask an admin" >&2
	exit 127
}
# Kernels get sockets in a private folder, since anybody on the node could listen to their ports.
export JUPYTER_TOKEN=$HUDDLE_APP_TOKEN JUPYTER_RUNTIME_DIR=$HUDDLE_APP_TEMP
cd || exit
exec "$jupyter" --no-browser --ip=0.0.0.0 --port="$HUDDLE_APP_PORT" --port-retries=0 --transport=ipc \
	--certfile="$HUDDLE_APP_KEY" --keyfile="$HUDDLE_APP_KEY" --client-ca="$HUDDLE_APP_KEY" \
	--{Notebook,Server}App.base_url="$HUDDLE_APP_PATH" --{Notebook,Server}App.allow_remote_access=True
