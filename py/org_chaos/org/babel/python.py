"""Running a Python block, which by default is the body of a function."""

import ast
import re
import warnings
from collections.abc import Iterator

from org_chaos.org.babel.script import Purpose, Script, has_value
from org_chaos.org.tangle.header_args import HeaderArgs
from org_chaos.org.tangle.languages import expanded

_ENDINGS = {
    Purpose.WORK: 'if value is False: raise SystemExit("the block returned False")\nif value is not None: print(value)',
    Purpose.VERDICT: 'if value is not True: raise SystemExit("the block returned %r, not True" % (value,))',
    Purpose.ANSWER: "print(value)",
}


def python(code: str, args: HeaderArgs, purpose: Purpose) -> Script:
    code, is_function = expanded(code, args, ""), has_value(args)
    if is_function and (result := args.get(":return")):
        code += f"\nreturn {result}"
    tree = _parsed(code)
    if tree and purpose is Purpose.VERDICT and _ends_in_a_lost_condition(tree):
        raise args.refusal(f'nothing uses the condition that ends "{args.block.name}"; put "assert" before it')
    if is_function:
        code = _called(code, tree, purpose)
    code = "\n".join(filter(None, [args.get(":preamble"), code]))
    return Script((code,), f'exec {args.get(":python") or "python3"} -c "$1"')


def _parsed(code: str) -> ast.Module | None:
    """None is no error, since the block's own Python may be newer than this one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _ends_in_a_lost_condition(tree: ast.Module) -> bool:
    return any(isinstance(last, ast.Expr) and _is_condition(last.value) for last in tree.body[-1:])


def _is_condition(value: ast.expr) -> bool:
    """In `ok or sys.exit(1)` it is the last operand that acts."""
    match value:
        case ast.BoolOp(values=[*_, last]):
            return _is_condition(last)
        case ast.Compare() | ast.UnaryOp(ast.Not()) | ast.Call(ast.Name("all" | "any")):
            return True
    return False


def _called(code: str, tree: ast.Module | None, purpose: Purpose) -> str:
    """One that has no need to be a function stays a script, in which `import *` works and lines keep their numbers."""
    returns = list(_returns(tree)) if tree else []
    if tree and not returns and not any(isinstance(node, ast.Nonlocal) for node in ast.walk(tree)):
        return code
    gives_a_value = any(each.value for each in returns) if tree else re.search(r"(?m)^return\b *\S", code)
    texts = (node for node in ast.walk(tree) if isinstance(node, ast.Constant | ast.JoinedStr)) if tree else ()
    within_texts = {line for text in texts for line in range(text.lineno, text.end_lineno or 0)}
    body = (line if place in within_texts else f"    {line}" for place, line in enumerate(code.split("\n")))
    ending = _ENDINGS[purpose if gives_a_value else Purpose.WORK]
    if not tree and purpose is Purpose.VERDICT and not gives_a_value:  # It may return from within a branch.
        ending = f"if value is None: value = True\n{_ENDINGS[purpose]}"
    return "\n".join(["def main():", *body, "value = main()", ending])


def _returns(node: ast.AST) -> Iterator[ast.Return]:
    """Its own, not those of the functions that it defines."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return):
            yield child
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.expr):
            yield from _returns(child)
