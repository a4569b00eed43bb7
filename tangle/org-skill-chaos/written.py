import os
import re
import sys
from pathlib import Path

note, report = Path("samples/design.org").read_text(), Path("samples/docs/Chaos_Report.org")
marks = r"^:CHAOS_.*\n|^:PROPERTIES:\n(?::CHAOS_.*\n)+:END:\n"
assert re.sub(marks, "", note.replace(" DONE ", " TODO "), flags=re.MULTILINE) == Path("before.org").read_text()

done = re.findall(r"^\*\* DONE (.*)", note, re.MULTILINE)
if os.environ["CHAOS_EXIT"] == "0" or sys.argv[1] == "2":
    assert done == ["First", "Second"], "it succeeded, but the note does not say so"
if done or report.exists():
    text = report.read_text()
    assert text.endswith(":END:\n"), "the report is not whole"
    assert all(f"[{title}]]: held" in text for title in done), "a DONE has no evidence in the report"
