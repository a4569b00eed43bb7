import tomllib

import pytest

from org_chaos.errors import NoteError
from support import doubt, fractures, held, verdict, write

NODE = """
    import contextlib, os, socket, sys

    me, way = int(os.environ["CHAOS_NODE"]), sys.argv[1]
    base = 21500 if way == "fixed" else 0
    listener = socket.create_server(("127.0.0.1", base + me if base else int(os.environ["PORT"])))
    if way == "udp":
        datagrams = socket.socket(type=socket.SOCK_DGRAM)
        datagrams.bind(("127.0.0.1", 21500 + me))
        datagrams.connect(("127.0.0.1", 21503 - me))
    if way in ("ipv6", "moved"):
        family, own, other = socket.AF_UNIX, f"new{me}", "socket2"
        if way == "ipv6":
            family, own, other = socket.AF_INET6, ("::1", 21500 + me), ("::1", 21502)
        inbox = socket.create_server(own, family=family)
        if way == "moved":
            os.rename(own, f"socket{me}")
    value = b"old"
    while True:
        connection = listener.accept()[0]
        verb, _, said = connection.recv(99).strip().partition(b" ")
        value = said or value
        if verb == b"put" and way == "udp":
            datagrams.send(said)
        elif verb == b"put" and way in ("ipv6", "moved"):
            with socket.socket(family) as peer:
                peer.connect(other)
                peer.sendall(said)
        elif verb == b"take":
            inbox.settimeout(0.3)
            with contextlib.suppress(TimeoutError):
                value = inbox.accept()[0].recv(99) or value
        elif verb == b"probe":
            socket.create_connection(("127.0.0.1", int(os.environ["N2_PORT"]))).close()
        elif verb in (b"put", b"sure"):
            with socket.create_connection(("127.0.0.1", base + 2 if base else int(os.environ["N2_PORT"]))) as peer:
                peer.sendall(b"copy " + said)
                peer.settimeout(0.3)
                try:
                    said = verb == b"put" or peer.recv(99)
                except TimeoutError:
                    connection.close()
                    continue
        try:
            connection.sendall(value if verb else b"")
        except OSError:
            pass
        connection.close()
"""
ASK = """exec 3<> /dev/tcp/127.0.0.1/$1; echo $2 $3 >&3; grep . <&3"""


def cluster(verb, way="variable", count=2, **fault):
    write("node.py", NODE)
    write("ask", ASK)
    one, two = (21501, 21502) if way == "fixed" else ("$N1_PORT", "$N2_PORT")
    service = {"count": count, "start": f"exec python3 -S node.py {way}"}
    return {
        "service": {"n": service | ({"ready": "bash ask 2150$CHAOS_NODE get"} if way == "fixed" else {})},
        "run": f"bash ask {one} {verb} new",
        "check": f"test $CHAOS_EXIT != 0 || bash ask {two} get | grep new",
        "fault": {"kind": "partition", **fault},
    }


def test_at_fixed_ports_a_copy_that_is_sent_and_forgotten_is_lost_and_one_that_is_confirmed_is_not():
    [fracture] = fractures(cluster("put", "fixed"))
    assert (fracture.cause, fracture.trace[0]) == ("no-quorum", "n1 is cut off from n2")
    held(cluster("sure", "fixed"))


def test_one_way_silences_only_that_direction_and_replays():
    [fracture] = fractures(cluster("put", groups=[["n1"], ["n2"]], one_way=True))
    assert fractures(tomllib.loads(fracture.replay))[0].trace[0] == "nothing from n1 reaches n2"
    unheard = cluster("sure", groups=[["n2"], ["n1"]], one_way=True)
    held(unheard, check="bash ask $N2_PORT get | grep new")


def test_a_partition_that_cuts_no_traffic_is_no_evidence():
    assert "cuts no traffic" in doubt(cluster("put", count=3, groups=[["n3"], ["n1", "n2"]]))
    assert "two sides" in doubt(cluster("get", count=1), check="bash ask $N1_PORT get")


def test_a_service_that_takes_an_open_connection_for_a_sign_of_life_is_named():
    assert "n1 only tries whether n2" in doubt(cluster("probe"), check="bash ask $N1_PORT get | grep new")


def test_a_copy_over_ipv6_is_cut_and_one_to_a_socket_that_was_renamed_is_named():
    taken = "bash ask $N2_PORT take | grep new"
    assert fractures(cluster("put", "ipv6"), check=taken)[0].trace[0] == "n1 is cut off from n2"
    assert "a moved socket of n2" in doubt(cluster("put", "moved"), check=taken)


def test_datagrams_between_the_sides_are_named():
    assert "(datagrams)" in doubt(cluster("put", "udp"), check="bash ask $N1_PORT get | grep new")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"groups": [["n1"], ["n4"]]}, '"n4", which is no service'),
        ({"groups": [["n"], ["n1"]]}, "n1 twice"),
        ({"groups": [["n1"]], "target": "n2"}, "remove one"),
    ],
)
def test_sides_that_make_no_sense_are_refused(fault, message):
    with pytest.raises(NoteError, match=message):
        verdict(cluster("put", **fault))


def test_a_node_may_not_take_the_name_of_another_service():
    with pytest.raises(NoteError, match="n and n2 would share"):
        verdict({"run": "true", "service": {"n": {"start": "x", "count": 2}, "n2": {"start": "x"}}})
