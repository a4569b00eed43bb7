"""Faults at the messages of each protocol: a flawed program breaks, and its correct twin holds."""

import glob
import shutil
import subprocess
import tomllib

import pytest

from support import doubt, fractures, held, needs, unavailable, write

SCRIPTED = """
import ast, os, socketserver, threading

poked = threading.Event()

class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        if self.request.recv(9999) == b"!":
            return poked.set()
        for step in ast.literal_eval(open("script").read()):
            if isinstance(step, bytes):
                self.request.sendall(step)
            else:
                poked.wait(step)

socketserver.ThreadingTCPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def scripted(*script, **keys):
    write("server.py", SCRIPTED)
    write("script", repr(script))
    return {"setup": "echo old > f", "atomic": ["f"], "service": {"web": {"start": "python3 -S server.py"}}} | keys


@pytest.mark.parametrize(
    "script",
    [
        (b"HTTP/1.1 200 OK\r\nContent-Length: 400\r\n\r\n", 0.4, b"x" * 400),
        (
            b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
            0.4,
            b"190\r\n" + b"x" * 400 + b"\r\n0\r\n\r\n",
        ),
    ],
    ids=["length", "chunks"],
)
def test_a_late_body_is_cut(script):
    needs("curl")
    keys, get = scripted(*script, fault="cut"), "curl -s -o g http://127.0.0.1:$WEB_PORT/"
    assert fractures(keys, run=f"{get}; test -s g && mv g f")[0].cause == "reply-trusted"
    held(keys, run=f"{get} && mv g f")


def test_a_short_body_in_chunks_is_cut_inside():
    needs("curl")
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/csv\r\nTransfer-Encoding: chunked\r\n\r\n"
    keys = scripted(head + b"8\r\n1,2\n3,4\n\r\n0\r\n\r\n", fault="cut")
    assert fractures(keys, run="curl -s -o g http://127.0.0.1:$WEB_PORT/; test -s g && mv g f")


FOLLOW = """
import os, socket, sys

address = "127.0.0.1", int(os.environ["WEB_PORT"])
link = socket.create_connection(address).makefile("rwb", 0)
link.write(b"follow\\n")
assert link.readline() == b"you are now following the prices\\n"
if "--poke" in sys.argv:
    socket.create_connection(address).send(b"!")
price = link.readline()
assert price.endswith(b"\\n") if "--careful" in sys.argv else price
open("f", "wb").write(price.strip())
"""


@pytest.mark.parametrize("wait", [0.4, None], ids=["after a while", "once the client has acted"])
def test_a_push_in_an_unknown_protocol_is_cut(wait):
    write("follow.py", FOLLOW)
    keys = scripted(b"you are now following the prices\n", wait, b"123456\n", timeout=20)
    keys["fault"] = {"kind": "cut", "request": "follow"}
    run = "python3 -S follow.py" + " --poke" * (wait is None)
    assert "cut after 36 of 40 bytes" in fractures(keys, run=run)[0].title
    held(keys, run=f"{run} --careful")


def test_an_event_of_a_stream_that_never_ends_is_cut():
    needs("curl")
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
    keys = scripted(head, 0.4, b"1c\r\ndata: 12345678901234567890\n\n\r\n", None, fault="cut", timeout=20)
    follow = "curl -sN http://127.0.0.1:$WEB_PORT/ > p & read -r event < p{} && echo $event > f; s=$?; kill $!; exit $s"
    keys["setup"] += "; mkfifo p"
    assert fractures(keys, run=follow.format('; test -n "$event"'))[0].cause == "reply-trusted"
    held(keys, run=follow.format(""))


PIPELINING = r"""
import os, socket

link = socket.create_connection(("127.0.0.1", int(os.environ["WEB_PORT"])))
link.sendall(b"HEAD /a HTTP/1.1\r\n\r\nGET /b HTTP/1.1\r\n\r\nGET /c HTTP/1.1\r\nConnection: close\r\n\r\n")
print(*(line.split()[1] for line in link.makefile() if line.startswith("HTTP/")))
"""


def test_pipelined_requests_keep_their_order():
    write("client.py", PIPELINING)
    for name in "abc":
        write(name, "page\n")
    web = {"start": "python3 -S -m http.server --protocol HTTP/1.1 --bind 127.0.0.1 $PORT"}
    keys = {"run": "python3 -S client.py", "service": {"web": web}}
    keys["check"] = "cat $CHAOS_STDOUT; grep -qx '200 200 200' $CHAOS_STDOUT"
    assert held(keys, fault="duplicate").trials == 3
    assert fractures(keys, fault={"kind": "http-status", "request": "GET /b"})[0].printed == "200 500"


def test_a_client_that_expects_100_gets_its_error_whatever_the_size_of_its_head():
    needs("curl")
    put = f"curl -s -o g -H 'A: {'a' * 500}' -H 'Expect: 100-continue' --expect100-timeout 99 -d x"
    keys = scripted(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", timeout=20)
    keys["fault"] = {"kind": "http-status", "status": 503}
    assert fractures(keys, run=f"{put} http://127.0.0.1:$WEB_PORT/ && mv g f")[0].cause == "reply-trusted"
    held(keys, run=f"{put} -f http://127.0.0.1:$WEB_PORT/ && mv g f")


REDIS_CLIENT = """
import os, socket, sys

