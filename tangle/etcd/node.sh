peer=http://127.0.0.1:2381
exec etcd --name "n$CHAOS_NODE" --data-dir "data$CHAOS_NODE" --heartbeat-interval 50 --election-timeout 500 \
    --listen-client-urls "http://127.0.0.1:$PORT" --advertise-client-urls "http://127.0.0.1:$PORT" \
    --listen-peer-urls "$peer$CHAOS_NODE" --initial-advertise-peer-urls "$peer$CHAOS_NODE" \
    --initial-cluster "n1=${peer}1,n2=${peer}2,n3=${peer}3"
