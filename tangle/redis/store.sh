for player in ada grace edsger; do
    test "$(redis-cli -p "$REDIS_PORT" set "$player" 100)" = OK || exit 1
    echo "$player"
done
