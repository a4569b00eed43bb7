exec redis-server --bind 127.0.0.1 --port "$PORT" --dir . --save '' --appendonly yes --appendfsync "$1"
