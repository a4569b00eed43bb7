"""Putting a tangled file together, block by block."""

import os
import re

from org_chaos.org.indentation import dedent, keeps_indentation
from org_chaos.org.tangle.comments import link_comments, prose_comment, title
from org_chaos.org.tangle.file_mode import file_mode
from org_chaos.org.tangle.header_args import HeaderArgs
from org_chaos.org.tangle.languages import expanded, without_labels
from org_chaos.org.tangle.noweb import Weaver
from org_chaos.org.tangle.saving import saved
from org_chaos.org.tangle.search import BlockSearch, Spot
from org_chaos.org.tangle.tangled import Tangled

_WITH_LINK = ("yes", "link", "both", "noweb")
_WITH_PROSE = ("org", "both")


class Draft:
    def __init__(self, file: Tangled, first: HeaderArgs, weaver: Weaver, search: BlockSearch) -> None:
        self._file, self._first, self._weaver, self._search = file, first, weaver, search
        self._pieces: list[str] = []
        self._has_shebang = self._has_other_languages = False
        file.references = weaver.parts

    def add(self, args: HeaderArgs, spot: Spot, number: int) -> None:
        """Add the block at `spot`, which has this number under its heading."""
        file, pieces = self._file, self._pieces
        file.blocks.append(args.block)
        file.makes_folder |= args.get(":mkdirp") not in (None, "no")
        code, cursor = self._weaver.tangled_code(args, spot)
        if file.mode is None:
            file.mode = file_mode(args)
        if pieces and args.get(":padline") != "no":
            pieces.append("\n")
        if not self._has_shebang and (shebang := args.get(":shebang")):
            pieces.append(shebang + "\n")
            self._has_shebang = True
        body, comments = _body(code, args, cursor), args.get(":comments")
        if comments in (*_WITH_LINK, *_WITH_PROSE) and args.block.language == "conf" and self._misleads_conf_mode():
            raise args.needs_emacs("conf takes its comments from the other language in this file", "write conf-unix")
        self._has_other_languages |= args.block.language != "conf"
        if comments in _WITH_PROSE:
            pieces.append(prose_comment(args, cursor, self._search))
        if comments in _WITH_LINK:
            heading = title(args.document, spot.heading)
            unnamed = f"{'No heading' if heading is None else heading}:{number}"
            before, after = link_comments(args, args, spot, unnamed if args.block.name is None else args.block.name)
            body = f"{before}\n{body}\n{after}"
        pieces.append(body + "\n")

    def _misleads_conf_mode(self) -> bool:
        """Entered in the middle of a file, it may take lines that start with a semicolon for its comments."""
        return self._has_other_languages and any(re.search(r"(?m)^\s*;", piece) for piece in self._pieces)

    def finish(self) -> Tangled:
        self._file.content = saved("".join(self._pieces), self._file.path.name, self._first)
        return self._file


def _body(code: str, args: HeaderArgs, cursor: Spot) -> str:
    if ":no-expand" not in args.written:
        # In tangling, Org goes by the user's shell, and not by the block's language.
        code = expanded(code, args, os.environ.get("SHELL", ""))
    if "-r" in args.block.switches.lower():
        code = without_labels(code, args.block.switches)
    if keeps_indentation(cursor.block):
        return re.sub(r"\A(?:[ \t]*\n)+", "", code.rstrip(" \t\r\n"))
    return dedent(code).strip(" \t\r\n")
