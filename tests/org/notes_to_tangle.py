"""Seeded notes that use all that bears on tangling, in the ways that people write it and mistype it."""

import random

from org_chaos.org.tangle.comment_syntax import SYNTAXES

COMMON = ["sh", "bash", "shell", "python", "python", "emacs-lisp", "elisp", "C", "conf", "html", "makefile"]
UNKNOWN = ["text", "yaml", "rust", "json"]
NAMES = ["one", "two", "Two", "a part", "x", "é-3", "n[1]", "7"]
TITLES = [
    *("Plain", "Grüße 菜单", "a/b//c/", "up/../down", "With [1/2] cookie [50%]", "[[https://x.org][A link]]"),
    *("two  spaces\ttab", "back\\slash\\", "*bold* =code=", "ends: here", "/* c */ -- x", "", "COMMENTARY", "100%"),
]
PROSE = [
    *("Some prose.", "", "", "  indented prose", "\ttabbed prose", "trailing  ", "   ", "# a comment", "- item"),
    *("/* nested */ <!-- x --> (* y *) a--b *\\/", "| a | b |", ": fixed", "naïve ☃", "<<target>>", "a << b"),
    *("#+title: T", "#+caption[a b]: c", "#+attr_html: :x 1", "#+results:", "\f", "[fn:1] A note.", "-----"),
]
STRAYS = [
    *("#+begin_src sh", "#+end_src", "#+begin_example", "#+end_example", ":END:", ":NOTES:", "#+end_quote"),
    *("#+begin_quote", "#+end_src x", "\\begin{a}", "\\end{a}", "#+name: one", "#+begin: t", "#+end:"),
]
CODE = [
    *("code", "more(code)", "", "", "  two", "    four", "\ttab", " \t mixed", "         nine", "trailing \t", "  "),
    *(",* star", ",,* two", "  ,#+key", ",plain", "x (ref:a)", "y  (ref:b c) ", "z [r:q]", "ünï ☃", "cat >> f"),
    *("a << b", "\\1 \\& %s", "\f", "\xa0nbsp", "# -*- coding: utf-8 -*-", "\u3000wide", "  \u2003em"),
]
VALUES = [
    *("1", "-2", "+3", "1.50", "1e3", "007", ".5", "2.", "1e21", "0.1e-6", "-0.0", "123456789012345678901234"),
    *('"text"', '""', '"a b"', '"it\'s"', '"q\\"q"', '"a\\nb\\t\\\\"', '"é :x"', '"12"', '"\\d\\u00e9\\101"'),
    *("'(1 2 3)", '\'("a" b 2.5)', "'((1 2) (3 4))", "'((1) (2))", "'sym", "'()", "'((a b) hline (1 2))"),
    *("table", "table", "table", "table[0]", "table[,1]", "table[0:1]", "table[-1,0]", "list", "list[0]", "text"),
]
CELLS = ["1", "2.50", "a", "b c", '"q"', "it's", "é", "-3", "x_y", "a/b", "", "1e2", "(x)", "a, b.", "*b*", "a--b"]
ARGUMENTS = {
    ":padline": ["no", "yes", '"no"', ""],
    ":shebang": ["#!/bin/sh", '"#!/usr/bin/env python3"', "#!/usr/bin/env a -b", '""'],
    ":tangle-mode": [
        *("(identity #o755)", "(identity #o600)", "o640", "o0700", "rwxr-x---", "rw-r--r--", "u+x", "a=r", "+x"),
        *("go-r,u+X", "g=u", "u+x-w", "493", "rwsr-xr-x", "=rw", "-w-------", '"o444"'),
    ],
    ":prologue": ['"pro"', "set -e", '"  a\\n  b"', '""', '"x :y"', "a[b :c]"],
    ":epilogue": ['"epi"', "exit 0", '"\\n"', '""'],
    ":no-expand": ["", "yes", "no"],
    ":noweb": ["yes", "yes", "yes", "no", "tangle", "eval", "no-export", "strip-export", "strip-tangle", '"yes"'],
    ":noweb-ref": [*NAMES, '"two"'],
    ":noweb-sep": ['""', '"\\n\\n"', '", "', ";", ""],
    ":noweb-prefix": ["no", "yes", "nil", ""],
    ":comments": ["link", "yes", "org", "both", "noweb", "noweb", "no", "links"],
    ":results": ["output silent"],
    ":exports": ["none"],
    ":hlines": ["yes", "no"],
    ":colnames": ["yes", "no", "nil"],
    ":rownames": ["yes", "no"],
    ":separator": [",", '" "'],
}
TARGETS = ["a.out", "a.out", "b.out", "./a.out", '"c d.out"', "yes", "no", "é.out", "sub/x/../e.out :mkdirp yes"]
CONTAINERS = [
    *(("#+begin_quote", "#+end_quote"), (":DRAWER:", ":END:"), ("#+begin_example", "#+end_example")),
    *(("#+BEGIN_aside", "#+END_ASIDE"), ("#+begin_comment", "#+end_comment"), ("- item", "- next")),
]


