orders=$(sh sql.sh 'SELECT count(*) FROM orders') || exit 1
echo "orders in the database: $orders"
test "$orders" = 1 || test "$orders $CHAOS_EXIT" = "0 1"
