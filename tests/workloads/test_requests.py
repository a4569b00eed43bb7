"""Copies and faults at the requests to a real Redis, each with a flawed program and its twin."""

import os
import shlex
import tomllib
from itertools import product

import pytest

from support import doubt, fractures, held, needs, write

REDIS = {"redis": {"start": "redis-server --bind 127.0.0.1 --port $PORT --save ''"}}
COUNTED = {"service": REDIS, "check": 'test "$(sh r get n)" = "$(grep -c ok $CHAOS_STDOUT)"'}
GET_THEN_SET, INCR = "n=$(sh r get n); sh r set n $((n + 1)) > /dev/null && echo ok", "sh r incr n && echo ok"
MOVED = {
    "setup": "sh r mset a 1 b 0",
    "check": "set -- $(sh r mget a b); test $(($1 + $2)) = 1",
    "service": REDIS,
}
TWO_COMMANDS = "sh r decr a && sh r incr b"
ONE_SCRIPT = "sh r eval \"redis.call('decr', 'a') redis.call('incr', 'b')\" 0"


@pytest.fixture(autouse=True)
def client(own_surroundings):
    needs("redis-server", "redis-cli")
    write("r", 'exec redis-cli -e ${AT:--p $REDIS_PORT} "$@"')


def test_a_lost_update_is_found_replayed_and_told_in_the_protocols_words():
    (fracture,) = fractures(COUNTED, run=GET_THEN_SET + " && echo hit >> log", fault="race")
    assert fracture.cause == "lost-update"
    assert fracture.trace[:2] == ("copy 1: redis: get n → nil", "copy 2: redis: get n → nil")
    assert fracture.columns[:2] == (0, 1)
    assert fractures(tomllib.loads(fracture.replay))[0].id == fracture.id
    held(COUNTED, run=INCR, fault="race")


def test_reads_and_other_keys_are_not_reordered():
    run = "sh r get x; sh r get x; sh r set own$CHAOS_COPY 1; sh r set own$CHAOS_COPY 2"
    assert held({"service": REDIS, "run": run, "fault": "race", "check": "test $(sh r get own2) = 2"}).trials == 2


def test_a_crowd_is_in_lock_step_and_its_trace_keeps_two_copies():
    (fracture,) = fractures(COUNTED, run=GET_THEN_SET, fault={"kind": "load", "copies": 6})
    assert (fracture.cause, sum("redis:" in line for line in fracture.trace)) == ("lost-update", 4)
    held(COUNTED, run=INCR, fault={"kind": "load", "copies": 6})


def test_a_request_that_blocks_in_the_server_gives_way():
    run = f"sh r blpop token 0 > /dev/null; {GET_THEN_SET}; sh r rpush token x"
    assert held(COUNTED, setup="sh r rpush token x", run=run, fault={"kind": "race", "switches": 1}).trials > 2


def test_write_skew_is_named():
    run = "set -- $(sh r mget on1 on2); test $(($1 + $2)) = 1 || sh r set on$CHAOS_COPY 0"
    check = "set -- $(sh r mget on1 on2); test $(($1 + $2)) = 1"
    keys = {"setup": "sh r mset on1 1 on2 1", "run": run, "check": check, "fault": "race", "service": REDIS}
    assert fractures(keys)[0].cause == "write-skew"


@pytest.mark.parametrize("is_fenced", [False, True])
def test_a_pause_outlasts_a_lease(is_fenced):
    guard = "redis.call('get', 'lease') == ARGV[1]" if is_fenced else "true"
    script = f"if {guard} then redis.call('set', 'n', ARGV[2]) return 'ok' end"
    run = (
        'until test "$(sh r set lease $CHAOS_COPY nx px 300)" = OK; do sleep 0.1; done; n=$(sh r get n); '
        f"sh r eval {shlex.quote(script)} 0 $CHAOS_COPY $((n + 1))"
    )
    check = 'n=$(sh r get n); test "${n:-0}" = "$(grep -c ok $CHAOS_STDOUT)"'
    keys = {"service": REDIS, "run": run, "check": check, "fault": {"kind": "pause", "seconds": 0.5}}
    assert held(keys) if is_fenced else fractures(keys)[0].cause == "lease-without-fencing"


def test_a_lease_that_is_tried_once_is_tried_after_it_has_run_out():
    run = 'test "$(sh r set lease x nx px 300)" = OK && test -z "$(sh r get paid)" && sh r incr paid; true'
    keys = {"service": REDIS, "run": run, "check": 'test "$(sh r get paid)" = 1'}
    assert "stands still for over" in fractures(keys, fault={"kind": "pause", "seconds": 0.5})[0].title


