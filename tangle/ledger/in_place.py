import json
import sys
from pathlib import Path

path = Path("ledger.json")
entries = json.loads(path.read_text()) if path.exists() else []
entries.append(int(sys.argv[1]))
with open(path, "w") as ledger:
    json.dump(entries, ledger)
