free=$(sh sql.sh 'SELECT free FROM shows') && sold=$(sh sql.sh 'SELECT count(*) FROM tickets') || exit 1
echo "free seats: $free, tickets: $sold"
test $((free + sold)) = 1 && test "$sold" -ge "$(grep -c booked "$CHAOS_STDOUT")"
