exec etcdctl --endpoints "127.0.0.1:$CHAOS_NODE_PORT" --command-timeout 2s "$@"
