"""A proposal, and what a language model might say about it."""

import json
import re

PROPOSAL = """\
# Checkout payments

The shop reads the order's **paid** flag. If it is not set, the shop charges
the card and then sets the flag. Every request stores a full copy of the basket,
which is kept for ever.
"""

ROWS = [
    {"actor": "shop", "step": "read the flag", "do": "seen = paid"},
    {"actor": "shop", "step": "charge the card", "when": "not seen", "do": "charged += 1"},
    {"actor": "shop", "step": "set the flag", "when": "not seen", "do": "paid = True"},
]
KEYED = [{"actor": "shop", "step": "charge with a key", "when": "not used", "do": "charged += 1; used = True"}]
MODEL = {
    "rows": ROWS,
    "state": "paid = false; charged = 0",
    "faults": ["retry"],
    "always": [{"says": "A card is charged once", "test": "charged <= 1"}],
    "fixed_rows": KEYED,
    "fixed_state": "used = False",
}

ARGUED = {
    "quote": "Every request stores a full copy of the basket, which is kept for ever.",
    "action": "a script posts baskets",
    "result": "the disk fills",
    "why": "Storage has no bound.",
    "how_it_breaks": "Each cheap request costs storage that is never freed.",
    "steps": ["1. A script posts a large basket.", "2. It does so all night.", "3. The disk is full."],
    "current_plan": "One copy for each request.",
    "required_shape": "Keep one basket for each order.",
    "fix_kind": "structural",
    "severity": "major",
    "lasting": False,
}
MODELLED = ARGUED | {
    "quote": "reads the order\u2019s paid flag",
    "action": "the shop restarts",
    "result": "the card is charged twice",
    "why": "A customer pays twice.",
    "how_it_breaks": "The flag is set after the charge.",
    "current_plan": "A flag guards the charge.",
    "required_shape": "Send the order's id as an idempotency key.",
    "severity": "critical",
    "lasting": True,
    "model": MODEL,
}
PROCEED = "Proceed with implementation as planned."


def reply(*findings, **more):
    usual = {"language": "English", "invariants": ["Nobody pays twice."], "soundness": "The flag guards it."}
    return json.dumps(usual | {"findings": list(findings)} | more)


def with_model(**changes):
    return MODELLED | {"model": MODEL | changes}


def rulings(stands=True, fix_is_structural=True):
    """Answers the request for the second pass."""

    def answer(prompt):
        ruling = {"attempt": "I looked for a limit.", "stands": stands, "fix_is_structural": fix_is_structural}
        return json.dumps({"rulings": [ruling | {"id": id} for id in re.findall(r"claim with the id (\w+)", prompt)]})

    return answer
