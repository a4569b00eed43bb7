"""A note's bytes as lines, and back again without a change."""

import codecs
import contextlib
import re
from pathlib import Path

from org_chaos.errors import NoteError, Problem
from org_chaos.org.coding import codec_for, declared_coding

_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))


class Text:
    """`lines` have no line ends; `ends` holds each one's own, which is empty for an unfinished last line."""

    guessed = False  # Whether Emacs may well take the bytes beyond ASCII for other letters.

    def __init__(self, lines: list[str], ends: list[str], encoding: str = "utf-8", mark: bytes = b"") -> None:
        self.lines, self.ends, self.encoding, self.mark = lines, ends, encoding, mark

    @classmethod
    def of(cls, string: str, encoding: str = "utf-8", mark: bytes = b"") -> "Text":
        if "\r" in string:
            parts = re.split(r"(\r?\n)" if "\n" in string else r"(\r)", string)
            lines, ends = parts[::2], [*parts[1::2], ""]
        else:
            lines = string.split("\n")
            ends = ["\n"] * (len(lines) - 1) + [""]
        if not lines[-1]:
            del lines[-1], ends[-1]
        return cls(lines, ends, encoding, mark)

    @classmethod
    def decode(cls, data: bytes) -> "Text":
        for mark, encoding in _MARKS:
            if data.startswith(mark):
                return cls.of(data[len(mark) :].decode(encoding, _errors(encoding)), encoding, mark)
        coding = declared_coding(data.decode("latin-1").replace("\r\n", "\n"))
        for encoding in filter(None, (coding and codec_for(coding), "utf-8")):
            with contextlib.suppress(UnicodeError):
                string = data.decode(encoding)
                if encoding == "utf-8" or string.encode(encoding) == data:  # Some have two ways to write a letter.
                    return cls.of(string, encoding)
        has_utf8 = not data.decode("utf-8", "ignore").isascii()  # Then the others are a few stray bytes.
        encoding = "utf-8" if has_utf8 else "latin-1"
        text = cls.of(data.decode(encoding, "surrogateescape"), encoding)
        text.guessed = bool(has_utf8 or coding or re.search(rb"[\x80-\x9f]", data))
        return text

    @classmethod
    def read(cls, path: Path) -> "Text":
        try:
            return cls.decode(path.read_bytes())
        except OSError as error:
            raise NoteError(Problem(f"cannot read this file: {error.strerror}", path)) from None
        except UnicodeError as error:
            raise NoteError(Problem(f"cannot read this file ({error}); save it as UTF-8", path)) from None

    def __str__(self) -> str:
        return "".join(line + end for line, end in zip(self.lines, self.ends, strict=True))

    def encode(self) -> bytes:
        return self.mark + str(self).encode(self.encoding, _errors(self.encoding))

    def splice(self, start: int, stop: int, lines: list[str]) -> None:
        """Put `lines` in place of those from `start` up to `stop`, with the line ends of their neighbours."""
        unfinished = bool(self.ends) and not self.ends[-1]
        usual = next(filter(None, [*self.ends[max(start - 1, 0) : start + 1], *self.ends[:1]]), "\n")
        if unfinished:
            self.ends[-1] = usual
        self.ends[start:stop] = (self.ends[start:stop] + [usual] * len(lines))[: len(lines)]
        self.lines[start:stop] = lines
        if unfinished and self.ends:
            self.ends[-1] = ""


def _errors(encoding: str) -> str:
    return "surrogatepass" if encoding.startswith("utf-16") else "surrogateescape"
