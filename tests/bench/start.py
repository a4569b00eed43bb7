"""A trivial `actuate` beside Chaos Toolkit's trivial run. Each runs `true`, and writes its report."""

import json
import sys
import tempfile
from pathlib import Path

from timing import actuated, compile_package, median, project, timed

ROUNDS = 15
ACTION = {"type": "action", "name": "nothing", "provider": {"type": "process", "path": "true"}}
EXPERIMENT = json.dumps({"title": "Nothing", "description": "Nothing", "method": [ACTION]})


def main():
    compile_package()
    chaos = [Path(sys.executable).with_name("chaos"), "--no-version-check", "run", "experiment.json"]
    with tempfile.TemporaryDirectory() as parent:
        folders = [
            project(parent, {"run": "true", "fault": "none"}, {"experiment.json": EXPERIMENT}) for _ in range(ROUNDS)
        ]
        rounds = [(actuated(folder)[0], timed(chaos, cwd=folder)[0]) for folder in folders]
    ours, theirs = (median(side).seconds for side in zip(*rounds, strict=True))
    print(f"org-chaos actuate {ours:6.3f} s  (median of {ROUNDS})")
    print(f"chaos run         {theirs:6.3f} s  {theirs / ours:5.2f} times as long (target: at least 1)")


if __name__ == "__main__":
    main()
