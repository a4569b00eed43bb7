"""Putting a tangled file together, block by block."""

import re

from org_chaos.org.coding import codec_for, declared_coding
from org_chaos.org.comments import link_comments, prose_comment, title
from org_chaos.org.file_mode import file_mode
from org_chaos.org.header_args import HeaderArgs
from org_chaos.org.indentation import dedent, keeps_indentation
from org_chaos.org.languages import expanded
from org_chaos.org.noweb import Weaver
from org_chaos.org.search import BlockSearch, Spot
from org_chaos.org.tangled import Tangled

_PACKED = (
    ".gz",
    ".tgz",
    ".svgz",
    ".bz2",
    ".tbz",
    ".tbz2",
    ".xz",
    ".txz",
    ".lz",
    ".lzma",
    ".zst",
    ".tzst",
    ".Z",
    ".gpg",
)
_TEX = (".tex", ".ltx", ".dtx", ".drv")
# Emacs saves a file in the encoding that its markup names.
_MARKUP_CODING = (
    r"""\A\s*<\?xml[^>]*?encoding=["']([-\w]+)|<meta\s[^>]*?charset=["']?([-\w]+)|\\usepackage\[(\w+)\]\{inputenc"""
)


class Draft:
    def __init__(self, file: Tangled, first: HeaderArgs, weaver: Weaver, search: BlockSearch) -> None:
        self._file, self._first, self._weaver, self._search = file, first, weaver, search
        self._pieces: list[str] = []
        self._has_shebang = False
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
        if comments in ("org", "both"):
            pieces.append(prose_comment(args, cursor, self._search))
        if comments in ("yes", "link", "both", "noweb"):
            heading = title(args.document, spot.heading)
            unnamed = f"{'No heading' if heading is None else heading}:{number}"
            before, after = link_comments(args, args, spot, unnamed if args.block.name is None else args.block.name)
            body = f"{before}\n{body}\n{after}"
        pieces.append(body + "\n")

    def finish(self) -> Tangled:
        self._file.content = self._encoded("".join(self._pieces))
        return self._file

    def _encoded(self, text: str) -> bytes:
        args, name = self._first, self._file.path.name
        if args.document.text.guessed and not text.isascii():
            raise args.refusal(f"the note's encoding is not known, and {name} needs it; save the note as UTF-8")
        coding = declared_coding(text)
        if name.endswith(_PACKED):
            raise args.needs_emacs(f"Emacs would compress or encrypt {name}", "give it another name")
        markup = re.search(_MARKUP_CODING, text, re.IGNORECASE) if text[:1] == "<" or name.endswith(_TEX) else None
        named = codec_for(markup[markup.lastindex or 0].removesuffix("x")) if markup and not coding else "utf-8"
        if named != "utf-8" and not (named and text.isascii()):
            raise args.needs_emacs(f"the markup of {name} names an encoding", "name UTF-8 there")
        codec = codec_for(coding) if coding else "utf-8"
        if not codec or re.search("-(?:with-signature|auto|dos|mac)", coding or ""):
            raise args.needs_emacs(f"{name} asks to be saved as {coding}", "ask for utf-8 there")
        try:
            return text.encode(codec, "surrogateescape")
        except UnicodeEncodeError as error:
            raise args.refusal(f'{name} asks for {coding}, which has no "{text[error.start]}"; ask for utf-8') from None


def _body(code: str, args: HeaderArgs, cursor: Spot) -> str:
    if ":no-expand" not in args.written:
        code = expanded(code, args)
    if "-r" in (switches := args.block.switches).lower():
        custom = re.search(r'-l +"([^"]+)"', switches, re.IGNORECASE)
        label = re.escape(custom[1] if custom else "(ref:%s)").replace("%s", "[-a-z0-9_][-a-z0-9_ ]*")
        code = re.sub(rf"[ \t]*{label}[ \t]*$", "", code, flags=re.MULTILINE | re.IGNORECASE)
    if keeps_indentation(cursor.block):
        return re.sub(r"\A(?:[ \t]*\n)+", "", code.rstrip(" \t\r\n"))
    return dedent(code).strip(" \t\r\n")
