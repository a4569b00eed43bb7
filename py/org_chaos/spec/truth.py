"""Conditions that Python would call true for their form alone, whatever the values in them."""

import ast
from collections.abc import Iterator

from org_chaos.words import clip


def empty_truths(test: ast.expr, is_negated: bool = False) -> Iterator[str]:
    """What is wrong with each such part of a condition, and what to write instead."""
    shown = f'"{clip(ast.unparse(test), 40)}"'
    match test:
        case ast.List() | ast.Tuple() | ast.Set() | ast.Dict():
            yield 'a list of values is true whatever they are; join conditions with "and", without commas or brackets'
        case ast.ListComp(_, clauses) | ast.SetComp(_, clauses) | ast.GeneratorExp(_, clauses):
            if not (is_negated and any(clause.ifs for clause in clauses)):  # That says that there is no such item.
                yield f"{shown} is true whenever it has an item, even a false one; put it in all(…) or any(…)"
        case ast.Constant(str()):
            yield f"{shown} is a text, not a condition; compare it with something, as in x in ['a', 'b']"
        case ast.BoolOp(word, operands):
            for operand in operands:
                if isinstance(word, ast.Or) and _is_true_constant(operand):
                    yield f'"or {clip(ast.unparse(operand), 40)}" is always true; compare each value, as in x in [0, 1]'
                yield from empty_truths(operand, is_negated)
        case ast.UnaryOp(ast.Not(), operand):
            yield from empty_truths(operand, not is_negated)
        case ast.IfExp(choice, body, otherwise):
            for part in (choice, body, otherwise):
                yield from empty_truths(part, is_negated)
        case ast.Call(ast.Name("bool" | "list" | "set" | "sorted"), [argument]):
            yield from empty_truths(argument, is_negated)
        case ast.Call(ast.Name("all" | "any"), [ast.ListComp(item) | ast.SetComp(item) | ast.GeneratorExp(item)]):
            yield from empty_truths(item, is_negated)
        case ast.Call(ast.Name("all" | "any"), [ast.List(items) | ast.Tuple(items)]):
            for item in items:
                yield from empty_truths(item, is_negated)


def _is_true_constant(node: ast.expr) -> bool:
    try:
        return node.id == "true" if isinstance(node, ast.Name) else bool(ast.literal_eval(node))
    except (TypeError, ValueError):
        return False
