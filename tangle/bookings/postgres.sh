test "$(id -u)" != 0 || exec unshare --user sh "$0" "$@"
for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done
export PGDATA=data
if test "$1" = init; then
    initdb --username=app --auth=trust --locale=C --no-sync --wal-segsize=1 &&
        echo 'CREATE TABLE shows AS SELECT 1 AS free; CREATE TABLE tickets (id serial)' | postgres --single -F postgres
else
    exec postgres -F -p "$PORT" -h 127.0.0.1 -k '' -c autovacuum=off -c shared_buffers=4MB
fi
