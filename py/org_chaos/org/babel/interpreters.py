"""How each language but Python gets its code, its variables and its header arguments."""

import json
import os
import re
import shlex
from collections.abc import Callable

from org_chaos.org.babel.script import Purpose, Script, has_value, quoted
from org_chaos.org.tangle.header_args import HeaderArgs
from org_chaos.org.tangle.languages import SHELLS, expanded
from org_chaos.org.tangle.lisp import Symbol, Value
from org_chaos.org.tangle.variables import variables

_LISP_ENDINGS = {
    Purpose.WORK: "value",
    Purpose.VERDICT: '(unless value (message "the block returned nil") (kill-emacs 1))',
    Purpose.ANSWER: "(if (stringp value) (princ value) (prin1 value)) (terpri)",
}
_PERL_ENDINGS = {
    Purpose.WORK: "$block->();",
    Purpose.VERDICT: r'$block->() or do { warn "the block returned a false value\n"; exit 1 };',
    Purpose.ANSWER: "require Data::Dumper; $Data::Dumper::Sortkeys = $Data::Dumper::Terse = 1;\n"
    r'print ref $_ ? Data::Dumper::Dumper($_) : "$_\n" for $block->();',
}
_RUBY_ENDINGS = {
    Purpose.WORK: "",
    Purpose.VERDICT: 'abort "the block returned #{value.inspect}" unless value',
    Purpose.ANSWER: "puts value.is_a?(String) ? value : value.inspect",
}
_JS_FAILURE = '{ console.error("the block returned", value); process.exitCode = 1; }'
# Node exits with 0 when all that is left is a promise that nothing can settle.
_JS_GUARD = 'function unfinished() { throw "the block never returned"; } process.once("beforeExit", unfinished);'
_JS_ENDINGS = {
    Purpose.WORK: f"if (value === false) {_JS_FAILURE} else if (value !== undefined) console.log(value);",
    Purpose.VERDICT: f"if (value !== true && value !== undefined) {_JS_FAILURE}",
    # By default Node leaves out the deep and the long parts of a value.
    Purpose.ANSWER: 'if (typeof value === "string") console.log(value); else if (value !== undefined)\n'
    "console.dir(value, { depth: null, maxArrayLength: null, maxStringLength: null });",
}
_SQLITE_FORMATS = ("csv", "column", "html", "line", "list")


def shell(code: str, args: HeaderArgs, purpose: Purpose) -> Script:
    program = ["sh" if args.block.language == "shell" else args.block.language]
    if shebang := args.get(":shebang"):
        program = [word for word in shebang.removeprefix("#!").split() if word not in ("-", "--")]
    if not (name := next((name for name in map(os.path.basename, program) if name in SHELLS), None)):
        raise args.refusal(f":shebang {shebang} names no known shell; give the block the language of its code")
    own_name = [] if name in ("fish", "csh") else [shlex.quote(args.block.name or name)]  # It becomes `$0`.
    words = ["exec", shlex.join(program), '-c "$1"', *own_name, args.get(":cmdline")]
    return Script((expanded(code, args, name),), " ".join(filter(None, words)))


def emacs_lisp(code: str, args: HeaderArgs, purpose: Purpose) -> Script:
    lexical = "t" if args.get(":lexical") in ("yes", "t") else "nil"
    ending = _LISP_ENDINGS[purpose if has_value(args) else Purpose.WORK]
    form = f"(let ((value (eval (quote (progn\n{expanded(code, args, '')}\n)) {lexical})))\n{ending})"
    return Script((form,), 'exec emacs -Q --batch --eval "$1"')


def perl(code: str, args: HeaderArgs, purpose: Purpose) -> Script:
    code = _with_variables(code, args, lambda name, value: f"my ${name} = {_literal(value, _single_quoted, 'undef')};")
    if has_value(args):
        code = f"my $block = sub {{ {code}\n}};\n{_PERL_ENDINGS[purpose]}"
    return Script((code,), 'exec perl -e "$1"')


