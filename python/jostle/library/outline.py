"""The structure of a cleaned program, as spans of bytes. `src/library/program.hpp` describes the fields."""

import ast
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

Json = dict[str, Any]

UPDATING_METHODS = {"append", "assign", "assign_add", "backward", "eval", "extend", "step", "train", "watch"}


def dotted_name(node: ast.expr) -> str:
    """Such as "torch.nn.ReLU", or ".abs" for an attribute of any other expression."""
    if isinstance(node, ast.Attribute):
        return f"{dotted_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def updates_receiver(call: ast.Call) -> bool:
    method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
    return method in UPDATING_METHODS or (method.endswith("_") and not method.endswith("__"))


def nodes_in(node: ast.AST) -> Iterator[ast.AST]:
    """Inner ones first. Positions inside an f-string cannot be trusted, so it is left whole."""
    if not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from nodes_in(child)
    yield node


def calls_in(node: ast.AST) -> list[ast.Call]:
    """A call's place in this list, for the whole program, is its site."""
    return [each for each in nodes_in(node) if isinstance(each, ast.Call)]


def names_in(node: ast.AST, context: type = ast.expr_context) -> set[str]:
    return {
        each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, context)
    }


def bound_by(statement: ast.AST) -> set[str]:
    names = names_in(statement, ast.Store)
    for node in ast.walk(statement):
        if isinstance(node, (ast.FunctionDef, ast.ClassDef, ast.alias)):
            names.add((getattr(node, "asname", None) or node.name).partition(".")[0])
    return names


def updated_by(statement: ast.AST) -> set[str]:
    """The variables that it may change in place."""
    changed: list[ast.AST] = []
    for node in ast.walk(statement):
        if isinstance(node, (ast.Subscript, ast.Attribute)) and isinstance(node.ctx, ast.Store):
            changed.append(node.value)
        elif isinstance(node, ast.AugAssign):
            changed.append(node.target)
        elif isinstance(node, ast.Call):
            changed += [keyword.value for keyword in node.keywords if keyword.arg == "out"]
            if updates_receiver(node):
                changed += [node.func, *node.args[:1]]
    return {name for node in changed for name in names_in(node)}


def own_calls(statement: ast.stmt) -> list[ast.Call]:
    """Without those of the statements in it."""
    parts = [each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr | ast.withitem)]
    return [call for part in parts for call in calls_in(part)]


def outline(text: str, place_of: Callable[[ast.Module], dict[ast.stmt, Json]] | None = None) -> Json:
    """`place_of` gives the statements, of any depth, with more fields. Otherwise they are the top ones."""
    source = text.encode()
    line_starts = [0, *accumulate(len(line) + 1 for line in source.split(b"\n"))]
    tree = ast.parse(text)
    variables = bound_by(tree)
    statements = place_of(tree) if place_of else {statement: {} for statement in tree.body}
    if place_of:
        variables = names_in(tree, ast.Store) | {
            each.arg for each in ast.walk(tree) if isinstance(each, ast.arg)
        }

    def span(node: Any) -> list[int]:
        decorated = getattr(node, "decorator_list", None)
        begin = (
            line_starts[decorated[0].lineno - 1]
            if decorated
            else line_starts[node.lineno - 1] + node.col_offset
        )
        return [begin, line_starts[node.end_lineno - 1] + node.end_col_offset]

    def describe_call(call: ast.Call, statement: int) -> Json:
        name = dotted_name(call.func)
        on_value = isinstance(call.func, ast.Attribute) and (
            name.startswith(".") or name.split(".")[0] in variables
        )
        arguments = [{"keyword": "", "whole": span(each), "value": span(each)} for each in call.args]
        arguments += [
            {"keyword": each.arg or "", "whole": span(each), "value": span(each.value)}
            for each in call.keywords
        ]
        return {
            "statement": statement,
            "whole": span(call),
            "name": name[name.rindex(".") :] if on_value else name,
            "callee": span(call.func),
            "receiver": span(call.func.value) if on_value else [0, 0],  # type: ignore[attr-defined]
            "inside": [source.index(b"(", span(call.func)[1]) + 1, span(call)[1] - 1],
            "arguments": sorted(arguments, key=lambda each: each["whole"]),
            "reads": sorted(names_in(call) & variables),
        }

    def describe_statement(statement: ast.stmt) -> Json:
        simple = isinstance(statement, ast.Assign) and [type(each) for each in statement.targets] == [
            ast.Name
        ]
        updated = updated_by(statement) & variables
        return {
            "whole": span(statement),
            "value": span(statement.value) if simple else [0, 0],  # type: ignore[attr-defined]
            "body": [span(body[0])[0], span(body[-1])[1]]
            if (body := getattr(statement, "body", None))
            else [0, 0],
            "assigns": min(names_in(statement.targets[0])) if simple else "",  # type: ignore[attr-defined]
            "reads": sorted((names_in(statement, ast.Load) & variables) | updated),
            "writes": sorted(bound_by(statement) | updated),
        }

    nodes = list(nodes_in(tree))
    return {
        "text": text,
        "statements": [describe_statement(statement) | more for statement, more in statements.items()],
        "calls": [
            describe_call(call, index)
            for index, each in enumerate(statements)
            for call in (own_calls if place_of else calls_in)(each)
        ],
        "lists": [
            [span(item) for item in node.elts] for node in nodes if isinstance(node, (ast.List, ast.Tuple))
        ],
        "numbers": [
            span(node)
            for node in nodes
            if isinstance(node, ast.Constant) and type(node.value) in (int, float)
        ],
        "uses": [
            span(node)
            for node in nodes
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in variables
        ],
        "operations": [
            [span(node), *(span(each) for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))]
            for node in nodes
            if isinstance(node, ast.BinOp | ast.BoolOp | ast.Compare | ast.IfExp | ast.Subscript)
        ],
        "defines_functions": any(isinstance(node, (ast.FunctionDef, ast.ClassDef)) for node in nodes),
    }
