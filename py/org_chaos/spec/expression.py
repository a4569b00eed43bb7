"""The part of Python that a model may use.

What was typed is never run. It is rebuilt from an allow-list, as code that can reach only the model's own names and a
`Calculator`. Whatever is not on the list raises `ValueError`.
"""

import ast
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from org_chaos.errors import suggest
from org_chaos.spec.truth import empty_truths
from org_chaos.spec.values import FUNCTIONS, METHODS, Calculator, TooLarge
from org_chaos.words import clip

_MAX_LENGTH, _MAX_DEPTH = 2000, 30
_HOLE = re.compile(r"\0(\w[^\0]*)\0")  # A variable's place in the code. No literal can hold a raw NUL.
_CONSTANTS = {"true": "True", "false": "False"}  # As `state` spells them.
_CALLED = {ast.Mult: "times", ast.Pow: "power", ast.Mod: "modulo"}
_SIGNS: dict[type[ast.AST], str] = {ast.Add: "+", ast.Sub: "-", ast.Div: "/", ast.FloorDiv: "//", ast.USub: "-"}
_SIGNS |= {ast.BitOr: "|", ast.BitAnd: "&", ast.BitXor: "^", ast.And: "and", ast.Or: "or", ast.Not: "not"}
_SIGNS |= {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_SIGNS |= {ast.In: "in", ast.NotIn: "not in", ast.Is: "==", ast.IsNot: "!="}
_HINTS = (
    ("[\u2018\u2019\u201c\u201d]", "use straight quotes"),
    (r"&&|\|\||!(?!=)", 'write "and", "or" and "not"'),
    (r"\+\+|--", 'write "+= 1" or "-= 1"'),
)


class Expression(NamedTuple):
    template: str

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(_HOLE.findall(self.template))

    def code(self, place_of: Callable[[str], str]) -> str:
        return _HOLE.sub(lambda hole: place_of(hole[1]), self.template)


class Assignment(NamedTuple):
    names: tuple[str, ...]  # With several, the value is unpacked.
    value: Expression


@lru_cache(maxsize=4096)
def condition(text: str) -> Expression:
    match _parse(text):
        case [ast.Expr(value)]:
            code = _code(value)
            if mistake := next(empty_truths(value), None):
                raise ValueError(mistake)
            return Expression(code)
    raise ValueError("it must be one condition, and can change nothing; compare with ==")


@lru_cache(maxsize=4096)
def assignments(text: str) -> tuple[Assignment, ...]:
    return tuple(map(_assignment, _parse(text)))


def _parse(text: str) -> list[ast.stmt]:
    try:
        if len(text) > _MAX_LENGTH or _depth(tree := ast.parse(text.strip())) > _MAX_DEPTH:
            raise RecursionError
    except SyntaxError as error:
        hints = (f"; {hint}" for pattern, hint in _HINTS if re.search(pattern, text))
        raise ValueError(f"it is not Python ({error.msg}){next(hints, '')}") from None
    except (RecursionError, MemoryError):
        raise ValueError("it is too long or too deeply nested; split it") from None
    return tree.body


def _depth(node: ast.AST) -> int:
    return 1 + max(map(_depth, ast.iter_child_nodes(node)), default=0)


def _assignment(statement: ast.stmt) -> Assignment:
    match statement:
        case ast.AugAssign(target, operator, value):
            return _store(target, _code(ast.BinOp(target, operator, value)))
        case ast.Assign([ast.Tuple(targets)], value) if len(targets) > 1:
            return Assignment(tuple(map(_name, targets)), Expression(_code(value)))
        case ast.Assign([target], value):
            return _store(target, _code(value))
        case ast.Assign(targets, value):
            return Assignment(tuple(map(_name, targets)), Expression(f"[{_code(value)}] * {len(targets)}"))
    raise ValueError(f'"{clip(ast.unparse(statement), 40)}" is not an assignment such as x = 1 or queue += [x]')


def _store(target: ast.expr, code: str) -> Assignment:
    if isinstance(target, ast.Subscript):
        return _store(target.value, f"put({_code(target.value)}, {_code(target.slice)}, {code})")
    return Assignment((_name(target),), Expression(code))


def _name(target: ast.expr) -> str:
    if not isinstance(target, ast.Name) or target.id in _CONSTANTS:
        raise ValueError(f'"{clip(ast.unparse(target), 40)}" is not a name that can be assigned')
    return target.id


def _code(node: ast.expr, loops: frozenset[str] = frozenset()) -> str:
    """`loops` are the variables of the comprehensions around the node."""
    code = _rebuilt(node, loops)
    has_loop = loops or any(isinstance(part, ast.comprehension) for part in ast.walk(node))
    if not has_loop and not _HOLE.search(code):  # A constant can be refused before any search.
        try:
            calculator = Calculator()
            calculator.kept(eval(code, calculator.namespace()))
        except TooLarge as error:
            raise ValueError(f"it asks for {error}, which is refused") from None
        except (ArithmeticError, AttributeError, LookupError, TypeError) as error:
            raise ValueError(f"it cannot be computed ({error})") from None
    return code


def _rebuilt(node: ast.expr, loops: frozenset[str]) -> str:
    def code(part: ast.expr | None) -> str:
        return _code(part, loops) if part else ""

    def listed(parts: list[ast.expr]) -> str:
        return ", ".join(map(code, parts))

    match node:
        case ast.Constant(value) if isinstance(value, int | float | str | None):
            return "kept(1e999)" if value == float("inf") else repr(value)
        case ast.Name(name):
            return f"each_{name}" if name in loops else _CONSTANTS.get(name, f"\0{name}\0")
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, ast.Constant(int()) as right):
            return f"({code(left)} {_SIGNS[type(operator)]} {code(right)})"  # This cannot get huge, and is common.
        case ast.BinOp(left, ast.Mult() | ast.Pow() | ast.Mod() as operator, right):
            return f"{_CALLED[type(operator)]}({code(left)}, {code(right)})"
        case ast.BinOp(left, operator, right) if type(operator) in _SIGNS:
            return f"kept({code(left)} {_SIGNS[type(operator)]} {code(right)})"
        case ast.UnaryOp(sign, operand) if type(sign) in _SIGNS:
            return f"({_SIGNS[type(sign)]} {code(operand)})"
        case ast.BoolOp(word, values):
            return f"({f' {_SIGNS[type(word)]} '.join(map(code, values))})"
        case ast.Compare(left, signs, others):
            rest = (f" {_SIGNS[type(sign)]} {code(other)}" for sign, other in zip(signs, others, strict=True))
            return f"({code(left)}{''.join(rest)})"
        case ast.IfExp(test, body, otherwise):
            return f"({code(body)} if {code(test)} else {code(otherwise)})"
        case ast.List(items) | ast.Tuple(items):
            return f"kept([{listed(items)}])"
        case ast.Set(items):
            return f"kept({{{listed(items)}}})"
        case ast.Dict(keys, values) if all(keys):
            return f"kept({{{', '.join(f'{code(k)}: {code(v)}' for k, v in zip(keys, values, strict=True))}}})"
        case ast.Subscript(whole, ast.Slice(lower, upper, step)):
            return f"kept(({code(whole)})[{code(lower)}:{code(upper)}:{code(step)}])"
        case ast.Subscript(whole, key):
            return f"({code(whole)})[{code(key)}]"
        case ast.Call(ast.Name(function), arguments, []):
            if function not in FUNCTIONS:
                raise ValueError(f'a model cannot call "{function}"; {suggest(function, FUNCTIONS)}')
            return f"kept({function}({listed(arguments)}))"
        case ast.Call(ast.Attribute(owner, method), arguments, []) if method in METHODS:
            return f"kept(({code(owner)}).{method}({listed(arguments)}))"
        case ast.GeneratorExp(item, clauses) | ast.ListComp(item, clauses) | ast.SetComp(item, clauses):
            items_code = f"kept({_comprehension(item, clauses, loops)})"
            return f"kept(set({items_code}))" if isinstance(node, ast.SetComp) else items_code
    raise ValueError(f'"{clip(ast.unparse(node), 40)}" is not in the part of Python that a model may use')


def _comprehension(item: ast.expr, clauses: list[ast.comprehension], loops: frozenset[str]) -> str:
    parts = []
    for clause in clauses:
        names = list(map(_name, clause.target.elts if isinstance(clause.target, ast.Tuple) else [clause.target]))
        targets = ", ".join(f"each_{name}" for name in names) or "()"
        parts.append(f"for {targets} in each({_code(clause.iter, loops)})")
        loops |= set(names)
        parts += (f"if {_code(test, loops)}" for test in clause.ifs)
    return " ".join([_code(item, loops), *parts])
