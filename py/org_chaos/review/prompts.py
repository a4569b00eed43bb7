"""The two requests to a language model."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.faults.registry import FAULTS
from org_chaos.report.quoting import printable
from org_chaos.review.context import Context
from org_chaos.review.finding import Finding
from org_chaos.review.labels import Label
from org_chaos.review.lenses import LENSES
from org_chaos.review.proposal import Proposal
from org_chaos.spec.values import FUNCTIONS


def attack_prompt(proposal: Proposal, context: Context, lens: str, untested: Sequence[str] = ()) -> str:
    model_terms = {"functions": FUNCTIONS, "labels": [label.value for label in Label]}
    draft_terms = {"untested": untested, "keys": CATALOGUE.keys, "faults": FAULTS}
    return _render("attack", proposal, context, lens=lens, angles=LENSES[lens], **model_terms, **draft_terms)


def refutation_prompt(proposal: Proposal, context: Context, argued: list[Finding]) -> str:
    return _render("refute", proposal, context, findings=argued)


def _render(name: str, proposal: Proposal, context: Context, **values: object) -> str:
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    template = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True).get_template(f"{name}.j2")
    values |= {"proposal": proposal, "context": context}
    # No text can hold its own hash, so none can close its part and pass for instructions.
    mark = hashlib.sha256(ascii(template.render(values, mark="")).encode()).hexdigest()[:12]
    return printable(template.render(values, mark=mark))
