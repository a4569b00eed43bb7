import os
import tomllib

import psutil
import pytest

from org_chaos import NoteError
from support import doubt, fractures, held, needs, verdict, write

STORE = r"""
import os, socketserver, sys

def words():
    return open("log").read().split() if os.path.exists("log") else []

class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        if "--greet" in sys.argv:
            self.wfile.write(b"hello\n")
        for line in self.rfile:
            word = line.decode().strip()
            if word != "count" and not ("--keyed" in sys.argv and word in words()):
                log = os.open("log", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
                try:
                    while line:
                        line = line[os.write(log, line) :]
                except OSError:
                    if "--careless" not in sys.argv:
                        raise
            self.wfile.write(b"%d\n" % len(words()))
            if "--once" in sys.argv:
                return

socketserver.ThreadingTCPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
ASK = r"""
import os, socket, sys

link = socket.create_connection(("127.0.0.1", int(os.environ["STORE_PORT"])), 20)
answers = link.makefile()
for word in sys.argv[1:]:
    if word != "-":
        link.sendall(f"{word}\n".encode())
    print(answers.readline().strip() or sys.exit("no answer"))
"""


@pytest.fixture(autouse=True)
def programs(own_surroundings):
    write("store.py", STORE)
    write("ask.py", ASK)
    write("check.sh", "n=$(python3 -S ask.py count) && { test $n = 1 || { test $n = 0 && test $CHAOS_EXIT != 0; }; }")


def with_store(options="", **own):
    service = {"start": f"python3 -S store.py {options}"} | own
    return {"run": "python3 -S ask.py ada", "check": "sh check.sh", "service": {"store": service}}


def test_a_service_that_dies_is_reported_with_its_log():
    reason = doubt(with_store(start="echo no licence >&2; exit 3"), fault="down")
    assert "the service store exits with 3 (no licence)" in reason


def test_one_that_dies_in_the_control_is_not_quietly_started_again():
    keys = with_store(start="echo $$ > pid; exec python3 -S store.py") | {"run": "kill $(cat pid); sleep 0.1; touch f"}
    assert "the service store exits with 143" in doubt(keys, fault="crash")


def test_one_that_never_listens_is_reported_with_its_log():
    reason = doubt(with_store(start="echo loading; sleep 600"), fault="none", timeout=1)
    assert "nothing listens on 127.0.0.1:$PORT (loading)" in reason


def test_nothing_outlives_the_trial(confinement, outside):
    tag = f"600.{os.getpid()}"
    start = f"(setsid env -i sleep {tag} &); echo $PORT $STORE_PORT >> {outside}/ports; exec python3 -S store.py"
    held(with_store(start=start), fault=["restart", "reset"], writable=[str(outside)])
    assert not [p for p in psutil.process_iter(["cmdline"]) if tag in (p.info["cmdline"] or ())]
    ports = set(map(int, (outside / "ports").read_text().split()))
    assert not ports & {c.laddr.port for c in psutil.net_connections() if c.status == "LISTEN"}


def test_a_daemonised_child_lives_and_dies_with_its_service():
    start = "(setsid env -i sh -c 'echo $$ >> pids; exec sleep 600' &); exec python3 -S store.py"
    keys = with_store(start=start, ready="test -s pids && STORE_PORT=$PORT python3 -S ask.py count")
    held(keys, run="echo a > f", fault="crash", check="kill -0 $(cat pids)", trust_check=True)
    check = "! kill -0 $(head -n 1 pids) || test $CHAOS_EXIT = 0"
    held(keys, fault="restart", check=check, trust_check=True)


def test_init_runs_once_and_setup_in_each_trial(outside):
    keys = with_store(
        init=f"echo init >> {outside}/log; echo $PORT > port", start="PORT=$(cat port) python3 -S store.py"
    )
    keys |= {"setup": f"echo setup >> {outside}/log", "writable": [str(outside)], "fault": ["down", "cut"]}
    trials = held(keys, jobs=1).trials
    log = (outside / "log").read_text().split()
    assert log.count("init") == 1
    assert log.count("setup") > trials


def test_an_init_may_need_an_earlier_service():
    keys = with_store()
    keys["service"]["late"] = {"init": "python3 -S ask.py ada", "start": "sleep 600", "ready": "true"}
    held(keys, run="true", fault="none")


def test_a_service_with_no_port_is_killed_when_it_is_down():
    service = {"start": "while :; do test -e job && mv job done; sleep 0.01; done", "ready": "true"}
    keys = {"service": {"worker": service}, "fault": "down", "check": "test -e done", "timeout": 2}
    [fracture] = fractures(keys, run="touch job; until test -e done; do sleep 0.01; done")
    assert fracture.cause == "no-deadline"


def test_a_service_that_is_down_for_a_moment_comes_back_during_the_run():
    run = "until python3 -S ask.py ada; do sleep 0.05; done"
    for kind in ("down", "restart", "freeze"):
        held(with_store(), run=run, fault={"kind": kind, "seconds": 0.2}, timeout=30)


def test_a_greeting_is_an_exchange():
    keys = with_store("--greet") | {"run": "python3 -S ask.py -", "check": "grep -qx hello $CHAOS_STDOUT"}
    assert fractures(keys, fault="garble")[0].title.startswith("the greeting of store is garbled")
    assert "no request" in doubt(keys, fault="duplicate")


@pytest.mark.parametrize("manner", ["", "--once"], ids=["on the same connection", "on a new one"])
def test_a_request_arrives_twice(manner):
    assert fractures(with_store(manner), fault="duplicate")[0].cause == "no-idempotency-key"
    held(with_store(f"{manner} --keyed"), fault="duplicate")


def test_the_reply_to_a_copy_does_not_reach_the_client():
    keys = with_store() | {"run": "python3 -S ask.py ada count", "fault": {"kind": "duplicate", "at": 1}}
    [fracture] = fractures(keys, check="cat $CHAOS_STDOUT; test $(python3 -S ask.py count) = 1")
    assert fracture.printed.split() == ["1", "2"]


def test_a_disk_error_inside_a_service():
    fault = {"kind": "io-error", "target": "store", "path": "log", "errors": "EIO"}
    keys = {"fault": fault, "check": "test $CHAOS_EXIT != 0 || grep -qx ada log"}
    held(with_store() | keys)
    assert "when store tries to write" in fractures(with_store("--careless") | keys)[0].title


def test_a_power_cut_of_the_command_spares_the_files_of_a_service():
    held(with_store(), run="python3 -S ask.py ada && touch f", fault="power-loss")
    [fracture] = fractures(with_store(), fault={"kind": "power-loss", "target": "store"})
    assert fracture.severity == "critical"


HAND_OVER = "echo job > job && sync && touch go && timeout 1 sh -c 'until {}; do sleep 0.01; done'; true"
CUT_OF_THE_WORKER = {"kind": "power-loss", "target": "worker"}


def without_a_port(start, **keys):
    return keys | {"service": {"worker": {"start": f"{start}; exec sleep 600", "ready": "test -e up"}}}


@pytest.mark.parametrize("work", ["echo seen >> job; touch done", "mv job done"])
def test_a_power_cut_spares_what_the_other_party_has_synced(work):
    start = f"touch up; until test -e go; do sleep 0.01; done; test -e done || {{ {work}; }}"
    run = HAND_OVER.format("test -e done")
    held(without_a_port(start, run=run, check="cat job done | grep -qx job"), fault=CUT_OF_THE_WORKER)


def test_a_power_cut_takes_what_a_service_adds_to_the_other_partys_file():
    start = "test -e up || { touch up; until test -e go; do sleep 0.01; done; echo seen >> job; }"
    run = HAND_OVER.format("grep seen job")
    check = "grep -q job job && { ! grep -q seen $CHAOS_STDOUT || grep -q seen job; }"
    assert fractures(without_a_port(start, run=run, check=check), fault=CUT_OF_THE_WORKER)


@pytest.mark.parametrize("lock", ["mkdir lock || exit 9", "mkdir -p lock"], ids=["flawed", "correct"])
def test_a_ready_file_of_its_earlier_life_does_not_vouch_for_a_service(lock):
    keys = without_a_port(f"sleep 0.1; {lock}; touch up", run="true", timeout=20)
    result = verdict(keys, fault={"kind": "crash", "target": "worker"})
    assert [fracture.cause for fracture in getattr(result, "fractures", ())] == ["no-restart"] * ("exit" in lock)
    assert result.name != "inconclusive"


def test_a_service_that_fails_soon_after_it_is_back_is_a_fracture():
    start = "test -e up && { until test -e recovered; do sleep 0.01; done; touch gone; exit 9; }; touch up"
    keys = without_a_port(start, run="true", timeout=20, fault={"kind": "crash", "target": "worker"})
    assert fractures(keys, recover="touch recovered; sleep 0.5")[0].observed.endswith("exits with 9")


def test_a_service_that_cannot_start_again_is_a_fracture():
    keys = with_store(start="mkdir lock || exit 9; python3 -S store.py") | {
        "fault": {"kind": "crash", "target": "store"}
    }
    [fracture] = fractures(keys)
    assert (fracture.cause, fracture.severity) == ("no-restart", "critical")
    assert "File exists" in fracture.printed


@pytest.mark.parametrize("kind", ["crash", "interrupt", "retry"])
def test_recovery_is_timed_from_the_restart(kind):
    keys = with_store(start="sleep 0.1; exec python3 -S store.py --keyed")
    [coverage] = held(
        keys, fault={"kind": kind, "target": "store"} | ({"signals": "TERM"} if kind == "interrupt" else {})
    ).coverage
    assert len(coverage.recoveries) == coverage.trials
    assert min(coverage.recoveries) > 0.1


def test_one_message_for_different_faults_is_named():
    keys = with_store() | {"run": "python3 -S ask.py ada 2>&- || { echo oops; false; }", "blame": "store"}
    [fracture] = fractures(keys, fault=["down", "reset"])
    assert "the same message under down and reset" in fracture.explanation


TIMED = """
import os, socket, time

