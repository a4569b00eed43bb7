test "$CHAOS_EXIT" != 0 || test "$(wc -l < "$CHAOS_STDOUT")" = 3 || exit 1
while read -r player; do
    test "$(redis-cli -p "$REDIS_PORT" get "$player")" = 100 || { echo "the score of $player is gone"; exit 1; }
done < "$CHAOS_STDOUT"
