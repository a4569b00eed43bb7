"""A model in Promela, for SPIN. It reads the text of each cell, and shares no code with the explorer.

Each row is one `d_step`, so both tools have the same states to visit.
"""

import ast
import re
import subprocess

SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mod: "%", ast.And: "&&", ast.Or: "||", ast.Eq: "==", ast.NotEq: "!="}
SIGNS |= {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
UNSET, CRASHED = -99, -1


def promela(model, faults):
    texts, variables, options, can_fire, waiting = [], {}, [], [], []

    def constant(value):
        if isinstance(value, str):
            texts.append(value)
        return str(texts.index(value) if isinstance(value, str) else int(value))

    def code(node, owner):
        match node:
            case str():
                return code(ast.parse(node or "True", mode="eval").body, owner)
            case ast.Constant(value):
                return constant(value)
            case ast.Name(name):
                return f"v_{name}" if name in model.state else f"{owner}_{name}"
            case ast.UnaryOp(ast.Not(), operand):
                return f"(!{code(operand, owner)})"
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return f"({code(left, owner)} {SIGNS[type(sign)]} {code(right, owner)})"
            case ast.BoolOp(sign, values):
                return "(" + f" {SIGNS[type(sign)]} ".join(code(value, owner) for value in values) + ")"
            case ast.IfExp(test, body, otherwise):
                return f"({code(test, owner)} -> {code(body, owner)} : {code(otherwise, owner)})"
            case ast.Assign([target], value):
                variables.setdefault(code(target, owner), UNSET)
                return f"{code(target, owner)} = {code(value, owner)}"
            case ast.AugAssign(target, sign, value):
                return code(ast.Assign([target], ast.BinOp(target, sign, value)), owner)
        raise NotImplementedError(ast.dump(node))

    def option(guard, *effects, is_row=True):
        options.append(f":: d_step {{ {guard} -> {'; '.join(effects) or 'skip'} }}")
        can_fire.extend([f"({guard})"] * is_row)

    def effects(row, owner):
        return [code(statement, owner) for statement in ast.parse(row.do).body]

    variables |= {f"v_{name}": constant(value) for name, value in model.state.items()}
    copies = [rows for rows in model.actors.values() for _ in range(1 + ("race" in faults))]
    for number, rows in enumerate(copies):
        owner, at, again = f"own{number}", f"at{number}", f"again{number}"
        variables |= {at: 0, again: 0}
        steps = [effects(row, owner) for row in rows]
        forget = [f"{name} = {UNSET}" for name in variables if name.startswith(f"{owner}_")]
        for index, row in enumerate(rows):
            ready = f"{at} == {index} && {code(row.wait, owner)}"
            onward = [f"{at}++", *forget * (index + 1 == len(rows))]
            option(f"{ready} && {code(row.when, owner)}", *steps[index], *onward)
            if row.when:
                option(f"{ready} && !{code(row.when, owner)}", *onward)
        if "crash" in faults:
            option(f"{at} > 0 && {at} < {len(rows)}", f"{at} = {CRASHED}", *forget, is_row=False)
        if "retry" in faults:
            option(f"{at} > 0 && !{again}", f"{at} = 0", f"{again} = 1", *forget, is_row=False)
        waiting += [f"({at} >= 0 && {at} < {len(rows)})"] * (rows[0].actor not in model.idle)
    for row in model.rows:
        if not row.actor:
            option(code(row.when, "event"), *effects(row, "event"))
    broken = {kind: [f"!{code(r.test, '')}" for r in model.rules if r.kind == kind] for kind in ("always", "finally")}
    at_rest = f"!({' || '.join(can_fire)}) && ({' || '.join([*broken['finally'], *waiting, '0'])})"
    option(" || ".join([*broken["always"], f"({at_rest})"]), "assert(false)")
    declarations = "".join(f"short {name} = {value};\n" for name, value in variables.items())
    return declarations + "active proctype design() {\nend: do\n" + "\n".join(options) + "\nod\n}\n"


def spin(source, folder, optimise="-O0"):
    """Generate, compile and run the verifier. Gives whether it found an error, and how many states it stored."""
    (folder / "model.pml").write_text(source)
    steps = (["spin", "-o2", "-a", "model.pml"], ["gcc", optimise, "-w", "-DSAFETY", "-o", "pan", "pan.c"])
    for command in (*steps, ["./pan", "-w20", "-m100000"]):
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    assert "depth too small" not in printed, printed
    return "errors: 0" not in printed, int(re.search(r"(\d+) states, stored", printed)[1])