def test_a_timeout_that_the_scheduler_causes_is_no_fracture():
    run = "until timeout 0.4 sh r incr n; do :; done; echo ok"
    assert "longer than its client waits" in doubt(COUNTED, run=run, fault={"kind": "pause", "seconds": 0.6})


def test_a_wait_in_an_event_loop_lets_another_request_in():
    write(
        "seats.py",
        """
        import asyncio, os, sys
        seats = 1
        async def book(reader, writer):
            global seats
            if await reader.readline() and (free := seats):
                if "waits" in sys.argv:
                    await asyncio.sleep(0.2)
                seats = free - 1
                writer.write(b"ok\\n")
            writer.close()
        async def main():
            await (await asyncio.start_server(book, "127.0.0.1", os.environ["PORT"])).serve_forever()
        asyncio.run(main())
        """,
    )
    run = "bash -c 'exec 3<>/dev/tcp/127.0.0.1/$WEB_PORT && echo book >&3 && cat <&3'"
    keys = {"run": run, "fault": "race", "check": "test $(grep -c ok $CHAOS_STDOUT) = 1"}
    held(keys, service={"web": {"start": "python3 -S seats.py"}})
    assert fractures(keys, service={"web": {"start": "python3 -S seats.py waits"}})


SERVER = """\
import http.server, os
class Web(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        said = b"ok" if os.system(os.environ["WORK"]) == 0 else b"no"
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\nContent-Length: 3\\r\\n\\r\\n" + said + b"\\n")
getattr(http.server, os.environ["KIND"])(("127.0.0.1", int(os.environ["PORT"])), Web).serve_forever()
"""


def served(keys, work, kind="ThreadingHTTPServer"):
    needs("curl")
    write("web.py", SERVER)
    services = REDIS | {"web": {"start": "python3 -S web.py"}}
    return keys | {"service": services, "run": "curl -sf 127.0.0.1:$WEB_PORT", "env": {"WORK": work, "KIND": kind}}


def test_the_threads_of_the_projects_own_server_take_turns():
    write("work", GET_THEN_SET)
    (fracture,) = fractures(served(COUNTED, "sh work"), fault={"kind": "race", "switches": 1})
    assert "copy 2, in web: redis: get n → nil" in fracture.trace
    held(served(COUNTED, "sh work", "HTTPServer"), fault={"kind": "race", "switches": 1}, sample=3)


def test_work_that_follows_the_reply_takes_turns_too():
    write("work", "sh later > /dev/null 2>&1 &")
    write("later", "i=0; while test $i -lt 20000; do i=$((i + 1)); done; " + GET_THEN_SET + "; sh r rpush done x")
    check = 'sh r blpop done 5 && sh r blpop done 5 && test "$(sh r get n)" = 2'
    keys = served(COUNTED, "sh work") | {"check": check, "trust_check": True}
    (fracture,) = fractures(keys, fault={"kind": "race", "switches": 1})
    assert sum("get n → nil" in line for line in fracture.trace) == 2


def test_a_server_is_killed_between_its_own_requests():
    write("work", TWO_COMMANDS)
    (fracture,) = fractures(served(MOVED, "sh work"), fault={"kind": "crash", "target": "web"})
    assert fracture.cause == "several-transactions"


def test_the_threads_of_one_copy_take_turns():
    """By itself the first is done long before the second. Only a scheduler can keep it from its second line."""
    keys = {"fault": {"kind": "race", "with": "true"}, "check": "test $(uniq log | wc -l) = 2"}
    run = "{0} sh -c 'echo a >> log; echo a >> log' & {0} sh -c '{1}; echo b >> log'; wait"
    slow = "i=0; while test $i -lt 60000; do i=$((i + 1)); done"
    fractures(keys, run=run.format("", slow))
    held(keys, run=run.format("flock .", slow))


@pytest.mark.parametrize("fault", ["crash", "interrupt"])
def test_a_program_is_struck_between_two_requests_though_it_also_logs(fault):
    (fracture,) = fractures(MOVED, run=TWO_COMMANDS + " && echo moved >> log", fault=fault)
    assert fracture.cause == "several-transactions"
    assert fractures(tomllib.loads(fracture.replay))[0].id == fracture.id
    held(MOVED, run=ONE_SCRIPT, fault=fault)


def test_a_job_that_is_taken_first_is_lost():
    keys = {"setup": "sh r rpush jobs a", "fault": "retry", "check": "test $(sh r scard done) = 1", "service": REDIS}
    work = 'job=$(sh r {}); test -z "$job" || sh r sadd done $job'
    assert fractures(keys, run=work.format("lpop jobs"))[0].cause == "acknowledged-before-work"
    held(keys, run=work.format("lindex jobs 0") + "; sh r lpop jobs")


