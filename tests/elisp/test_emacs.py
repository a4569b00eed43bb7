import re
import subprocess
from pathlib import Path

import pytest

from support import ROOT, needs, unavailable

SUITE = Path(__file__).with_name("org-chaos-tests.el")


@pytest.mark.parametrize("name", re.findall(r"^\(ert-deftest (\S+)", SUITE.read_text(), re.MULTILINE))
def test_in_a_real_emacs(name):
    needs("emacs")
    emacs = ["emacs", "--batch", "-f", "package-initialize", "-L", ROOT / "elisp"]
    if subprocess.run([*emacs, "-l", "epc"], capture_output=True).returncode:
        unavailable("needs the Emacs package epc")
    command = [*emacs, "-l", SUITE, "--eval", f"(ert-run-tests-batch-and-exit '{name})"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "1 results as expected" in done.stderr, done.stderr
