"""Rewrites a program as its inputs and one function of them, for an oracle that compiles."""

import ast
import re
from typing import Any

from .outline import bound_by, names_in

FUNCTION = "program"


def fuse(text: str, is_tensor: Any) -> tuple[str, dict[str, int]]:
    """The new program, and the statement that each of the function's results comes from.

    Whatever reads no variable stays outside, so that both sides get the same random inputs. `is_tensor` says
    whether a variable ended as a tensor, which makes it a parameter or a result.
    """
    tree = ast.parse(text)
    variables = bound_by(tree)
    outside: list[str] = []
    inside: list[str] = []
    parameters: list[str] = []
    results: dict[str, int] = {}

    class Hoister(ast.NodeTransformer):
        def visit_Lambda(self, node: ast.Lambda) -> Any:
            return node

        def visit_Call(self, node: ast.Call) -> Any:
            if names_in(node) & variables or "dtype=" not in (source := ast.unparse(node)):
                return self.generic_visit(node)
            parameters.append(f"input_{len(parameters)}")
            outside.append(f"{parameters[-1]} = {source}")
            return ast.Name(parameters[-1])

    seen: set[str] = set()
    for index, statement in enumerate(tree.body):
        bound = bound_by(statement)
        if not names_in(statement, ast.Load) & variables and not bound & seen:
            outside.append(ast.unparse(statement))
            parameters += sorted(filter(is_tensor, bound))
        else:
            inside += ast.unparse(Hoister().visit(statement)).splitlines()
            results |= dict.fromkeys(sorted(filter(is_tensor, bound)), index)
        seen |= bound
    results = dict(sorted(results.items(), key=lambda item: item[1]))
    returned = ", ".join(f"{name!r}: {name}" for name in results)
    listed = ", ".join(parameters)
    body = [f"    {line}" for line in [*inside, f"return {{{returned}}}"]]
    return "\n".join([*outside, f"def {FUNCTION}({listed}):", *body, f"{FUNCTION}({listed})"]), results


def as_program_file(imports: list[str], text: str, is_tensor: Any) -> str:
    """The program as `program` and `inputs`. Only what is drawn at random or by NumPy becomes an input."""
    tree = ast.parse(text)
    variables = bound_by(tree)
    before: list[ast.stmt] = []
    body: list[ast.stmt] = []
    seen: set[str] = set()
    for statement in tree.body:
        is_drawn = re.search(r"rand|\bnp\.|\.nn\.[A-Z]|requires_grad", ast.unparse(statement))
        is_first = not names_in(statement, ast.Load) & variables and not bound_by(statement) & seen
        (before if is_first and is_drawn else body).append(statement)
        seen |= bound_by(statement)
    given = "".join(f"{name}, " for name in sorted(bound_by(ast.Module(before, []))))
    results = "".join(f"{name}, " for name in sorted(filter(is_tensor, bound_by(ast.Module(body, [])))))
    functions: Any = ast.parse(f"def program({given}): return ({results})\ndef inputs(): yield ({given})")
    functions.body[0].body[:0], functions.body[1].body[:0] = body, before
    return "\n".join(["import numpy as np", *imports, ast.unparse(functions)]) if body else ""
