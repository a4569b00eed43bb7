import json
import os
import sys
from pathlib import Path

path = Path("ledger.json")
entries = json.loads(path.read_text()) if path.exists() else []
entries.append(int(sys.argv[1]))
with open("ledger.new", "w") as draft:
    json.dump(entries, draft)
    draft.flush()
    os.fsync(draft.fileno())
os.replace("ledger.new", path)
os.fsync(os.open(".", os.O_RDONLY))
