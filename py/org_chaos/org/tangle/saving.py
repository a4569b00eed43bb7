"""The bytes that Emacs saves a tangled file as. It goes by the file's name and by what its text declares."""

import re

from org_chaos.org.coding import codec_for, declared_coding
from org_chaos.org.tangle.header_args import HeaderArgs

_PACKED = (".gz", ".tgz", ".svgz", ".bz2", ".tbz", ".tbz2", ".xz", ".txz", ".lz", ".lzma", ".zst", ".tzst", ".Z")
_ENCRYPTED = ".gpg"
_TEX = (".tex", ".ltx", ".dtx", ".drv")
_MARKUP_CODING = (
    r"""\A\s*<\?xml[^>]*?encoding=["']([-\w]+)|<meta\s[^<>]*?charset=["']?([-\w]+)|\\usepackage\[(\w+)\]\{inputenc"""
)


def saved(text: str, name: str, args: HeaderArgs) -> bytes:
    """`args` are those of the file's first block, which takes the blame."""
    if args.document.text.guessed and not text.isascii():
        raise args.refusal(f"the note's encoding is not known, and {name} needs it; save the note as UTF-8")
    if name.endswith((*_PACKED, _ENCRYPTED)):
        raise args.needs_emacs(f"Emacs would compress or encrypt {name}", "give it another name")
    coding = declared_coding(text)
    if not coding and _markup_objects_to_utf8(text, name):
        raise args.needs_emacs(f"the markup of {name} names an encoding", "name UTF-8 there")
    codec = codec_for(coding) if coding else "utf-8"
    if not codec or re.search("-(?:with-signature|auto|dos|mac)", coding or ""):
        raise args.needs_emacs(f"{name} asks to be saved as {coding}", "ask for utf-8 there")
    try:
        return text.encode(codec, "surrogateescape")
    except UnicodeEncodeError as error:
        raise args.refusal(f'{name} asks for {coding}, which has no "{text[error.start]}"; ask for utf-8') from None


def _markup_objects_to_utf8(text: str, name: str) -> bool:
    is_markup = text[:1] == "<" or name.endswith(_TEX)
    if not is_markup or not (found := re.search(_MARKUP_CODING, text, re.IGNORECASE)):
        return False
    codec = codec_for(found[found.lastindex or 0].removesuffix("x"))  # LaTeX also has utf8x.
    return codec != "utf-8" and not (codec and text.isascii())
