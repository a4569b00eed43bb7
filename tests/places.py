"""Where the tests and benchmarks find the checkout and Emacs 30."""

import os
from pathlib import Path

ROOT = Path(__file__).parent.parent
EMACS30 = Path(os.environ.get("ORG_CHAOS_TEST_EMACS30") or ROOT / ".emacs30/bin/emacs").absolute()
