"""Spells a program file in one way, and removes what an edit has left without a use.

If `inputs` has one `yield`, the parameters of `program` become whichever of its variables `program` reads. So
a reducer makes an input of a value by moving its statement.
"""

import ast
import copy
import re
import sys
from collections import Counter, defaultdict
from typing import Any

from ..outline import bound_by, calls_in, names_in, outline, updated_by
from ..profiles.profile import Json
from .features import CHANGE, CONTAINERS, names_made_in, traits_of, words_in

# A statement that calls one of these is more than the value that it assigns.
EFFECTS = re.compile(
    r"\b(pop\w*|setdefault|send|next|throw|close|register_\w+|(append|extend)(left)?|insert|remove|clear"
    r"|discard|\w*update|rotate|reverse)$"
)


def function_named(tree: ast.Module, name: str) -> Any:
    """None unless a `def` is the last to give that name a value."""
    last = [
        each
        for each in tree.body
        if getattr(each, "name", "") == name or (isinstance(each, ast.Assign) and name in bound_by(each))
    ][-1:]
    return last[0] if last and isinstance(last[0], ast.FunctionDef) else None


def blocks_in(node: ast.AST) -> list[list[Any]]:
    blocks = [getattr(each, key, None) for each in ast.walk(node) for key in ("body", "orelse", "finalbody")]
    return [block for block in blocks if isinstance(block, list) and block]


def is_yield(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Yield)


def statement_of(text: str) -> Any:
    return ast.parse(text).body[0]


def replace_names(node: ast.AST, values: dict[str, ast.expr]) -> None:
    class Replacer(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> Any:
            return copy.deepcopy(values.get(name.id, name)) if isinstance(name.ctx, ast.Load) else name

    Replacer().visit(node)


def reads_of(node: ast.AST) -> Counter[str]:
    nodes = list(ast.walk(node))
    names = [each.id for each in nodes if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Store)]
    names += [
        each.target.id
        for each in nodes
        if isinstance(each, ast.AugAssign) and isinstance(each.target, ast.Name)
    ]
    return Counter(
        names + [name for each in nodes if isinstance(each, ast.Global | ast.Nonlocal) for name in each.names]
    )


def propagate_copies(function: Any) -> None:
    stores = Counter(
        each.id
        for each in ast.walk(function)
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    )
    for statement in list(function.body):
        match statement:
            case ast.Assign([ast.Name(name)], ast.Name(other)) if (
                stores[name] == 1
                and stores[other] <= 1
                and not any(isinstance(each, ast.Global) for each in function.body)
            ):
                function.body.remove(statement)
                replace_names(function, {name: statement.value})


def has_effect(call: ast.Call) -> bool:
    return bool(EFFECTS.search(ast.unparse(call.func)))


def remove_dead_values(function: Any) -> None:
    for statement in reversed(list(function.body)):
        is_pure = isinstance(statement, ast.FunctionDef | ast.ClassDef) or (
            isinstance(statement, ast.Assign)
            and not updated_by(statement)
            and not any(map(has_effect, calls_in(statement)))
        )
        names = {statement.name} if hasattr(statement, "name") else names_in(statement, ast.Store)
        if is_pure and not names & set(reads_of(function) - reads_of(statement)):
            function.body.remove(statement)


def unroll_single_loop(inputs: Any) -> None:
    for block in blocks_in(inputs):
        for index, loop in enumerate(list(block)):
            match loop:
                case ast.For(ast.Tuple(names), ast.List([ast.Tuple(values)])) if len(names) == len(values):
                    given = {ast.unparse(name): value for name, value in zip(names, values, strict=True)}
                case ast.For(ast.Name(name), ast.List([value])):
                    given = {name: value}
                case _:
                    continue
            for statement in filter(lambda each: not is_yield(each), loop.body):
                replace_names(statement, given)
            block[index : index + 1] = [
                statement_of(f"{name} = {ast.unparse(value)}") for name, value in given.items()
            ] + loop.body


