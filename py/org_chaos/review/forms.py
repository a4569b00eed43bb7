"""Org and Markdown. Whatever text they are given stays text."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable

from org_chaos.report import quoting


class Form(ABC):
    @abstractmethod
    def text(self, text: str) -> str: ...

    @abstractmethod
    def heading(self, level: int, text: str) -> str: ...

    @abstractmethod
    def model(self, toml: str) -> str: ...

    @abstractmethod
    def draft(self, toml: str) -> str: ...

    @abstractmethod
    def verbatim(self, text: str) -> str: ...

    @abstractmethod
    def comment(self, text: str) -> str: ...

    @abstractmethod
    def named(self, name: str) -> str: ...

    def table(self, name: str, head: list[str], rows: list[list[str]]) -> str:
        cells = [[cell and self.text(cell).replace("|", "¦") for cell in row] for row in (head, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        first, *rest = ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
        rule = "|" + "|".join("-" * (width + 2) for width in widths) + "|"
        return "\n".join([self.named(name), first, rule, *rest])

    def items(self, texts: Iterable[str]) -> str:
        return "\n".join(f"- {self.text(text)}" for text in texts)

    def numbered(self, texts: Iterable[str]) -> str:
        return "\n".join(f"{number}. {self.text(text)}" for number, text in enumerate(texts, 1))


class Markdown(Form):
    def text(self, text: str) -> str:
        line = " ".join(quoting.printable(text).split())
        line = re.sub(r"\\(?=[^\w\s])|<(?=[A-Za-z/!?])|\](?=[(\[:])", r"\\\g<0>", line)  # No HTML, links or images.
        return re.sub(r"^\d*(?=[.)] )|^(?=[-+*#>|=_~]|```)", r"\g<0>\\", line)

    def heading(self, level: int, text: str) -> str:
        return f"{'#' * level} {self.text(text)}"

    def model(self, toml: str) -> str:
        return f"```chaos\n{toml}\n```"

    def draft(self, toml: str) -> str:
        return f"```toml\n{toml}\n```"

    def verbatim(self, text: str) -> str:
        return "\n".join(f"    {line}".rstrip() for line in quoting.printable(text).split("\n"))

    def comment(self, text: str) -> str:
        return f"<!-- {text} -->"

    def named(self, name: str) -> str:
        return self.comment(f"name: {name}")


class Org(Form):
    def text(self, text: str) -> str:
        return quoting.line_start(text)

    def heading(self, level: int, text: str) -> str:
        return f"{'*' * level} {self.text(text)}"

    def model(self, toml: str) -> str:
        return f"#+begin_src chaos\n{toml}\n#+end_src"

    def draft(self, toml: str) -> str:
        """Not a source block, which would be run once the review is in a note."""
        return f"#+begin_example\n{toml}\n#+end_example"

    def verbatim(self, text: str) -> str:
        return quoting.example(text)

    def comment(self, text: str) -> str:
        return f"# {text}"

    def named(self, name: str) -> str:
        return f"#+name: {name}"


FORMS = {"markdown": Markdown(), "org": Org()}
