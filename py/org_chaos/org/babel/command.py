"""From a block and its header arguments to the command."""

import shlex
from collections.abc import Callable

from org_chaos.errors import suggest
from org_chaos.org.babel import interpreters
from org_chaos.org.babel.python import python
from org_chaos.org.babel.script import Purpose, Script, quoted
from org_chaos.org.tangle.header_args import HeaderArgs
from org_chaos.org.tangle.languages import LISPS, SHELLS, without_labels
from org_chaos.org.tangle.noweb import woven_to_run
from org_chaos.org.tangle.search import BlockSearch

MAX_BYTES = 128_000  # Linux takes no argument of 128 KiB, and the whole command is one.

LANGUAGES: dict[str, Callable[[str, HeaderArgs, Purpose], Script]] = {
    **dict.fromkeys(SHELLS, interpreters.shell),
    **dict.fromkeys(LISPS, interpreters.emacs_lisp),
    "python": python,
    "perl": interpreters.perl,
    "ruby": interpreters.ruby,
    "js": interpreters.javascript,
    "javascript": interpreters.javascript,
    "sqlite": interpreters.sqlite,
    "awk": interpreters.awk,
}


def command_of(args: HeaderArgs, search: BlockSearch, purpose: Purpose, folder: str) -> str:
    """It starts in `folder`. Its name and its code come first, since a report shows only the start of a command."""
    block = args.block
    if block.language not in LANGUAGES:
        remedy = suggest(block.language, LANGUAGES)
        raise args.refusal(f'no interpreter is known for "{block.language}", the language of "{block.name}"; {remedy}')
    _refuse_what_needs_emacs(args)
    code = without_labels(woven_to_run(args, search).code, block.switches)
    if not code.strip():
        raise args.refusal(f'the block "{block.name}" is empty, so it would always succeed; write its code')
    script = LANGUAGES[block.language](code, args, purpose)
    lines = [f"# block {block.name}", f"set -- {' '.join(map(quoted, script.texts))}"]
    lines += [f"cd ./{shlex.quote(folder)} || exit"] * (folder != ".")
    command = "\n".join([*lines, script.start])
    if (size := len(command.encode(errors="replace"))) > MAX_BYTES:
        message = f'the block "{block.name}" makes a command of {size:,} bytes, and the limit is {MAX_BYTES:,}'
        raise args.refusal(f"{message}; tangle it to a file, and run that")
    return command


def _refuse_what_needs_emacs(args: HeaderArgs) -> None:
    if (wish := args.get(":eval")) in ("no", "never"):
        raise args.refusal(f':eval {wish} forbids running the block "{args.block.name}"; give it :eval yes')
    if ":session" in args.written and args.get(":session") != "none":
        raise args.needs_emacs(":session needs Emacs, and a trial has none", "give this block :session none")
    for name in (":stdin", ":post"):
        if args.get(name):
            raise args.needs_emacs(f"{name} needs Emacs, and a trial has none", "do that in the block's code")
