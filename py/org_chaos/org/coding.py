"""What a file says about itself to Emacs: its local variables, and among them its encoding."""

import codecs
import re

# Its groups are the prefix that all its lines share, and the lines of the variables.
VARIABLE_LIST = r"(?im)^(.*?)local variables:.*\n((?:\1.*\n)*?)\1[ \t]*end:"

_TAIL = 3000  # Emacs looks for a list of local variables this far from the end.
_VARIANT = r"(?:-with-signature|-auto|-emacs)?(?:-unix|-dos|-mac)?!?$"
_FAMILY = r"^(?:iso-(?=latin)|prefer-|mule-|cyrillic-|chinese-|japanese-|korean-)"


def local_variables(text: str) -> dict[str, tuple[str, int]]:
    """The value and the offset of each variable in the `-*-` line or the closing `Local Variables:` list."""
    found: dict[str, tuple[str, int]] = {}
    start = max(len(text) - _TAIL, 0)
    if "local variables:" in text[start:].lower() and (listing := re.compile(VARIABLE_LIST).search(text, start)):
        entry = re.compile(rf"^{re.escape(listing[1])}[ \t]*([^\s:]+(?::\S+)?):[ \t]*(\S*)", re.M)
        found = {pair[1]: (pair[2], pair.start()) for pair in entry.finditer(text, *listing.span(2))}
    if "-*-" in text[:_TAIL] and (line := re.match(r"(?:#!.*\n)??.*?-\*-(.*?)-\*-", text[:_TAIL])):
        found |= {name: (value, line.start(1)) for name, value in re.findall(r"([^\s;]+?): *([^\s;]+)", line[1])}
    return found


def declared_coding(text: str) -> str | None:
    """Emacs's name for the coding system that a text asks for."""
    return next((value.lower() for name, (value, _) in local_variables(text).items() if name.lower() == "coding"), None)


def codec_for(coding: str) -> str | None:
    """Python's name for a coding system, if it has one that leaves ASCII as it is."""
    name = re.sub(_FAMILY, "", re.sub(_VARIANT, "", coding)).replace("latin-", "latin")
    name = "koi8-r" if name == "koi8" else name
    try:
        return codecs.lookup(name).name if "#+\\u~\n".encode(name) == b"#+\\u~\n" else None
    except (LookupError, ValueError):
        return None