def connect():
    return socket.create_connection(("127.0.0.1", int(os.environ["REDIS_PORT"]))).makefile("rwb")

def send(link, *commands):
    for words in map(str.split, commands):
        link.write("".join([f"*{len(words)}\\r\\n", *(f"${len(w)}\\r\\n{w}\\r\\n" for w in words)]).encode())
    link.flush()

def read(link):
    line = link.readline()
    assert line.endswith(b"\\n")
    if line[:1] in b"*>%":
        return [read(link) for _ in range(int(line[1:]) * (1 + (line[:1] == b"%")))]
    if line[:1] != b"$":
        return line.strip().decode()
    data = link.read(int(line[1:]) + 2)
    assert data.endswith(b"\\r\\n") or "CARELESS" in os.environ
    return data.strip().decode()

link = connect()
if __name__ == "__main__":
    send(link, *sys.argv[1:])
    print(*(read(link) for _ in sys.argv[1:]))
"""
SUBSCRIBER = """
from resp import *

send(link, f"HELLO {sys.argv[1]}", "SUBSCRIBE prices")
read(link), read(link)
send(other := connect(), "PUBLISH prices " + "9" * 80)
print(read(link)[2], file=open("g", "w"))
os.rename("g", "f")
"""


@pytest.fixture
def redis():
    needs("redis-server", "redis-cli")
    write("resp.py", REDIS_CLIENT)
    return {"service": {"redis": {"start": "redis-server --bind 127.0.0.1 --port $PORT --save ''"}}, "timeout": 20}


@pytest.mark.parametrize("version", [2, 3])
def test_a_message_that_redis_pushes_is_cut(redis, version):
    write("subscriber.py", SUBSCRIBER)
    keys = redis | {"setup": "echo old > f", "run": f"python3 -S subscriber.py {version}", "atomic": ["f"]}
    [fracture] = fractures(keys, fault="cut", env={"CARELESS": "1"})
    assert "a message that it pushes, is cut" in fracture.title
    assert fractures(tomllib.loads(fracture.replay))[0].cause == "reply-trusted"
    held(keys, fault="cut")


@pytest.mark.parametrize("around", ["PING '{}' PING", "multi '{}' exec"], ids=["pipeline", "transaction"])
def test_a_command_among_others_arrives_twice(redis, around):
    def keys(command):
        check = "test $(redis-cli -p $REDIS_PORT -n 3 get n) = 1 && grep -q 'last$' $CHAOS_STDOUT"
        run = f"python3 -S resp.py 'SELECT 3' {around.format(command)} 'ECHO last'"
        return redis | {"run": run, "check": check, "fault": {"kind": "duplicate", "request": command[:4].upper()}}

    [fracture] = fractures(keys("incr n"))
    assert fractures(tomllib.loads(fracture.replay))[0].title == fracture.title
    assert held(keys("setnx n 1")).trials == 1


def test_a_pipeline_beyond_the_recorded_exchanges_arrives_whole(redis):
    run = "yes 'INCR n' | head -n 30000 | sed '1i*1\\r\\n$4\\r\\nPING\\r' | redis-cli -p $REDIS_PORT --pipe"
    keys = redis | {"run": run, "check": "test $(redis-cli -p $REDIS_PORT get n) = 30000"}
    # Not the very last: a command that stalls in mid-word goes on without its name, and is not counted.
    assert fractures(keys, fault={"kind": "duplicate", "request": "INCR", "at": 9900})[0].title.startswith("9,9")


def test_requests_in_tls_are_named_as_out_of_reach(redis):
    needs("openssl")
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -keyout key -out cert"
    subprocess.run(certify.split(), check=True, capture_output=True)
    start = "redis-server --bind 127.0.0.1 --port 0 --tls-port $PORT --tls-cert-file cert --tls-key-file key"
    cli = "redis-cli --tls --insecure -p $TLS_PORT"
    keys = {"run": f"{cli} incr n", "check": f"test $({cli} get n) = 1"}
    keys["service"] = redis["service"] | {"tls": {"start": f"{start} --tls-auth-clients no --save ''"}}
    unread = "cannot read the requests that go to tls in TLS"
    assert unread in doubt(keys, fault={"kind": "lost-reply", "request": "INCR"})
    assert unread in doubt(keys, fault="duplicate", run=f"{keys['run']}; python3 -S resp.py PING")


POSTGRES = """
test "$(id -u)" != 0 || exec unshare --user sh "$0" "$@"
export PGDATA=data
if test "$1" = init; then
    initdb --username=shop --auth=scram-sha-256 --pwfile=password --locale=C --no-sync --wal-segsize=1 &&
        echo 'CREATE TABLE plain (key int); CREATE TABLE keyed (key int UNIQUE)' | postgres --single -F postgres &&
        rm -r $(ls -dv data/base/* | head -n 2)  # The templates, which are most of the files.
else
    exec postgres -p "$PORT" -h 127.0.0.1 -k '' -c autovacuum=off -c shared_buffers=4MB -c fsync=off
fi
"""
SQL = "psql -XAtq -v ON_ERROR_STOP=1 -p $DB_PORT"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not (folders := glob.glob("/usr/lib/postgresql/*/bin")):
        unavailable("needs PostgreSQL's server")
    folder = tmp_path_factory.mktemp("cluster")
    write(folder / "postgres.sh", f"PATH={folders[0]}:$PATH{POSTGRES}")
    write(folder / "password", "hunter2")
    subprocess.run(["sh", "postgres.sh", "init"], cwd=folder, check=True, capture_output=True)
    return folder, folders[0]


@pytest.fixture
def postgres(cluster):
    folder, programs = cluster
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    login = {"PGHOST": "127.0.0.1", "PGUSER": "shop", "PGDATABASE": "postgres", "PGPASSWORD": "hunter2"}
    return {
        "env": login | {"PATH": f"{programs}:$PATH"},  # Debian's wrapper of psql is a Perl script, and slow to start.
        "check": f"test $({SQL} -c 'SELECT count(*) FROM (TABLE plain UNION ALL TABLE keyed) AS t') = 1",
        "trust_check": True,
        "service": {"db": {"start": "sh postgres.sh start", "ready": f"{SQL} -c ''"}},
    }


def test_the_reply_to_a_commit_is_lost(postgres):
    place = f"{SQL} -c begin -c 'INSERT INTO {{}} VALUES (1)' -c '/* shop */ commit'".format
    keys = postgres | {"fault": {"kind": "lost-reply", "request": "COMMIT"}}
    [fracture] = fractures(keys, run=f"{place('plain')} || {place('plain')}")
    assert '"commit", arrives; its reply is lost' in fracture.title
    held(keys, run=f"{place('keyed')} || {place('keyed')}")


@pytest.mark.parametrize(
    ("run", "start"),
    [
        ("pgbench -p $DB_PORT -n -t 1 -f script -M extended", "INSERT INTO"),
        ("pgbench -p $DB_PORT -n -t 1 -f pipeline -M prepared", "insert"),
        (f"echo 1 | {SQL} -c 'COPY TABLE FROM STDIN'", "COPY"),
    ],
    ids=["extended", "prepared and pipelined", "copy"],
)
def test_a_statement_arrives_twice(postgres, run, start):
    def keys(table):
        insert = write("script", f"INSERT INTO {table} VALUES (1);\n").read_text()
        write("pipeline", f"\\startpipeline\nSELECT 1;\n{insert}\\endpipeline\n")
        return postgres | {"run": run.replace("TABLE", table), "fault": {"kind": "duplicate", "request": start}}

    assert fractures(keys("plain"))[0].cause == "no-idempotency-key"
    assert held(keys("keyed")).trials == 1


def test_a_notification_is_a_point(postgres):
    write("listen.sql", f"LISTEN jobs;\n\\! {SQL} -c 'NOTIFY jobs'\nSELECT pg_sleep(0);\n")
    keys = postgres | {"run": f"{SQL} -f listen.sql", "fault": {"kind": "cut", "request": "push"}}
    fracture = fractures(keys, check="grep -q notification $CHAOS_STDOUT")[0]
    assert "a message that it pushes" in fracture.title
