import pytest

import org_chaos
from org_chaos.checkers.shell_lines import unheeded
from support import BY_RENAME, held, note
from support import org_chaos as command

LAST = "grep -q b b"


@pytest.mark.parametrize(
    ("script", "lost"),
    [
        (f"grep -q a a\n{LAST}", "grep -q a a"),
        (f"test -s a; {LAST}", "test -s a"),
        (f"python3 verify.py > /dev/null\n{LAST}\n", "python3 verify.py > /dev/null"),
        (f"[ -e a ] &&\n  cmp a b\n{LAST}", "[ -e a ] && cmp a b"),
        (f"cat a | grep -q '>'  # It's there.\n{LAST}", "cat a | grep -q '>'"),
        ('for f in a b; do\n  test -s "$f"\ndone', 'test -s "$f"'),
        (f"if true; then\n  test -s a\nfi\n{LAST}", "test -s a"),
        (f"python3 - <<EOF\nassert 1\nassert 2\nEOF\n{LAST}", "python3 - <<EOF"),
    ],
)
def test_a_verdict_that_is_dropped_is_found(script, lost):
    assert unheeded(script) == [lost]


@pytest.mark.parametrize(
    "script",
    [
        f"set -eu\ngrep -q a a\n{LAST}",
        f"set -o pipefail -e\ngrep -q a a\n{LAST}",
        f"grep -q a a || {{ echo gone; exit 1; }}\n{LAST}",
        f"grep -q a a &&\n{LAST}",
        f"grep -q a a \\\n  && {LAST}\n# The end.\n",
        f'cd data\nn=$(wc -l < a; true)\nsort a > b\necho "$n"\n{LAST}',
        f"grep -q bad a && exit 1\n{LAST}",
        "python3 verify.py\ntest $? -lt 2",
        "if test -e a\nthen\n  test -s a\nelse\n  test -s b\nfi",
        "python3 -c '\nimport json\njson.load(open(\"a\"))\n'",
        "python3 - <<'EOF'\nimport json\nassert 1\nEOF",
        'case "$CHAOS_EXIT" in\n0) test -s a ;;\n*)\n test -s b\n ;;\nesac',
    ],
)
def test_a_sound_script_draws_no_warning(script):
    assert unheeded(script) == []


def test_the_warning_reaches_the_terminal_and_the_report():
    rest = "#+name: both\n#+begin_src sh\ntest -s 'f'\ngrep -q . f\n#+end_src\n"
    path = note({"TODO Saved": BY_RENAME | {"check": {"block": "both"}}}, rest=rest)
    done = command("actuate", path)
    for text in (done.stdout, (path.parent / "docs/Chaos_Report.org").read_text()):
        assert "Warning: only the last command" in text and "test -s 'f'" in text
    [criterion] = org_chaos.actuate(path).to_json()["projects"][0]["criteria"]
    assert criterion["verdict"] == "held" and len(criterion["warnings"]) == 1
    assert not held(BY_RENAME, check="test -s f && grep -q . f").warnings
