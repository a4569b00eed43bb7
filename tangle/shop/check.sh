orders=$(sh sql.sh 'SELECT count(*) FROM orders') || exit 1
echo "orders in the database: $orders"
test "$orders" = 1 || { test "$orders" = 0 && test "$CHAOS_EXIT" != 0; }
