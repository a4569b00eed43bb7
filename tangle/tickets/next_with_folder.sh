mkdir last.lock || exit 1
trap 'rmdir last.lock' EXIT
sh next.sh
