"""Taking the common indentation off a block's code."""

from org_chaos.org.document import Block

_TAB_WIDTH = 8


def code_of(block: Block) -> str:
    return block.code if keeps_indentation(block) else dedent(block.code)


def keeps_indentation(block: Block) -> bool:
    return "-i" in block.switches.split()


def dedent(code: str) -> str:
    """Remove the columns that all lines leave blank. A tab that reaches past them stays, as Makefiles need."""
    if code[:1] not in (" ", "\t", "\n"):
        return code
    lines = code.split("\n")
    common = min((_width(line[: len(line) - len(text)]) for line in lines if (text := line.lstrip(" \t"))), default=0)
    return "\n".join(_without_columns(line, common) for line in lines) if common else code


def _width(blanks: str) -> int:
    return len(blanks.expandtabs(_TAB_WIDTH))


def _without_columns(line: str, columns: int) -> str:
    cut = min(columns, len(line) - len(line.lstrip(" \t")))
    while _width(line[:cut]) > columns:
        cut -= 1
    return line[cut:]
