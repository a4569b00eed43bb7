import os

import psycopg

DATABASE = f"host=127.0.0.1 port={os.environ['DB_PORT']} user=app dbname=postgres sslmode=disable gssencmode=disable"


def book(way):
    with psycopg.connect(DATABASE, autocommit=way == "autocommit") as db:
        (free,) = db.execute("SELECT free FROM shows" + " FOR UPDATE" * (way == "lock")).fetchone()
        if free:
            db.execute("UPDATE shows SET free = %s", [free - 1])
            db.execute("INSERT INTO tickets DEFAULT VALUES")
    return b"booked\n" if free else b"sold out\n"


def app(environ, start_response):
    answer = book(environ["PATH_INFO"].strip("/"))
    start_response("200 OK", [])
    return [answer]
