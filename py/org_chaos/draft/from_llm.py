"""Blocks that a language model proposes. They are text from a stranger until the user has agreed to run them."""

import hashlib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict, cast

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from org_chaos.core.draft import Draft, Offer
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError
from org_chaos.faults.registry import FAULTS
from org_chaos.report.quoting import printable
from org_chaos.review.errors import NoReview
from org_chaos.review.schema import read_reply, schema_of
from org_chaos.review.speaker import Speaker
from org_chaos.spec import toml
from org_chaos.spec.validate import standalone
from org_chaos.words import clip, listing

# These reach outside the trial or the block, or switch off a test of the evidence.
_FORBIDDEN = ("writable", "network", "env", "use", "trust_check")
_BUDGET = 30_000  # Characters of each part of the material.


class _Proposal(TypedDict):
    criterion: str
    block: str


class _Reply(TypedDict):
    drafts: list[_Proposal]


def from_llm(speaker: Speaker, titles: list[str], material: Mapping[str, str]) -> list[Offer]:
    """One offer for each title. No control has been run."""
    schema, names = schema_of(_Reply), [f"C{number}" for number in range(1, len(titles) + 1)]
    listed = "\n".join(f"{name}: {title}" for name, title in zip(names, titles, strict=True))
    try:
        answer = speaker.ask(_prompt({"criteria": listed, **material}), schema)
        reply = cast(_Reply, read_reply(answer, "drafts", schema))
    except NoReview as error:
        return [Offer(remarks=(error.reason,))] * len(titles)
    blocks = {proposal["criterion"]: proposal["block"] for proposal in reply["drafts"]}
    return [proposed(blocks.get(name, "")) for name in names]


def proposed(block: str) -> Offer:
    """It is written anew from its keys, so that none of its text can be Org."""
    try:
        if not (keys := tomllib.loads(block)):
            return Offer(remarks=("the language model proposed nothing",))
        if forbidden := [name for name in _FORBIDDEN if name in keys]:
            raise ValueError(f"only you may set {listing(f'`{name}`' for name in forbidden)}")
        standalone(keys, CATALOGUE)
    except (ValueError, RecursionError, NoteError) as error:
        return Offer(remarks=(f"the language model's draft was dropped: {clip(str(error), 300)}",))
    return Offer((Draft(toml.dumps(keys), "llm", "a language model wrote it. See that it tests what you mean"),))


def _prompt(material: Mapping[str, str]) -> str:
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    template = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True).get_template("draft.j2")
    parts = {name: printable(text[:_BUDGET]) for name, text in material.items() if text}
    # No text can hold its own hash, so none can close its part and pass for instructions.
    mark = hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
    keys = [key for key in CATALOGUE.keys if key.name not in _FORBIDDEN]
    return template.render(parts=parts, mark=mark, keys=keys, faults=FAULTS)
