"""One file that a note tangles to."""

from pathlib import Path

from org_chaos.org.document import Block


class Tangled:
    content = b""
    mode: int | None = None
    makes_folder = False

    def __init__(self, path: Path, note: Path, line: int) -> None:
        self.path, self.note = path, note
        self.line = line  # Of its first block.
        self.blocks: list[Block] = []
        self.references: dict[Block, dict[Block, None]] = {}

    def note_line(self, line: int) -> int | None:
        """The line of the note that line `line` of this file came from."""
        lines = [text.strip() for text in self.content.decode(errors="replace").split("\n")]
        if not 0 < line <= len(lines):
            return None
        sources, seen = list(self.blocks), set(self.blocks)
        for block in sources:
            sources += [part for part in self.references.get(block, ()) if part not in seen]
            seen.update(self.references.get(block, ()))
        same = [
            block.line + number
            for block in sources
            for number, text in enumerate(block.code.split("\n"), 1)
            if text.strip() == lines[line - 1]
        ]
        return same[min(lines[:line].count(lines[line - 1]), len(same)) - 1] if same else None
