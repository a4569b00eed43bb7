for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done
exec psql -XqAt -c "$1" "host=127.0.0.1 port=$DB_PORT user=app dbname=postgres sslmode=disable"
