"""What the tests of models share."""

import textwrap
import threading
from pathlib import Path

from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.engine.design import explore_model
from org_chaos.errors import NoteError
from org_chaos.org.parse import parse
from org_chaos.org.text import Text
from org_chaos.spec.blocks import BlockReader
from support import block

KNOWN_ANSWERS = sorted((Path(__file__).parent / "known_answers").glob("*.org"))


def experiment_in(text):
    """The last block of a note."""
    document = parse(Text.of(text), Path("note.org"))
    reader = BlockReader(document, CATALOGUE)
    if not (experiment := reader.experiment(document.blocks[-1])):
        raise NoteError(*reader.problems)
    return experiment


def experiment(table, **keys):
    """The table's header is line 2 of the note. `finally` is spelled `at_last`."""
    keys = {"finally" if name == "at_last" else name: value for name, value in keys.items()}
    return experiment_in(f"#+name: m\n{textwrap.dedent(table).strip()}\n{block({'model': 'm'} | keys)}")


def heard(experiment):
    return explore_model(experiment, "test", lambda *progress: None, threading.Event())


def explored(table, **keys):
    return heard(experiment(table, **keys))
