import subprocess
import sys
from pathlib import Path

for program in ("in_place.py", "replaced.py"):
    for entry in ("5", "7"):
        subprocess.run([sys.executable, program, entry], check=True)
    assert Path("ledger.json").read_text() == "[5, 7]"
    Path("ledger.json").unlink()
