import subprocess
from pathlib import Path

import pytest

from org_chaos.org.parse import parse
from org_chaos.org.repeaters import repeats
from org_chaos.org.text import Text
from support import emacs30, write

WEEKLY = "<2026-01-01 Thu +1w>"
REPEATING = [
    f" {WEEKLY}",
    f"\nSCHEDULED: {WEEKLY}",
    "\nDEADLINE: <2026-01-01 Thu 10:00-11:00 .+2d/3d -1d>",
    "\n<2026-02-30 Mon ++1y>",
    f"\n:PROPERTIES:\n:WHEN: ={WEEKLY}=\n:END:",
    f"\n:LOGBOOK:\n{WEEKLY}\n:END:",
    f"\n| *{WEEKLY}* |",
    f"\n#+begin_quote\n{WEEKLY}\n#+end_quote",
    f"\n#+begin_verse\n{WEEKLY}\n#+end_verse",
    f"\n#+begin_example\n{WEEKLY}",
    f"\n=a= {WEEKLY} =b=",
    f"\na = {WEEKLY} = b",
    f"\n=a\n\n{WEEKLY} b=",
    f"\n- =a\n- {WEEKLY} b=",
    f"\n#tag {WEEKLY}",
    f"\n| =a | {WEEKLY} b= |",
    f"\n#+CAPTION: {WEEKLY}\n| a |",
    f"\n#+begin_verse\n# {WEEKLY}\n#+end_verse",
    f"\nCLOCK: see {WEEKLY}",
    f"\n*a =b* {WEEKLY} c=",
    f"\nFrom $5 {WEEKLY} to $6",
    f"\nx[fn::{WEEKLY}]",
]
SINGLE = [
    "\n<2026-01-01 Thu> +1w",
    "\n<2026-01-01 Thu -1w>",
    "\n[2026-01-01 Thu +1w]",
    f" ~{WEEKLY}~",
    f"\n# SCHEDULED: {WEEKLY}",
    f"\n: {WEEKLY}",
    f"\n#+DATE: {WEEKLY}",
    f"\nRead ={WEEKLY}=.",
    f"\nRead (~at\n{WEEKLY}~)",
    f"\n[[file:a][{WEEKLY}]]",
    f"\nsrc_sh{{echo {WEEKLY}}}",
    f"\n\\begin{{x}}\n{WEEKLY}\n\\end{{x}}",
    *(f"\n#+begin_{kind} sh\n{WEEKLY}\n#+end_{kind}" for kind in ("src", "example", "comment", "export")),
    *(f"\n{mark}={WEEKLY}={mark}" for mark in "*/_+|"),
    *(f"\n{form}".replace("W", WEEKLY) for form in ("{{{m(W)}}}", "@@html:W@@", "call_f(W)", "src_sh[:a b]{W}")),
    *(f"\n{form}".replace("W", WEEKLY) for form in ("$W$", r"\(W\)", r"\a{W}", "%%(a W)", "x[fn::=W=]", "<<W>>")),
    f"\n+---+\n| {WEEKLY} |\n+---+",
    f"\n#+begin_quote {WEEKLY}\na\n#+end_quote",
    f"\n- a\n  #+BEGIN_EXAMPLE\n  {WEEKLY}\n  #+END_EXAMPLE",
    f"\n** Below {WEEKLY}",
]


def is_repeating(rest):
    document = parse(Text.of(f"* TODO A{rest}\n"), Path("note.org"))
    return repeats(document, document.root.children[0])


@pytest.mark.parametrize("rest", REPEATING + SINGLE)
def test_a_repeater_counts_only_where_org_reads_a_timestamp(rest):
    assert is_repeating(rest) == (rest in REPEATING)


def test_a_repeater_of_zero_is_switched_off():
    assert not is_repeating("\nSCHEDULED: <2026-01-01 Thu +0w>")


def test_emacs_30_agrees():
    path = write("note.org", "".join(f"* TODO A{rest}\n" for rest in REPEATING + SINGLE))
    ask = '(org-map-entries (lambda () (princ (if (org-get-repeat) "y" "n"))) "LEVEL=1")'
    answers = subprocess.check_output([emacs30(), "-Q", "--batch", path, "--eval", ask], text=True)
    assert [rest for rest, answer in zip(REPEATING + SINGLE, answers, strict=True) if answer == "y"] == REPEATING