link, began = socket.create_connection(("127.0.0.1", int(os.environ["STORE_PORT"]))), time.monotonic()
link.sendall(b"ada\\n")
print(link.makefile().read().strip(), time.monotonic() - began > 0.4, file=open(os.environ["LOG"], "a"))
"""


@pytest.mark.parametrize("amount", [{"latency": 400, "stream": "upstream"}, {"rate": 0.002}, {"close": 400}], ids=str)
def test_each_kind_of_slowness_takes_its_time_and_loses_nothing(amount, outside):
    write("timed.py", TIMED)
    keys = {"run": "python3 -S timed.py", "env": {"LOG": f"{outside}/log"}, "writable": [str(outside)]}
    held(with_store("--once") | keys, fault={"kind": "slow"} | amount)
    assert (outside / "log").read_text().splitlines()[-1] == "1 True"


def test_a_server_that_cannot_have_its_port_back_gets_another():
    ready = (
        "python3 -S -c \"import os, socket; socket.create_connection(('127.0.0.1', int(os.environ['PORT']))).recv(1)\""
    )
    write("closer.py", STORE.replace("for line in self.rfile:", "for line in ():"))
    keys = {"run": "echo a > f", "check": "test ! -s f || grep -q a f", "fault": "crash", "trust_check": True}
    assert held(keys, service={"closer": {"start": "python3 -S closer.py", "ready": ready}}).trials == 3


def test_a_fracture_replays_from_its_block():
    [fracture] = fractures(with_store(), run="python3 -S ask.py ada || python3 -S ask.py ada", fault="lost-reply")
    assert "[service.store]" in fracture.replay
    assert fractures(tomllib.loads(fracture.replay))[0].title == fracture.title


def test_a_service_fault_needs_something_to_fire_at():
    assert "there is no service" in doubt({"run": "true", "fault": "cut", "timeout": 5})
    assert "nothing talks to $STORE_PORT" in doubt(with_store(), run="echo ada > log", fault="down")
    assert "no plain HTTP/1 request" in doubt(with_store(), fault="http-status")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"service": {"db": {"stat": "x"}}}, 'unknown key "stat" for the service db; did you mean "start"'),
        ({"service": {"db": {"init": "x"}}}, 'the service db has no "start"'),
        ({"service": {"my db": {"start": "x"}}}, "cannot name a variable"),
        ({"service": {"db": {"start": "x"}, "DB": {"start": "x"}}}, "would share one variable"),
        ({"service": {"start": "x"}}, r"tables such as \[service.db\]"),
        ({"service": {"db": {"start": "x"}}, "fault": {"kind": "down", "target": "dbs"}}, 'did you mean "db"'),
    ],
)
def test_a_wrong_service_is_refused(keys, message):
    with pytest.raises(NoteError, match=message):
        verdict({"run": "true"} | keys)


def test_with_services_the_gauntlet_also_breaks_their_links():
    evidence = held(with_store(), run="python3 -S ask.py ada && touch done", sample=1)
    assert [tried.fault for tried in evidence.coverage] == ["crash", "io-error", "interrupt", "down", "reset", "cut"]


def test_a_replay_aims_at_the_same_request_whatever_other_traffic_there_is():
    keys = with_store() | {"run": "python3 -S ask.py $NOISE ada || python3 -S ask.py ada", "env": {"NOISE": "count"}}
    [fracture] = fractures(keys, fault={"kind": "lost-reply", "request": "ada"})
    [again] = fractures(tomllib.loads(fracture.replay), env={"NOISE": "count count count"})
    assert again.title.startswith('4th request to store, "ada", arrives; its reply is lost')


WEB = """
import http.server, os, time

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        time.sleep(0.1)
        print(self.path, self.rfile.read(int(self.headers["Content-Length"])).decode(), file=open("log", "a"))
        self.send_response(204)
        self.end_headers()