def test_a_change_in_a_store_and_in_a_file_is_a_dual_write():
    keys = {"setup": "sh r set n 0; echo 0 > n", "check": "test -s n && test $(sh r get n) = $(cat n)"}
    found = fractures(keys, run="sh r incr n > new && mv new n", fault="crash", service=REDIS)
    assert "dual-write" in [fracture.cause for fracture in found]


def test_a_request_that_has_left_is_not_lost_with_its_sender():
    write(
        "send.py",
        """
        import os, socket
        socket.create_connection(("127.0.0.1", int(os.environ["REDIS_PORT"]))).sendall(b"incr n\\r\\n")
        print("ok")
        """,
    )
    check = 'sleep 0.05; n=$(sh r get n); test "${n:-0}" -ge "$(grep -c ok $CHAOS_STDOUT)"'
    held({"service": REDIS, "run": "python3 -S send.py", "fault": "crash", "check": check})


@pytest.mark.parametrize(("reuses", "outcome"), [(True, fractures), (False, held)])
def test_a_signal_comes_while_a_reply_is_awaited(reuses, outcome):
    write(
        "ask.py",
        f"""
        import os, socket
        def connect():
            return socket.create_connection(("127.0.0.1", int(os.environ["REDIS_PORT"])))
        def echo(link, word):
            link.sendall(b"*2\\r\\n$4\\r\\nECHO\\r\\n$1\\r\\n%s\\r\\n" % word)
            print(word.decode(), link.recv(99).split()[1].decode())
        link = connect()
        try:
            echo(link, b"a")
        except KeyboardInterrupt:
            echo(link if {reuses} else connect(), b"b")
        """,
    )
    fault, check = {"kind": "interrupt", "signals": "INT"}, "grep -qx -e 'a a' -e 'b b' $CHAOS_STDOUT"
    found = outcome({"service": REDIS, "run": "python3 -S ask.py", "fault": fault, "check": check})
    assert not reuses or found[0].cause == "stale-reply"


@pytest.mark.parametrize(
    ("kind", "confinement"),
    [*product(["port", "socket"], ["bubblewrap", "landlock"]), ("tls", "bubblewrap")],
    indirect=["confinement"],
)
def test_a_program_keeps_its_own_address(kind, confinement):
    port = 32000 + os.getpid() % 700
    keys = "--tls-cert-file c --tls-key-file c --tls-auth-clients no"
    listens, at = {
        "port": (f"--port {port}", f"-p {port}"),
        "socket": ("--port 0 --unixsocket s", "-s s"),
        "tls": (f"--port 0 --tls-port {port} {keys}", f"--tls --insecure -p {port}"),
    }[kind]
    redis = {"start": f"redis-server --bind 127.0.0.1 {listens} --save ''", "ready": "sh r ping"}
    if kind == "tls":
        needs("openssl")
        redis["init"] = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=x -keyout k -out c && cat k >> c"
    keys = MOVED | {"service": {"redis": redis}, "env": {"AT": at}, "fault": "reset"}
    (fracture,) = fractures(keys, run=TWO_COMMANDS)
    assert ("encrypted" in fracture.title) == (kind == "tls")
    held(keys, run=ONE_SCRIPT)
    if kind == "tls":
        fractures(keys, run="{ sh r decr a || sh r decr a; } && sh r incr b; true", fault="lost-reply")


def test_a_datagram_goes_round_the_proxy_and_is_named():
    listen = "import socket, time; s = socket.socket(type=2); s.bind(('127.0.0.1', 0))"
    write("udp.py", f"{listen}; print(s.getsockname()[1], file=open('port', 'w'), flush=True); time.sleep(99)")
    write("send.py", "import socket; socket.socket(type=2).sendto(b'x', ('127.0.0.1', int(open('port').read())))")
    service = {"stats": {"start": "python3 -S udp.py", "ready": "test -s port"}}
    keys = {"service": service, "run": "python3 -S send.py; touch f", "check": "test -s port"}
    assert "(datagrams); no proxy carries that" in doubt(keys, fault="crash")
    held(keys, fault={"kind": "crash", "path": "f"})


def test_each_copy_has_a_terminal_of_its_own():
    add = "printf 'Add? '; read n; echo $(($(cat n) + n)) > n$$; mv n$$ n"
    keys = {"setup": "echo 0 > n", "dialogue": [["Add? ", "5"]], "check": "grep -qx 10 n"}
    assert fractures(keys, run=add, fault="race")[0].cause == "lost-update"
    held(keys, run=f"exec 9< .; flock 9; {add}", fault={"kind": "race", "switches": 1}, sample=8)