def drop_loop_variables(inputs: Any) -> None:
    for loop in inputs.body:
        match loop:
            case ast.For(ast.Tuple(names), ast.List(rows)) if all(
                len(getattr(row, "elts", ())) == len(names) for row in rows
            ):
                used = [
                    index for index, name in enumerate(names) if names_in(name) & set(reads_of(loop))
                ] or [-1]
                tuples: list[Any] = [loop.target, *rows]
                kept = [
                    ast.Tuple([row.elts[at] for at in used]) if used[1:] else row.elts[used[0]]
                    for row in tuples
                ]
                loop.target, *rows[:] = kept


def match_parameters(program: Any, inputs: Any) -> None:
    yields = [(block, each) for block in blocks_in(inputs) for each in block if is_yield(each)]
    signature = program.args
    if (
        len(yields) != 1
        or signature.vararg
        or signature.defaults
        or signature.kwonlyargs
        or signature.posonlyargs
    ):
        return
    block, statement = yields[0]
    values = getattr(statement.value.value, "elts", None)
    if (
        values is None
        or len(values) != len(signature.args)
        or any(isinstance(each, ast.Starred) for each in values)
    ):
        return
    at = block.index(statement)
    block[at:at] = [
        statement_of(f"{name.arg} = {ast.unparse(value)}")
        for name, value in zip(signature.args, values, strict=True)
        if ast.unparse(value) != name.arg
    ]
    assigned = [each for each in program.body if not isinstance(each, ast.AugAssign)]
    own = bound_by(ast.Module(assigned, [])) - {each.arg for each in signature.args}
    declared = {name for each in ast.walk(inputs) if isinstance(each, ast.Global) for name in each.names}
    names = sorted((set(reads_of(program)) & bound_by(inputs)) - own - declared)
    signature.args = [ast.arg(name) for name in names]
    statement.value.value = ast.Tuple([ast.Name(name, ast.Load()) for name in names], ast.Load())
    live = set(names)
    later = block[block.index(statement) :]
    live |= set(reads_of(ast.Module(later, [])))
    for each in reversed(block[: block.index(statement)]):
        written = bound_by(each) | (updated_by(each) & bound_by(inputs))
        if written and not written & (live | declared):
            block.remove(each)
        else:
            live |= set(reads_of(each))


def merge_copies(program: Any, inputs: Any) -> None:
    """An input that is only another name for a variable takes its place."""
    for block in blocks_in(inputs):
        for statement in list(block):
            match statement:
                case ast.Assign([ast.Name(name)], ast.Name(other)) if other in bound_by(inputs) - set(
                    reads_of(program)
                ):
                    block.remove(statement)
                    for each in ast.walk(inputs):
                        if isinstance(each, ast.Name) and each.id == other:
                            each.id = name


def remove_unused_definitions(tree: ast.Module) -> None:
    for statement in reversed(list(tree.body)):
        is_import = isinstance(statement, ast.Import | ast.ImportFrom) and all(
            (getattr(statement, "module", None) or each.name).partition(".")[0]
            in {"torch", "numpy", *sys.stdlib_module_names} - {"__future__"}
            and each.name not in ("*", "torch")
            for each in statement.names
        )
        is_value = isinstance(statement, ast.Assign) and not updated_by(statement)
        if is_import or is_value or isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names = {statement.name} if hasattr(statement, "name") else bound_by(statement)
            if isinstance(statement, ast.Import) and names == {"torch"}:
                names = names if ast.unparse(tree).count(statement.names[0].name) > 1 else set()
            if not names & {"program", "inputs", *(reads_of(tree) - reads_of(statement))}:
                tree.body.remove(statement)


