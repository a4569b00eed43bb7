"""The model benchmark: every state of one table, by org-chaos and by SPIN."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import ORG_CHAOS, compile_package

import org_chaos

sys.path[0] = str(Path(__file__).parent.parent)  # There `model` is the folder of tests, not this file.
from model.promela import promela, spin  # noqa: E402

ROUNDS, TARGET, FAULTS = 5, 1, ["retry", "race"]

NOTE = f"""\
* Shop :BUILD:
:PROPERTIES:
:PROJECT_PATH: .
:END:
#+name: shop
| actor | step             | wait   | when                      | do                            |
|-------+------------------+--------+---------------------------+-------------------------------|
| pay   | read the flag    |        |                           | seen = paid                   |
| pay   | charge with key  |        | not seen and not key_used | charged += 1; key_used = True |
| pay   | set the flag     |        | not seen                  | paid = True                   |
| ship  | see it paid      | paid   |                           |                               |
| ship  | claim the parcel |        | not packed                | packed = True; parcels += 1   |
| ship  | queue the email  |        | not queued                | queued = True; pending = True |
| mail  | send the email   | queued | pending                   | emails += 1; pending = False  |
|       | a webhook comes  |        | key_used and not paid     | paid = True                   |
** TODO One charge, one parcel and one email
#+begin_src chaos
model   = "shop"
fault   = {json.dumps(FAULTS)}
always  = "charged <= 1 and parcels <= charged and emails <= parcels"
finally = "emails == 1"
idle    = ["ship", "mail"]
[state]
paid = false
key_used = false
packed = false
queued = false
pending = false
charged = 0
parcels = 0
emails = 0
#+end_src
"""


def median_seconds(work):
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return statistics.median(times), result


def by_org_chaos(note):
    command = [ORG_CHAOS, "actuate", note, "--json"]
    done = subprocess.run(command, capture_output=True, check=True)
    return json.loads(done.stdout)["projects"][0]["criteria"][0]


def main():
    if not shutil.which("spin") or not shutil.which("gcc"):
        sys.exit("The benchmark compares with SPIN; install spin and gcc first.")
    compile_package()
    with tempfile.TemporaryDirectory() as name:
        note = Path(name, "note.org")
        note.write_text(NOTE)
        source = promela(org_chaos.scan(note).projects[0].project.criteria[0].experiments[0].model, FAULTS)
        ours, criterion = median_seconds(lambda: by_org_chaos(note))
        theirs = {
            level: median_seconds(lambda level=level: spin(source, note.parent, level)) for level in ("-O", "-O0")
        }
    states = criterion["coverage"][-1]["points"]
    assert criterion["verdict"] == "held" and all(result == (False, states) for _, result in theirs.values()), theirs
    print(f"{states:,} states in both, and nothing broken; medians of {ROUNDS}")
    print(f"org-chaos actuate       {ours:6.2f} s  (whole process, with each fault alone as well)")
    for level, (seconds, _) in theirs.items():
        print(
            f"spin -a, gcc {level:3}, pan   {seconds:6.2f} s  ratio {seconds / ours:.1f}  (target: at least {TARGET})"
        )


if __name__ == "__main__":
    main()
