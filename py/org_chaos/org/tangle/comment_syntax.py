"""How the major modes that come with Emacs 30 turn text into a comment."""

import re
from typing import NamedTuple

from org_chaos.org.tangle.header_args import HeaderArgs


class Syntax(NamedTuple):
    start: str
    end: str = ""
    marks: tuple[str, ...] = ()  # Inside a comment, each of these gets a backslash after its first character.


_SHELLS = "shell sh shell-script screen ash bash bash2 csh dash dtksh es itcsh jcsh jsh ksh ksh88 mksh oash pdksh posix"
_MAKEFILES = "makefile makefile-gmake makefile-bsdmake makefile-automake"
_SETTINGS = "conf conf-colon conf-desktop conf-javaprop conf-space conf-toml conf-unix desktop toml editorconfig-conf"
_SCRIPTS = "rc rpm tcsh wksh wsh zsh awk cfengine3 cperl gdb-script icon m4 org perl python ruby sieve tcl authinfo"
_LANGUAGES = {
    Syntax("#"): f"{_SHELLS} {_MAKEFILES} {_SETTINGS} {_SCRIPTS}",
    Syntax("##"): "octave",
    Syntax("//"): "C++ c++ cpp antlr csharp delphi idl java javascript js js-json less-css objc opascal pike"
    " scss vera verilog",
    Syntax(";;"): "elisp emacs-lisp asm common-lisp idlwave lisp lisp-data lisp-interaction scheme",
    Syntax(";"): "conf-windows dns zone",
    Syntax("--"): "sql sqlite snmp vhdl",
    Syntax("%%"): "beamer doctex latex LaTeX mercury plain-tex prolog tex TeX",
    Syntax("%"): "metafont metapost ps",
    Syntax("!"): "conf-xdefaults dcl f90",
    Syntax("dnl"): "autoconf",
    Syntax("rem"): "bat",
    Syntax("@c"): "texinfo",
    Syntax("@Comment"): "bibtex",
    Syntax('\\"'): "nroff",
    Syntax("/*", " */", ("/*", "*/")): "C c css ld-script",
    Syntax("(*", " *)", ("(*", "*)")): "m2 modula-2",
    Syntax("<!--", " -->", ("<!--", "-->")): "html mhtml sgml",
    Syntax("<!--", " -->", ("--",)): "nxml xml",
    Syntax("{", " }"): "pascal",
}
SYNTAXES = {language: syntax for syntax, languages in _LANGUAGES.items() for language in languages.split()}


def commented(text: str, args: HeaderArgs) -> str:
    """Each line that is not blank as a comment in a block's language, starting at the least indentation."""
    language = args.block.language
    syntax = SYNTAXES.get(language)
    if not syntax or (syntax.start == "{" and re.search("[{}]", text)):
        raise args.needs_emacs(f'how to write this comment in "{language}" is not known', "use :comments no")
    if syntax.marks:
        marks = (rf"{re.escape(mark[0])}(?=\\*{re.escape(mark[1:])})" for mark in syntax.marks)
        text = re.sub("|".join(marks), r"\g<0>\\", text)
    lines = text.split("\n")
    margin = min(len(line) - len(rest) for line in lines if (rest := line.lstrip(" \t")))
    return "\n".join(
        f"{line[:margin]}{syntax.start} {line[margin:]}{syntax.end}" if line.strip(" \t") else line for line in lines
    )
