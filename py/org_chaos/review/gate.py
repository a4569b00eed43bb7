"""The refutation gate. A finding passes only with a concrete trace that survived an attempt to refute it."""

import re
import threading
import unicodedata
from dataclasses import replace

from org_chaos.review.context import Context
from org_chaos.review.finding import Finding
from org_chaos.review.modelled import ModelledClaim
from org_chaos.review.replies import Claim, Ruling
from org_chaos.review.schema import malformed

_LEAST_QUOTE, _LEAST_STEPS = 12, 2  # Bytes, so that a dense script needs fewer characters.
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--", "*_`~\u200b")
_CLAUSE_END = re.compile(r"[.;,:](?:\s|$)|\b(?:and|or|then)\b")
_ASIDE = re.compile(r"\s*(?:(?:if|when|on|after|so|in case|until|otherwise|up to|with|from|to)\b|$)")
_PALLIATIVE = re.compile(
    r"\s*(?:(?:just|simply|also|we|should|add|use|emit|print|put|write|an?|the|more|automatic\w*|exponential)\s+)*"
    r"(?:re-?tr(?:y|ies)|try(?: \w+)? again|back-?off|wait longer|sleep|log(?:ging)?|warn(?:ing)?|alert|remind\w*"
    r"|remember to|be careful|document(?:ation)?|comment|note"
    r"|(?:increase|raise|extend|double|bump|longer|higher|larger)\b.*time-?outs?)\b"
)
_STRUCTURE = re.compile(r"idempot|dedup|\b(?:keys?|transaction\w*|atomic\w*|locks?|leases?|outbox|unique|before)\b")


def screen(claims: list[Claim], proposal: str, context: Context, cancel: threading.Event) -> list[Finding]:
    """Those that a model confirmed, and those that may go on to the second pass. The rest is dropped."""
    findings = (_screened(claim, proposal, context, cancel) for claim in claims)
    return list({finding.id: finding for finding in findings if finding}.values())


def upheld(argued: list[Finding], rulings: list[Ruling]) -> list[Finding]:
    by_id = {ruling["id"]: ruling for ruling in rulings}
    if missing := [finding.id for finding in argued if finding.id not in by_id]:
        raise malformed(f"it does not rule on {', '.join(missing)}", "rulings")
    standing = (finding for finding in argued if by_id[finding.id]["stands"])
    return [f if by_id[f.id]["fix_is_structural"] else replace(f, required="") for f in standing]


def _screened(claim: Claim, proposal: str, context: Context, cancel: threading.Event) -> Finding | None:
    finding = _finding(claim, context)
    if not is_in(finding.quote, proposal):
        return None  # Even its model would be of something that nobody proposed.
    if finding.decision_quote and not finding.decision_source:
        return None
    if "model" in claim:
        modelled = ModelledClaim(claim["model"], cancel)
        if modelled.is_destroyed:
            return None
        if fracture := modelled.fracture:
            fixed = finding.required and modelled.fixed_model()
            required = finding.required if fixed else Finding.of(fracture).required
            return replace(finding, steps=fracture.trace, model=fracture.replay, required=required, fixed_model=fixed)
    return finding if len(finding.steps) >= _LEAST_STEPS else None


def _finding(claim: Claim, context: Context) -> Finding:
    is_fix = claim["fix_kind"] == "structural" and not is_palliative(claim["required_shape"])
    decision = claim["decision_quote"]
    return Finding(
        title=f"{claim['action']} → {claim['result']}",
        severity=claim["severity"],
        why=claim["why"],
        how=claim["how_it_breaks"],
        steps=tuple(filter(None, (re.sub(r"^\d+[.)](?:\s+|$)", "", step) for step in claim["steps"]))),
        current=claim["current_plan"],
        required=claim["required_shape"] if is_fix else "",
        quote=claim["quote"],
        is_lasting=claim["lasting"],
        known_from=claim["known_from"] if claim["known_from"] in context.documents else "",
        decision_source=next((name for name, text in context.documents.items() if is_in(decision, text)), ""),
        decision_quote=decision,
    )


def is_in(quote: str, text: str) -> bool:
    """Word for word, though not with the same line breaks, emphasis, letter case or kind of quotation marks."""
    wanted = _plain(quote).strip("'\".,;: ")
    return len(wanted.encode(errors="replace")) >= _LEAST_QUOTE and wanted in _plain(text)


def _plain(text: str) -> str:
    unquoted = re.sub(r"^[ \t>]+", "", unicodedata.normalize("NFKC", text), flags=re.MULTILINE)
    return " ".join(unquoted.translate(_STRAIGHT).casefold().split())


def is_palliative(fix: str) -> bool:
    """Whether English text asks only for a retry, a longer timeout, a log line or a reminder."""
    clauses = _CLAUSE_END.split(fix.lower())
    weak = [
        clause
        for clause in clauses
        if (found := _PALLIATIVE.match(clause)) and not _STRUCTURE.search(clause, found.end())
    ]
    others = (clause for clause in clauses if clause not in weak)
    return bool(weak) and all(_ASIDE.match(clause) and not _STRUCTURE.search(clause) for clause in others)
