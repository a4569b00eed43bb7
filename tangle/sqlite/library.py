import os
import sqlite3
import sys
from pathlib import Path

database = sqlite3.connect("library.db", isolation_level=None)
if sys.argv[1] == "stock":
    database.executescript("CREATE TABLE shelf AS SELECT 10 AS books; CREATE TABLE loans AS SELECT 0 AS books")
elif sys.argv[1] == "lend":
    database.execute(f"PRAGMA {sys.argv[2]}")
    database.executescript("BEGIN; UPDATE shelf SET books = books - 3; UPDATE loans SET books = books + 3; COMMIT")
    print("lent")
else:
    assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    shelf, loans = database.execute("SELECT shelf.books, loans.books FROM shelf, loans").fetchone()
    if shelf + loans != 10:
        sys.exit(f"{shelf} books on the shelf and {loans} on loan do not make 10")
    if b"lent" in Path(os.environ["CHAOS_STDOUT"]).read_bytes() and loans != 3:
        sys.exit("the loan was confirmed, and is gone")