class Writer(random.Random):
    """Each note dwells on a few arguments, so that they meet each other often."""

    def __init__(self, seed):
        super().__init__(seed)
        self.topics = self.sample([*ARGUMENTS, *[":var", ":noweb", ":comments", ":noweb-ref"] * 3], self.randint(2, 7))
        self.languages = [self.choice(COMMON if self.chance(0.6) else list(SYNTAXES)) for _ in range(2)]
        self.languages += [self.choice(UNKNOWN)] * (":comments" not in self.topics)
        self.sloppiness = self.choice([0, 0, 0, 0.08])
        self.names = self.sample(NAMES, 4)

    def chance(self, share):
        return self.random() < share

    def cased(self, word):
        return self.choice([word, word, word.upper(), word.title()])

    def arguments(self, share, tangles=0.2):
        pieces = [f":tangle {self.choice(TARGETS)}"] * self.chance(tangles)
        for name in (name for name in self.topics if self.chance(share)):
            if name == ":var":
                equals = self.choice(["=", "=", " = "])
                pairs = (f"{self.choice('abc')}{equals}{self.choice(VALUES)}" for _ in range(self.randint(1, 2)))
                pieces.append(f":var {' '.join(pairs)}")
            else:
                pieces.append(f"{name} {self.choice(ARGUMENTS[name])}")
        self.shuffle(pieces)
        return self.choice([" ", " ", "  ", "\t"]).join(pieces)

    def property_name(self):
        return self.cased("header-args") + self.choice(["", f":{self.choice(self.languages)}"]) + self.choice(["", "+"])

    def drawer(self, identifiers):
        lines = [f":{self.property_name()}: {self.arguments(0.3)}" for _ in range(self.randint(0, 2))]
        lines += [f":{self.choice(['CUSTOM_ID', 'ID'])}: {self.choice(identifiers)}"] * self.chance(0.3)
        margin = self.choice(["", "", "  "])
        return [margin + line for line in (self.cased(":properties:"), *lines, self.cased(":end:"))]

    def lines(self, stock, most):
        return [self.choice(STRAYS if self.chance(self.sloppiness) else stock) for _ in range(self.randint(0, most))]

    def block(self):
        rank = self.randrange(len(self.names))
        lines = [f"{self.cased('#+name')}: {self.names[rank]}"] * self.chance(0.5)
        lines += [f"{self.cased('#+header')}: {self.arguments(0.3)}" for _ in range(self.choice([0, 0, 0, 1, 2]))]
        self.shuffle(lines)
        lines += self.lines(PROSE, 1) * self.chance(0.15)
        switches = self.choice(["", " -i", " -r", " -n -r", ' -r -l "[r:%s]"', " +n 5 -i", " -k"]) * self.chance(0.3)
        code = self.lines(CODE, 4)
        for _ in range(self.randint(0, 2) * (":noweb" in self.topics)):
            first, second = (f"<<{self.choice([*self.names[rank + 1 :], 'none', 'id'])}>>" for _ in range(2))
            shapes = [first, f"  {first}", f"# {first} after", f"\t{first} and {second}", f"<{first}>", "<< no >>"]
            code.insert(self.randint(0, len(code)), self.choice(shapes))
        margin = self.choice(["", "", "  ", "\t", "   "])
        begin = f"{self.cased('#+begin_src')} {self.choice(self.languages)}{switches} {self.arguments(0.5, 0.6)}"
        lines += [begin, *(margin + line for line in code), self.cased("#+end_src") + self.choice(["", "", " "])]
        if self.chance(0.15):
            lines = [f"  {line}" for line in lines]
        if self.chance(0.1):
            opener, closer = self.choice(CONTAINERS[:2] if lines[0].strip()[:3].lower() == "#+n" else CONTAINERS)
            lines = [opener, *lines, closer]
        return lines

    def section(self):
        blocks = [line for _ in range(self.randint(0, 3)) for line in (*self.lines(PROSE, 3), *self.block())]
        return blocks + self.lines(PROSE, 2)

    def heading(self):
        words = ["*" * self.randint(1, 3), *[self.choice(["TODO", "DONE"])] * self.chance(0.3)]
        words += ["[#A]"] * self.chance(0.15) + ["COMMENT"] * self.chance(0.07) + [self.choice(TITLES)]
        words += [self.choice([":tag:", "  :a:b:", ":tag:", ":ARCHIVE:"])] * self.chance(0.2)
        lines = [" ".join(words), *["SCHEDULED: <2030-01-01 Tue>"] * self.chance(0.1), *[""] * self.chance(0.05)]
        return lines + self.drawer(["id", "ID", "other/id"]) * self.chance(0.4) + self.section()

    def data(self):
        rows = [f"| {' | '.join(self.choices(CELLS[: self.choice([4, 10, 99])], k=2))} |" for _ in range(3)]
        for _ in range(self.randint(0, 2)):
            rows.insert(self.choice([0, 1, 1, 1, 2]), "|---+---|")
        items = [f"{bullet} {self.choice(CELLS[:9])}" for bullet in self.choice([["-", "-"], ["1.", "2.", "3."]])]
        inner = [self.choice(CODE[:13]), "  text"]
        texts = [[": 12"], [": a", ":  b"], *([f"#+begin_{k}", *inner, f"#+end_{k}"] for k in ("example", "quote"))]
        return ["#+name: table", *rows, "", "#+NAME: list", *items, "", "#+name: text", *self.choice(texts)]

    def keywords(self):
        names = (self.property_name() for _ in range(self.randint(0, 2)))
        return [f"{self.cased('#+property')}: {name} {self.arguments(0.4, 0.4)}" for name in names]

    def files(self):
        lines = [""] * self.chance(0.1) + ["# remark"] * self.chance(0.1) + self.drawer(["top"]) * self.chance(0.2)
        lines += [*self.keywords(), *["#+SETUPFILE: setup.org"] * self.chance(0.15), *self.section()]
        lines += [line for _ in range(self.randint(0, 4)) for line in self.heading()]
        lines += ["* Data", *self.data()] * (":var" in self.topics) + self.keywords() * self.chance(0.2)
        end = self.choice(["\n"] * 9 + ["\r\n"])
        text = end.join(lines) + end * self.chance(0.9)
        encoding = self.choice(["utf-8"] * 12 + ["utf-8-sig", "utf-16", "latin-1", "cp1252"])
        if encoding == "cp1252":
            text = f"# -*- coding: windows-1252 -*-{end}{text.replace('☃', '€')}"
        return {"note.org": text.encode(encoding, "replace"), "setup.org": "\n".join(self.keywords()).encode()}


def note_to_tangle(seed):
    return Writer(seed).files()
