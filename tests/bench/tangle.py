"""The tangling benchmark: whole processes of org-chaos and of `emacs --batch`, which must write the same bytes."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import ORG_CHAOS, compile_package, median, ratio, timed

sys.path.append(str(Path(__file__).parent.parent))
from places import EMACS30

ROUNDS, FILES = 7, 10
TINY, MANY, MOST = 3, 2_000, 20_000
EMACS = shutil.which(EMACS30) or shutil.which("emacs")
TANGLE = "(progn (require 'ob-tangle) (require 'ob-python) (org-babel-tangle-file \"note.org\"))"


def section(number, above="", arguments=""):
    code = f"def step_{number}(value):\n    return value + {number}\n"
    return f"* Step {number}\nWhat this step is for.\n{above}#+begin_src python{arguments}\n{code}#+end_src\n"


def plain(blocks):
    files = 1 if blocks == TINY else FILES
    return "".join(section(number, arguments=f" :tangle part_{number % files}.py") for number in range(blocks))


def woven(blocks):
    lists = ("".join(f"<<step-{number}>>\n" for number in range(file, blocks, FILES)) for file in range(FILES))
    roots = (f"#+begin_src python :tangle part_{n}.py :noweb yes\n{text}#+end_src\n" for n, text in enumerate(lists))
    return "".join([*roots, *(section(number, above=f"#+name: step-{number}\n") for number in range(blocks))])


def run(command, note, rounds):
    """Each round starts with nothing but the note, so every file is written."""
    timings = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "note.org").write_text(note)
            timings.append(timed(command, cwd=folder, env=os.environ | {"XDG_STATE_HOME": folder})[0])
            files = {path.name: path.read_bytes() for path in Path(folder).glob("*.py")}
    return timings, files


def main():
    if not EMACS:
        sys.exit("The benchmark compares with Emacs; install it first.")
    compile_package()
    print(subprocess.run([EMACS, "--version"], capture_output=True, text=True, check=True).stdout.partition("\n")[0])
    ours, theirs = [ORG_CHAOS, "tangle", "note.org"], [EMACS, "-Q", "--batch", "--eval", TANGLE]
    for make, blocks, target in ((plain, TINY, 5), (plain, MANY, 15), (woven, MANY, 75)):
        before, our_files = run(ours, make(blocks), ROUNDS)
        their_times, their_files = run(theirs, make(blocks), ROUNDS if blocks == TINY else 1)
        after, _ = run(ours, make(blocks), ROUNDS)  # A machine's speed drifts while Emacs works.
        our_time, their_time = median(before + after), median(their_times)
        assert our_files and our_files == their_files, "the files differ"
        print(f"{blocks:6,} {make.__name__} blocks  Emacs {their_time}  org-chaos {our_time}", end="  ")
        print(ratio(their_time, our_time, target))
    for make in (plain, woven):
        start, half, whole = (median(run(ours, make(blocks), 3)[0]) for blocks in (FILES, MOST // 2, MOST))
        growth = (whole.cpu - start.cpu) / (half.cpu - start.cpu)
        print(f"{MOST:6,} {make.__name__} blocks  org-chaos {whole}  {growth:.2f} times the work of half (linear: 2)")


if __name__ == "__main__":
    main()
