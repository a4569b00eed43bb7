for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done
query=$1
shift
echo "$query" | psql -XqAt -v ON_ERROR_STOP=1 "$@" "host=127.0.0.1 port=$DB_PORT user=shop dbname=postgres sslmode=disable"
