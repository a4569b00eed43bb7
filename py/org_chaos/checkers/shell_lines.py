"""Finding the lines of a shell script whose failure goes unnoticed, since only the last one gives the status."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""(?P<blank>[ \t]+|\\\n|\#[^\n]*)|(?P<end>\n|;;?)|<<-?[ \t]*['"\\]?(?P<here>\w+)['"]?|&&|\|\||[|&()]"""
    r"""|(?:'[^']*'|"(?:\\.|\$\([^()]*\)|[^"\\])*"|`[^`]*`|\$\((?:[^()]|\([^()]*\))*\)|\\.|[<>]&|[^\s;&|()])+""",
    re.DOTALL,
)
_NAMED_BLOCK = re.compile(r"# block .*\nset -- '((?s:.*))'\n(?:cd .*\n)?exec (?:\S+ )*?(?:\S*/)?(?:ba|da|z|k)?sh -c ")
_EXITS_ON_ERROR = re.compile(r"\bset\s+(?:[-+]\w+\s+(?:\w+\s+)?)*?(?:-[a-z]*e|-[a-z]*o\s+errexit)|\btrap\b.*\bERR\b")
_SAVES = re.compile(r" 1?>>?+ ?+(?!&|/dev/null)")  # Its output is for a later line.
_LEADS = {"then", "else", "do", "{", "(", ")"}
_CONDITIONS = {"if", "elif", "while", "until"}
_TESTS = {"test", "[", "[[", "!", "grep", "cmp", "diff", "false"}
_NO_VERDICT = {
    *("for", "case", "esac", "function", "}", ":", ".", "source", "true", "cd", "echo", "printf", "export", "local"),
    *("set", "unset", "shift", "read", "exit", "return", "break", "continue", "exec", "trap", "umask", "sleep"),
    *("wait", "kill", "cat", "ls", "cp", "mv", "rm", "mkdir", "touch", "chmod", "ln", "sync", "fi", "done"),
}


def unheeded(command: str) -> list[str]:
    """Commands that look like a verdict, in a script or in the shell block that it runs."""
    if command.startswith("# block "):
        block = _NAMED_BLOCK.match(command)
        command = block[1].replace(r"'\''", "'") if block else ""
    if _EXITS_ON_ERROR.search(command):
        return []
    statements, found, in_condition = list(_statements(command)), [], False
    for place, (words, ends_line) in enumerate(statements):
        in_condition = words[0] in _CONDITIONS or (in_condition and words[0] not in ("then", "do"))
        while words and words[0] in _LEADS:
            words = words[1:]
        later = [each for each, _ in statements[place + 1 :]]
        if words and later and not in_condition and _is_verdict(words, ends_line) and not _is_heeded(later):
            found.append(" ".join(words))
    return found


def _is_heeded(later: list[list[str]]) -> bool:
    """It is the last of a branch or a function, or the next command takes its status."""
    is_last = later[0][0] in ("else", "elif", "}", ")", ";;") or all(each[0] in ("fi", "esac") for each in later)
    return is_last or later[0] == ["exit"] or any("$?" in word for word in later[0])


def _is_verdict(words: list[str], ends_line: bool) -> bool:
    if {"||", "&", "(", ")"} & set(words) or _SAVES.search(" ".join(word for word in words if word[0] not in "'\"")):
        return False
    last = max((place + 1 for place, word in enumerate(words) if word in ("&&", "|")), default=0)
    name = next((word for word in words[last:] if not re.match(r"\w+=", word)), None)
    # After a semicolon, a program is mostly run for its effect.
    return name in _TESTS or (ends_line and name is not None and name not in _NO_VERDICT and name != "{")


def _statements(script: str) -> Iterator[tuple[list[str], bool]]:
    """The words of each, and whether a line ends with it. Here documents are passed over."""
    words, documents, at = list[str](), list[str](), 0
    while token := _TOKEN.match(script, at):
        at = token.end()
        documents += [token["here"]] if token["here"] else []
        while token[0] == "\n" and documents:
            end = re.compile(rf"^\s*{documents.pop(0)}$", re.MULTILINE).search(script, at)
            at = end.end() if end else len(script)
        if not token["end"]:
            words += [] if token["blank"] else [token[0]]
        elif words and words[-1] not in ("&&", "||", "|"):
            yield words, token[0] == "\n"
            words = []
        if token[0] == ";;":
            yield [";;"], False
    if words:
        yield words, True