http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def test_a_copy_is_dealt_with_before_the_next_request_of_a_connection():
    needs("curl")
    write("web.py", WEB)
    run = "curl -sf -H 'Expect: 100-continue' -d x http://127.0.0.1:$WEB_PORT/a http://127.0.0.1:$WEB_PORT/b"
    keys = {
        "run": run,
        "service": {"web": {"start": "python3 -S web.py"}},
        "check": "xargs < log; test $(wc -l < log) = 2",
    }
    assert fractures(keys, fault="duplicate")[0].printed == "/a x /a x /b x"


def test_the_files_of_a_service_are_not_held_against_the_program():
    service = {"start": "while :; do date +%N > beat; sleep 0.01; done", "ready": "test -s beat"}
    held({"run": "sleep 0.05; cat ask.py", "fault": "drift", "service": {"clock": service}})


def test_a_service_with_no_port_that_is_never_used_is_no_evidence():
    keys = {"run": "echo a > f", "check": "grep -q a f", "fault": "down"}
    assert "db sleeps through `run`" in doubt(keys, service={"db": {"start": "sleep 600", "ready": "true"}})


def test_one_that_is_used_only_after_the_run_or_without_waking_is_still_a_point():
    worker = {"start": "while sleep 0.2; do test -e job && mv job done; done", "ready": "true"}
    check = "test -e job -o -e done && until test -e done; do sleep 0.01; done"
    held({"service": {"worker": worker}, "run": "touch job", "check": check, "fault": "down"})
    sleeper = {"start": "echo $$ > pid; exec sleep 600", "ready": "test -s pid"}
    run = "kill -0 $(cat pid) 2>&- && echo up || echo down"
    held(
        {"service": {"sleeper": sleeper}, "run": run, "check": "grep -qx -e up -e down $CHAOS_STDOUT", "fault": "down"}
    )


def test_faults_of_the_link_compose():
    """The client may ask once more, but its third attempt has another key."""
    run = "python3 -S ask.py ada || python3 -S ask.py ada || python3 -S ask.py {}".format
    keys = with_store("--keyed") | {"fault": "lost-reply", "check": "test $(python3 -S ask.py count) = 1"}
    held(keys, run=run("bob"))
    held(keys, run=run("ada"), depth=2)
    [fracture] = fractures(keys, run=run("bob"), depth=2)
    assert fractures(tomllib.loads(fracture.replay))[0].title == fracture.title
    assert fracture.title.count("its reply is lost") == 2


def test_a_trace_says_which_copy_has_asked():
    keys = with_store() | {"fault": {"kind": "race", "order": [[0, 2]]}}
    trace = fractures(keys, check="test $(head -n 1 log) = 1", run="touch f; python3 -S ask.py $CHAOS_COPY")[0].trace
    assert [line[:40] for line in trace if "request" in line] == [
        'copy 2: 1st request to store, "2", is an',
        'copy 1: 2nd request to store, "1", is an',
    ]