def spelled(tree: ast.Module) -> str:
    for block in blocks_in(tree):
        block[:] = [each for each in block if not isinstance(each, ast.Pass)] or block[:1]
    for node in ast.walk(tree):
        if getattr(node, "body", None) == [] and node is not tree:
            node.body = [ast.Pass()]  # type: ignore[attr-defined]
    text, was_block = "", False
    for statement in ast.fix_missing_locations(tree).body:
        is_block = isinstance(statement, ast.FunctionDef | ast.ClassDef)
        text += "\n\n" * (is_block or was_block) + ast.unparse(statement) + "\n"
        was_block = is_block
    return text.strip()


def tidy(text: str, prunes: bool) -> str:
    """Empty if it does not parse."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return ""
    tree.body = [
        each
        for each in tree.body
        if not (isinstance(each, ast.If) and "__name__ ==" in ast.unparse(each.test))
    ]
    program, inputs = function_named(tree, "program"), function_named(tree, "inputs")
    if prunes and program:
        propagate_copies(program)
        remove_dead_values(program)
        if inputs:
            unroll_single_loop(inputs)
            match_parameters(program, inputs)
            merge_copies(program, inputs)
            drop_loop_variables(inputs)
    if prunes:
        remove_unused_definitions(tree)
    return renumbered(spelled(tree)) if prunes and "def sample(" in text else spelled(tree)


def renumbered(text: str) -> str:
    """The generator's names, each kind from 0."""
    numbers: dict[str, dict[str, int]] = defaultdict(dict)

    def name_for(match: re.Match[str]) -> str:
        return f"{match[1]}{numbers[match[1]].setdefault(match[2], len(numbers[match[1]]))}"

    return re.sub(r"\b(name|Class|t|x|g)(\d+)\b", name_for, text)


def places_in(tree: ast.Module) -> dict[ast.stmt, Json]:
    """The statements of a file, as `Statement` in src/library/program.hpp has them."""
    program, inputs = function_named(tree, "program"), function_named(tree, "inputs")
    own_names = names_made_in(tree)
    places: dict[ast.stmt, Json] = {}
    # As the word `anchor` of rules/python.toml makes them.
    anchors = {f"{name}.add_(1)" for name in re.findall(r"(\w+) = torch\.zeros\(1\)", ast.unparse(tree))}

    def visit(statement: Any, role: str) -> None:
        inner = [
            each
            for key in ("body", "handlers", "orelse", "finalbody", "cases")
            for each in getattr(statement, key, [])
        ]
        if isinstance(statement, ast.stmt) and statement not in (program, inputs):
            own = (
                "result"
                if role == "step" and isinstance(statement, ast.Return)
                else "call"
                if role == "input" and is_yield(statement)
                else role
            )
            own = "anchor" if own == "step" and ast.unparse(statement) in anchors else own
            is_change = role == "input" and any(each["role"] == "call" for each in places.values())
            is_told = role != "input" or (is_change and own != "call" and not inner)
            words = words_in(statement, own_names) | ({CHANGE} if is_change else set())
            places[statement] = {
                "role": own,
                "features": sorted(words if is_told else set() if inner else words & CONTAINERS),
            }
        for each in inner:
            visit(
                each,
                "step"
                if statement is program
                else "input"
                if statement is inputs or role == "input"
                else "other",
            )

    for statement in tree.body:
        if (
            not isinstance(statement, ast.Import | ast.ImportFrom)
            and getattr(statement, "name", "") != "sample"
        ):
            visit(statement, "other")
    return places


def outline_file(text: str, prunes: bool) -> Json:
    text = tidy(text, prunes)
    found = outline(text, places_in)
    begin = text.encode().find(b"def sample(")
    end = text.encode().find(b"\n\n", begin) if begin >= 0 else -1
    for key in ("numbers", "uses"):
        found[key] = [span for span in found[key] if not begin <= span[0] < end]
    for key in ("lists", "operations"):
        found[key] = [spans for spans in found[key] if spans and not begin <= spans[0][0] < end]
    return found | {"traits": sorted(traits_of(text))}
