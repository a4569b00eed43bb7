name=$1
shift
exec redis-server --bind 127.0.0.1 --port "$PORT" --save '' --dbfilename "$name.rdb" --repl-diskless-sync no "$@"