def ruby(code: str, args: HeaderArgs, purpose: Purpose) -> Script:
    code = _with_variables(code, args, lambda name, value: f"{name} = {_literal(value, _single_quoted, 'nil')}")
    if has_value(args):
        code = f"value = lambda do {code}\nend.call\n{_RUBY_ENDINGS[purpose]}"
    return Script((code,), f'exec {args.get(":ruby") or "ruby"} -e "$1"')


def javascript(code: str, args: HeaderArgs, purpose: Purpose) -> Script:
    code = _with_variables(code, args, lambda name, value: f"var {name} = {_literal(value, json.dumps, 'null')};")
    if has_value(args):
        ending = f'process.off("beforeExit", unfinished);\n{_JS_ENDINGS[purpose]}'
        code = f"(async () => {{ {code}\n}})().then(value => {{ {ending} }});\n{_JS_GUARD}"
    return Script((code,), f'exec {args.get(":cmd") or "node"} --eval="$1"')


def awk(code: str, args: HeaderArgs, purpose: Purpose) -> Script:
    assignments = (f"-v {quoted(f'{name}={value}')}" for name, value in _scalars(args).items())
    words = ["exec awk", args.get(":cmd-line"), *assignments, '-- "$1"', args.get(":in-file")]
    return Script((expanded(code, args, ""),), " ".join(filter(None, words)))


def sqlite(code: str, args: HeaderArgs, purpose: Purpose) -> Script:
    if not (database := args.get(":db")):
        raise args.refusal(f'the block "{args.block.name}" would see an empty database; name its file with :db')
    values = _scalars(args)
    code = expanded(re.sub(r"\$(\w+)", lambda found: values.get(found[1], found[0]), code), args, "")
    # A dot command must be an argument by itself, and SQL that starts with a comment would pass for an option.
    pieces = re.split(r"(?m)^(\.[a-z].*)\n?", code)
    texts = tuple(f" {piece}" if piece.startswith("-") else piece for piece in pieces if piece.strip())
    if purpose is not Purpose.VERDICT:
        return Script(texts, f'exec sqlite3 -bail {_sqlite_options(args)} {database} "$@"')
    lines = [
        f'rows=$(sqlite3 -bail -noheader -list -nullvalue NULL {database} "$@") || exit',
        r"""printf '%s\n' "${rows:-no rows}" | grep -vxE '1|ok'""",
        "test $? = 1",
    ]
    return Script(texts, "\n".join(lines))


def _sqlite_options(args: HeaderArgs) -> str:
    options = ["-header" if args.get(":colnames") == "yes" else "-noheader"]
    options += [f"-{name}" for name in ("header", "echo", *_SQLITE_FORMATS) if f":{name}" in args.written]
    if not any(f":{name}" in args.written for name in ("separator", *_SQLITE_FORMATS)):
        options.append("-csv")
    for name in ("separator", "nullvalue"):
        if value := args.get(f":{name}"):
            options += [f"-{name}", value]
    return shlex.join(options)


def _with_variables(code: str, args: HeaderArgs, assignment: Callable[[str, Value], str]) -> str:
    lines = [assignment(name, value) for name, value in variables(args).items()]
    return expanded("\n".join([*lines, code]), args, "")


def _literal(value: Value, text: Callable[[str], str], nothing: str) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_literal(item, text, nothing) for item in value)}]"
    if isinstance(value, Symbol):
        return nothing if value.name == "hline" else text(value.name)
    return text(value) if isinstance(value, str) else str(value)


def _single_quoted(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"


def _scalars(args: HeaderArgs) -> dict[str, str]:
    values = variables(args)
    for name, value in values.items():
        if isinstance(value, list):
            raise args.needs_emacs(
                f":var {name} is a table, which {args.block.language} cannot get", "put it in a file"
            )
    return {name: _literal(value, str, "") for name, value in values.items()}
