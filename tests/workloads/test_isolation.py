"""The table "Transaction Isolation Levels" of PostgreSQL's manual: `race` finds what a level allows, and no more."""

import glob
import os
import shutil
import subprocess
from typing import NamedTuple

import pytest

from support import fractures, held, unavailable, write

SCHEMA = """
CREATE TABLE account AS SELECT 100 AS balance
CREATE TABLE doctor AS SELECT id, true AS on_call FROM generate_series(1, 2) AS id
CREATE SEQUENCE ticket START 100
"""
# PostgreSQL refuses to run as root. In a user namespace of its own it is nobody.
NOT_ROOT = "unshare --user " * (os.geteuid() == 0)
SERVER = "-F -D data -p $PORT -h 127.0.0.1 -k '' -c autovacuum=off -c shared_buffers=1MB -c max_connections=8"
SQL = "psql -XAtq -v ON_ERROR_STOP=1 -p $DB_PORT"
UNCOMMITTED, COMMITTED, REPEATABLE, _ = LEVELS = "READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"


class Anomaly(NamedTuple):
    """Two psql scripts. Each line is one request, since `\\;` joins statements."""

    first: str
    second: str
    check: str
    printed: str = ""
    allowed: tuple[str, ...] = ()


def twice(query):
    return f"BEGIN \\; {query};\n{query} \\; COMMIT;"


def leave(doctor):
    return (
        "BEGIN \\; SELECT count(*) > 1 AS spare FROM doctor WHERE on_call \\gset\n"
        f"UPDATE doctor SET on_call = false WHERE id = {doctor} AND :'spare' \\; COMMIT;"
    )


def prints(command, *answers):
    return f'seen=$(echo $({command})); echo "$seen"; case $seen in {"|".join(map(repr, answers))}) ;; *) false; esac'


OUTPUT = "cat $CHAOS_STDOUT"
ANOMALIES = {
    "dirty read": Anomaly(
        "SELECT balance FROM account;",
        "BEGIN \\; UPDATE account SET balance = 0;\nROLLBACK;",
        prints(OUTPUT, "100"),
    ),
    "nonrepeatable read": Anomaly(
        twice("SELECT balance FROM account"),
        "UPDATE account SET balance = 0;",
        prints(OUTPUT, "100 100", "0 0"),
        printed="100 0",
        allowed=(UNCOMMITTED, COMMITTED),
    ),
    "phantom read": Anomaly(
        twice("SELECT count(*) FROM doctor WHERE on_call"),
        "INSERT INTO doctor VALUES (3, true);",
        prints(OUTPUT, "2 2", "3 3"),
        printed="2 3",
        allowed=(UNCOMMITTED, COMMITTED),
    ),
    "serialization anomaly": Anomaly(
        leave(1),
        leave(2),
        prints(f"{SQL} -c 'SELECT count(*) FROM doctor WHERE on_call'", "1"),
        printed="0",
        allowed=(UNCOMMITTED, COMMITTED, REPEATABLE),
    ),
}


@pytest.fixture(scope="module")
def programs():
    if not (folders := glob.glob("/usr/lib/postgresql/*/bin")):
        unavailable("needs PostgreSQL's server")
    return folders[0]


@pytest.fixture(scope="module")
def cluster(programs, tmp_path_factory):
    data = tmp_path_factory.mktemp("cluster") / "data"
    create = "initdb --username=app --auth=trust --locale=C --no-sync --wal-segsize=1"
    for command in (create, "postgres --single -F -c exit_on_error=on postgres"):
        arguments = f"{NOT_ROOT}{programs}/{command}".split()
        subprocess.run(arguments, env={"PGDATA": data}, input=SCHEMA, text=True, check=True, stdout=subprocess.DEVNULL)
    for template in sorted((data / "base").iterdir(), key=lambda folder: int(folder.name))[:2]:
        shutil.rmtree(template)  # Two thirds of the files, and nothing here reads them.
    return data


@pytest.fixture
def race(programs, cluster):
    shutil.copytree(cluster, "data")

    def keys(anomaly, level):
        write("first.sql", anomaly.first)
        write("second.sql", anomaly.second)
        login = {"PGHOST": "127.0.0.1", "PGUSER": "app", "PGDATABASE": "postgres"}
        plain = {"PGSSLMODE": "disable", "PGGSSENCMODE": "disable"}
        isolation = "-c default_transaction_isolation=" + level.replace(" ", "\\ ")
        return {
            "env": login | plain | {"PATH": f"{programs}:$PATH", "PGOPTIONS": isolation},
            "run": f"{SQL} -f first.sql",
            "fault": {"kind": "race", "with": f"{SQL} -f second.sql", "switches": 1},
            "check": anomaly.check,
            "trust_check": True,
            "service": {"db": {"start": f"exec {NOT_ROOT}postgres {SERVER}", "ready": "pg_isready -p $PORT"}},
        }

    return keys


def border(anomaly):
    """Each level forbids all that a weaker one does, so the last to allow it and the first not to decide the row."""
    return (*anomaly.allowed[-1:], LEVELS[len(anomaly.allowed)])


@pytest.mark.parametrize(("name", "level"), [(name, level) for name in ANOMALIES for level in border(ANOMALIES[name])])
def test_an_anomaly_is_found_just_where_the_manual_allows_it(race, name, level):
    anomaly = ANOMALIES[name]
    if level in anomaly.allowed:
        assert {fracture.printed for fracture in fractures(race(anomaly, level))} == {anomaly.printed}
    else:
        assert held(race(anomaly, level)).trials > 2


def test_a_dirty_read_would_be_found(race):
    """No level allows one of a table. But a sequence is outside all transactions, so it shows what is undone later."""
    dirty = ANOMALIES["dirty read"]._replace(
        first="SELECT last_value FROM ticket;",
        second="BEGIN \\; SELECT FROM setval('ticket', 1);\nSELECT FROM setval('ticket', 100) \\; ROLLBACK;",
    )
    assert {fracture.printed for fracture in fractures(race(dirty, "SERIALIZABLE"))} == {"1"}
