"""What a request reads and writes in its service, as far as its protocol tells. What cannot be told writes all."""

import re
from typing import Literal, NamedTuple

from org_chaos.core.message import WORDS, Message

ALL = "*"

Mode = Literal["read", "probe", "write", "insert", "take", "lease", "commit"]
"""A probe only asks whether something is there. A take removes a piece of work, and a lease is a write that expires."""

_RESP_NEUTRAL = frozenset("PING ECHO HELLO AUTH SELECT CLIENT COMMAND QUIT MULTI DISCARD UNWATCH TIME INFO".split())  # noqa: SIM905
_RESP_ONE_KEY: dict[Mode, str] = {
    "read": "GET GETRANGE STRLEN TTL PTTL TYPE HGET HMGET HGETALL HKEYS HVALS HLEN LINDEX LLEN LRANGE SCARD SMEMBERS "
    "ZCARD ZCOUNT ZRANGE ZRANK ZSCORE XLEN XRANGE",
    "probe": "HEXISTS SISMEMBER",
    "write": "SET SETNX GETSET APPEND INCR INCRBY INCRBYFLOAT DECR DECRBY HSET HSETNX HMSET HINCRBY HDEL LPUSH RPUSH "
    "LSET LTRIM SADD ZADD ZINCRBY XADD PERSIST",
    "take": "LPOP RPOP SPOP ZPOPMIN ZPOPMAX GETDEL LREM SREM ZREM XACK XDEL",
    "lease": "SETEX PSETEX EXPIRE PEXPIRE",
}
_RESP_ALL_KEYS: dict[Mode, str] = {"read": "MGET WATCH", "probe": "EXISTS", "write": "DEL UNLINK"}
_RESP_ANY_KEY: dict[Mode, str] = {"read": "KEYS SCAN DBSIZE", "take": "BLPOP BRPOP BZPOPMIN BZPOPMAX", "commit": "EXEC"}
_RESP = {
    name: (mode, keys)
    for keys, modes in ((slice(1, 2), _RESP_ONE_KEY), (slice(1, None), _RESP_ALL_KEYS), (slice(0), _RESP_ANY_KEY))
    for mode, names in modes.items()
    for name in names.split()
}

_SQL_NEUTRAL = re.compile(r"(BEGIN|START|SET|SHOW|RESET|SAVEPOINT|DEALLOCATE)\b", re.I)
_SQL_VERBS: dict[str, Mode] = {"INSERT": "insert", "DELETE": "take", "COMMIT": "commit", "END": "commit"}
_SQL_TEXT = re.compile(r"'[^']*'")
_SQL_CALL = re.compile(r'([\w".]+)\s*\(')
_SQL_PURE = re.compile(r"count|sum|min|max|avg|coalesce|exists|in|any|and|or|not|from|where|select|on|lower|cast", re.I)
_SQL_LOCKS = re.compile(r"\b(FOR (NO KEY |KEY )?(UPDATE|SHARE)|INTO)\b", re.I)
_SQL_TABLE = re.compile(r'\b(?:FROM|INTO|UPDATE(?! OF| NOWAIT| SKIP)|JOIN) ([\w."]+)', re.I)
_SQL_ROWS = re.compile(r"\bWHERE (.*?)(?= FOR | RETURNING | ORDER | LIMIT |$)", re.I)


class Access(NamedTuple):
    mode: Mode
    subject: str = ALL  # A key, a table or a path.
    rows: str = ""  # The condition that picks a part of a table.

    @property
    def is_change(self) -> bool:
        return self.mode not in ("read", "probe")


def accesses(message: Message) -> list[Access]:
    """None for a request that concerns only its own connection."""
    if message.is_push or message.is_handshake:
        return []
    of_one = {"RESP": _of_command, "PostgreSQL": _of_statement, "HTTP": _of_request}.get(message.protocol)
    if not of_one or not message.words or any(len(words) >= WORDS for words in message.words):  # Cut short.
        return [Access("write")]
    return [access for words in message.words for access in of_one(words)]


def is_store(message: Message) -> bool:
    """Whether its service is known to keep to its own data."""
    return message.protocol in ("RESP", "PostgreSQL")


def _of_command(command: str) -> list[Access]:
    words = command.split(" ")
    if (name := words[0].upper()) in _RESP_NEUTRAL:
        return []
    mode, keys = _RESP.get(name, ("write", slice(0)))
    if name == "SET" and not {"EX", "PX", "EXAT", "PXAT"}.isdisjoint(map(str.upper, words[3:])):
        mode = "lease"
    return [Access(mode, key) for key in words[keys] or [ALL]]


def _of_statement(statement: str) -> list[Access]:
    if _SQL_NEUTRAL.match(statement):
        return []
    code, verb = _SQL_TEXT.sub("''", statement), statement.partition(" ")[0].upper()
    is_pure = not _SQL_LOCKS.search(code) and all(map(_SQL_PURE.fullmatch, _SQL_CALL.findall(code)))
    mode = "read" if verb == "SELECT" and is_pure else _SQL_VERBS.get(verb, "write")
    tables = [table.replace('"', "").lower() for table in _SQL_TABLE.findall(code)]
    rows = found[1] if (found := _SQL_ROWS.search(statement)) else ""
    return [Access(mode, table, rows) for table in (tables if mode == "read" else tables[:1]) or [ALL]]


def _of_request(request: str) -> list[Access]:
    method, _, target = request.partition(" ")
    modes: dict[str, Mode] = {"GET": "read", "OPTIONS": "read", "HEAD": "probe", "DELETE": "take"}
    return [Access(modes.get(method, "write"), target.partition("?")[0])]
