"""Conversations as the specifications give them, cut into pieces anywhere."""

import struct
from itertools import pairwise

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from org_chaos.net.conversation import Conversation
from org_chaos.net.exchange import Exchange
from org_chaos.net.protocols.sql import statements

CUTS = st.lists(st.integers(0, 9999), max_size=40)


def heard(*turns, cuts=()):
    """The bytes of each exchange. The client has the first of the `turns`, and every second one."""
    talk, seen = Conversation(lambda: Exchange("peer", 1)), {}
    for number, turn in enumerate(turns):
        side = number % 2
        stream, pull = ((talk.requests, talk.next_request), (talk.replies, talk.next_reply))[side]
        for start, stop in pairwise(sorted({0, len(turn), *(cut % len(turn) for cut in cuts if turn)})):
            stream.add(turn[start:stop])
            for exchange, piece in iter(pull, None):
                seen.setdefault(exchange, [b"", b""])[side] += piece
    return {exchange: tuple(sides) for exchange, sides in seen.items()}


def pipelined(pairs, cuts=(), before=()):
    seen = heard(*before, *(b"".join(side) for side in zip(*pairs, strict=True)), cuts=cuts)
    assert list(seen.values())[len(before) // 2 :] == list(pairs)
    assert all(exchange.request_ended and exchange.reply_ended for exchange, (_, reply) in seen.items() if reply)
    return [exchange.message() for exchange in seen][len(before) // 2 :]


GET, OK = b"GET /a HTTP/1.1\r\nHost: x\r\n\r\n", b"HTTP/1.1 200 OK\r\n"
HTTP = [
    (GET, OK + b"content-length: 4\r\n\r\n\r\n\r\n"),
    (GET, b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"),
    (GET, OK + b"Transfer-Encoding: chunked\r\n\r\n3;x\r\n0\r\n\r\nA\r\n0123456789\r\n0\r\nS: 1\r\n\r\n"),
    (GET, OK + b"Content-Length: 9\r\nTransfer-Encoding: gzip,\r\n CHUNKED\r\n\r\n0\r\n\r\n"),
    (GET, OK + b"Content-Length: 2, 2\r\nX-Content-Length: 7\r\n\r\nab"),
    (GET, b"HTTP/1.1 103 Early Hints\r\nContent-Length: 5\r\n\r\nHTTP/1.1 200\r\nContent-Length: 0\r\n\r\n"),
    (b"HEAD /b HTTP/1.1\r\n\r\n", OK + b"Content-Length: 500\r\n\r\n"),
    (b"POST /c HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(GET), GET), b"HTTP/1.1 204 No Content\r\n\r\n"),
    (b"PUT /d HTTP/1.1\nTransfer-Encoding: chunked\n\n1\nx\n0\n\n", b"HTTP/1.1 100 Continue\n\nHTTP/1.1 204 OK\n\n"),
]


@given(st.lists(st.sampled_from(HTTP), min_size=1, max_size=6), CUTS)
def test_pipelined_http_is_told_apart_however_it_arrives(pairs, cuts):
    assert [message.verb.encode() for message in pipelined(pairs, cuts)] == [r.split(b" HTTP")[0] for r, _ in pairs]


BODY = st.tuples(st.booleans(), st.lists(st.sampled_from([b"x", b"\r\n", b"0\r\n\r\n", GET, OK]), max_size=3))


@given(st.lists(st.tuples(st.sampled_from(["PUT", "HEAD"]), BODY, st.sampled_from([200, 204, 304]), BODY)), CUTS)
def test_http_ends_where_h11_ends_it(exchanges, cuts):
    def spoken(speaker, listener, kind, body, is_bare=False, **head):
        is_chunked, parts = body
        length = ("Transfer-Encoding", "chunked") if is_chunked else ("Content-Length", str(sum(map(len, parts))))
        data = [h11.Data(part) for part in parts if not is_bare]
        wire = b"".join(map(speaker.send, [kind(headers=[("Host", "x"), length], **head), *data, h11.EndOfMessage()]))
        listener.receive_data(wire)
        listener.next_event()
        return wire

    pairs = [HTTP[0]]
    for method, asked, status, answered in exchanges:
        client, server = h11.Connection(h11.CLIENT), h11.Connection(h11.SERVER)
        request = spoken(client, server, h11.Request, asked, method=method, target="/")
        is_bare = method == "HEAD" or status != 200
        pairs.append((request, spoken(server, client, h11.Response, answered, is_bare, status_code=status)))
    pipelined(pairs, cuts)


@pytest.mark.parametrize("fields", [b"", b"Transfer-Encoding: chunked, gzip\r\nContent-Length: 1\r\n"])
def test_a_reply_without_a_length_ends_only_with_its_connection(fields):
    [exchange] = heard(GET, OK + fields + b"\r\n0\r\n\r\n" + OK)
    assert exchange.has_body and not exchange.reply_ended


@pytest.mark.parametrize(
    ("field", "awaits"), [(b"EXPECT:100-Continue", True), (b"X-Note: Expect: 100-continue", False)]
)
def test_expect_counts_only_as_a_field_but_anywhere_in_the_head(field, awaits):
    [exchange] = heard(b"PUT / HTTP/1.1\r\nA: %s\r\nContent-Length: 1\r\n%s\r\n\r\n" % (b"a" * 9000, field))
    assert (exchange.awaits_continue, exchange.request_ended) == (awaits, False)


def test_after_an_upgrade_the_bytes_are_no_longer_http():
    seen = heard(GET, b"HTTP/1.1 101 Go\r\n\r\n\x81\x01a", GET)
    assert [(e.protocol, e.is_push) for e in seen] == [("HTTP", False), ("", True), ("", False)]


@pytest.mark.parametrize("reply", ["go away, stranger", "名前名前"])
def test_a_reply_to_http_in_another_protocol_is_quoted_whole(reply):
    [exchange] = heard(GET, reply.encode())
    assert str(exchange.message()) == f'1st request to peer, GET /a, is answered with "{reply}"'


def array(text, kind=b"*"):
    words = text.encode().split(b" ")
    return b"%s%d\r\n" % (kind, len(words)) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


VALUES = [
    *(b"+OK\r\n", b"-ERR no\r\n", b":-1\r\n", b"$-1\r\n", b"*-1\r\n", b"*0\r\n", b"$0\r\n\r\n", b"$4\r\n\r\n\r\n\r\n"),
    *(b"_\r\n", b"#t\r\n", b",1.5\r\n", b"(12345678901234567890123\r\n", b"!2\r\nno\r\n", b"=5\r\ntxt:a\r\n"),
    *(b"*2\r\n*1\r\n:1\r\n~1\r\n+a\r\n", b"%1\r\n+k\r\n*0\r\n", b"|1\r\n+ttl\r\n:3\r\n:7\r\n", array("message a b")),
    *(b"$?\r\n;2\r\nab\r\n;0\r\n", b"*2\r\n%?\r\n+k\r\n*?\r\n.\r\n.\r\n:1\r\n"),
]


@given(st.lists(st.sampled_from(VALUES), min_size=1, max_size=6), CUTS)
def test_pipelined_resp_is_told_apart_however_it_arrives(values, cuts):
    messages = pipelined([(array("get a\r\n"), value) for value in values], cuts)
    assert {(message.verb, message.subject) for message in messages} == {("GET", '"get a"')}


@given(st.sampled_from([b"*", b">"]), CUTS)
def test_what_redis_pushes_is_no_reply(kind, cuts):
    def confirmations(command):
        return array(f"{command} a 1", kind) + array(f"{command} b 2", kind)

    push, pong = array("message a hi", kind), array("pong x")
    turns = [array("SUBSCRIBE a b"), confirmations("subscribe") + push, array("PING x") + array("UNSUBSCRIBE")]
    turns += [push + pong + confirmations("unsubscribe"), array("LRANGE l 0 -1"), array("message a hi")]
    seen = heard(*turns, cuts=cuts)
    assert [(exchange.message().verb, reply) for exchange, (_, reply) in seen.items()] == [
        ("SUBSCRIBE", confirmations("subscribe")),
        ("push", push),
        ("PING", pong),
        ("UNSUBSCRIBE", confirmations("unsubscribe")),
        ("push", push),
        ("LRANGE", array("message a hi")),
    ]
    assert all(exchange.reply_ended for exchange in seen)


def test_a_command_that_gets_no_reply_does_not_take_the_next_one():
    silent = ["CLIENT REPLY SKIP", "INCR a"], ["client reply off", "INCR a", "INCR a"]
    pairs = [(array(command), b"") for command in silent[0]] + [(array("GET a"), b":1\r\n")]
    pairs += [(array(command), b"") for command in silent[1]] + [(array("CLIENT REPLY ON"), b"+OK\r\n")]
    pipelined([*pairs, (b"PING\r\n", b"+PONG\r\n")])


def test_a_transaction_in_one_go_is_one_exchange():
    request = array("MULTI") + array("incr a") + array("EXEC")
    [whole, _] = pipelined([(request, b"+OK\r\n+QUEUED\r\n*1\r\n:1\r\n"), (array("GET a"), b"$1\r\n1\r\n")])
    assert (whole.words, whole.answer) == (("MULTI", "incr a", "EXEC"), "+OK +QUEUED :1")
    assert whole.begins_with("INCR A") and not whole.begins_with("INCR b")


def pg(tag, body=b""):
    return tag.encode() + struct.pack("!I", len(body) + 4) + body


def tags(letters):
    return b"".join(map(pg, letters))


def extended(sql, name=b""):
    return pg("P", name + b"\0" + sql + b"\0\0\0") + bound(name)


def bound(name):
    return pg("B", b"\0" + name + bytes(7)) + pg("D", b"P\0") + pg("E", bytes(5))


READY, SYNC = pg("Z", b"I"), pg("S")
LOGIN = (pg("", b"\0\3\0\0user\0shop\0\0"), pg("R", bytes(4)) + tags("SK") + READY)
POSTGRES = {
    ("COMMIT",): (pg("Q", b"COMMIT\0"), tags("NC") + READY),
    ("BEGIN", "SELECT"): (pg("Q", b"begin; /* why */ SELECT ';'\0"), tags("CTDCA") + READY),
    ("BEGIN", "INSERT"): (extended(b"BEGIN") + extended(b"INSERT 1") + SYNC, tags("12nC12nC") + READY),
    ("DELETE", "UPDATE"): (extended(b"DELETE") + extended(b"UPDATE") + SYNC, tags("1E") + READY),
    ("PREPARE",): (pg("P", b"s\0INSERT\0\0\0") + pg("D", b"Ss\0") + SYNC, tags("1tn") + READY),
    ("COPY",): (pg("Q", b"COPY t FROM STDIN\0") + tags("ddc"), tags("GC") + READY),
    ("BEGIN", "COPY"): (extended(b"BEGIN") + extended(b"COPY t") + SYNC + tags("dc") + SYNC, tags("12nC12nGC") + READY),
}


@given(st.lists(st.sampled_from(list(POSTGRES)), min_size=1, max_size=6), CUTS)
def test_pipelined_postgres_is_told_apart_however_it_arrives(verbs, cuts):
    assert [message.verbs for message in pipelined([POSTGRES[each] for each in verbs], cuts, LOGIN)] == verbs


@given(CUTS)
def test_a_login_a_prepared_statement_and_a_notification(cuts):
    challenge, notification = pg("R", b"\0\0\0\5salt"), pg("A", b"1234jobs\0seven\0")
    turns = [pg("", b"\x04\xd2\x16\x2f"), b"N", LOGIN[0], challenge, pg("p", b"hunter2\0"), LOGIN[1]]
    turns += [pg("P", b"s\0SELECT 7\0\0\0") + pg("H"), pg("1"), bound(b"s") + SYNC]
    turns += [notification + tags("2T") + pg("D", b"\0\1\0\0\0\0017") + pg("C", b"SELECT 1\0") + READY]
    seen = heard(*turns, cuts=cuts)
    assert [(*exchange.words, exchange.answer) for exchange in seen] == [
        ("SSLRequest", "N"),
        ("Startup user shop", "Authentication"),
        ("PasswordMessage", "AuthenticationOk"),
        ("PREPARE SELECT 7", ""),
        ("SELECT 7", "7 SELECT 1"),
        ("NOTIFY jobs seven",),
    ]
    assert all(exchange.reply_ended for exchange in seen)


def test_after_an_error_nothing_is_answered_up_to_a_sync():
    failed, skipped = extended(b"SELEC") + pg("H"), extended(b"SELECT") + SYNC
    seen = heard(*LOGIN, failed, pg("E", b"SERROR\0C42601\0Msyntax\0\0"), skipped, READY)
    assert [(exchange.answer, exchange.reply_ended) for exchange in seen][1:] == [
        ("ERROR 42601 syntax", True),
        ("", True),
    ]


def test_a_copy_is_one_request_with_its_data():
    seen = heard(*LOGIN, extended(b"COPY t") + SYNC, tags("12nG"), tags("dc") + SYNC, pg("C") + READY)
    assert [(exchange.request_ended, exchange.reply_ended) for exchange in seen] == [(True, True)] * 2


def test_postgres_may_turn_to_tls():
    seen = heard(pg("", b"\x04\xd2\x16\x2f"), b"S", b"\x16\3\1hello", b"\x16\3\3", b"\x17\3\3Q")
    assert [exchange.protocol for exchange in seen] == ["PostgreSQL", "TLS", "TLS"]


@pytest.mark.parametrize(
    "statement", ["a ';'''", r"a E'\';'", 'a ";"', "a $$;$$", "a $x$ $$; $x$", r"a '\'", "a$b$ $1"]
)
def test_a_quoted_semicolon_ends_no_statement(statement):
    assert statements(f"-- ;\n{statement};; /* /* ; */ ; */ b") == (statement, "b")


FRAGMENTS = [*(side for pair in (*HTTP, LOGIN, *POSTGRES.values()) for side in pair), *VALUES, array("MULTI")]
NOISE = st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=6), max_size=4).map(b"".join)


@given(st.sampled_from([(), HTTP[0], LOGIN, (array("PING"), b"+PONG\r\n")]), st.lists(NOISE, max_size=6))
def test_whatever_the_peers_say_passes_unchanged(opening, noise):
    talk, passed, turns = Conversation(lambda: Exchange("peer")), [b"", b""], [*opening, *noise]
    for number, turn in enumerate(turns):
        stream, pull = ((talk.requests, talk.next_request), (talk.replies, talk.next_reply))[number % 2]
        stream.add(turn)
        for exchange, piece in iter(pull, None):
            passed[number % 2] += piece
            assert str(exchange.message())
        if talk.requests.is_waiting:
            passed[0] += talk.hurry_request()[1]
    talk.give_up()
    passed[1] += b"".join(piece for _, piece in iter(talk.next_reply, None))
    assert passed == [b"".join(turns[0::2]), b"".join(turns[1::2])]
