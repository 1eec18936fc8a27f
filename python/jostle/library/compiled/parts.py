"""Smaller program files that each run one part of a user's: a submodule, or a function up to a line."""

import ast
import contextlib
import copy
import re
from typing import Any

import torch

from ..nested import each
from ..outline import names_in
from ..profiles.profile import Json
from .observing import is_dense, is_plain
from .source import MODULE, Source, arguments_of
from .tidying import spelled
from .values import sampled

CAPTURED = """

whole, whole_inputs, part = program, inputs, {path}


def program(args, kwargs):
    return part(*args, **kwargs)


def inputs():
    import contextlib
    import torch.utils._pytree as pytree

    def fresh(x):
        return x.detach().clone().requires_grad_(x.requires_grad)

    calls = []
    for args in whole_inputs():
        with part.register_forward_pre_hook(
            lambda _, *call: calls.append(pytree.tree_map_only(torch.Tensor, fresh, call)), with_kwargs=True
        ), contextlib.suppress(Exception):
            whole(*(args if type(args) is tuple else (args,)))
        yield from calls[:1]
        calls.clear()
"""
DRAWN = """

program = {path}


def inputs():
    torch.manual_seed(0)
    yield ({arguments})
"""
FLAT = """from torch import device, inf, nan
{frame}
def program({listed}):
{body}
def inputs():
{made}    yield ({listed})
"""


class Spelled(str):
    def __repr__(self) -> str:
        return str(self)


def drawn(x: Any) -> Spelled:
    if not x.is_floating_point():
        return Spelled(
            f"torch.randint({int(x.max()) + 1 if x.numel() else 1}, {tuple(x.shape)}, dtype={x.dtype})"
        )
    typed = "" if x.dtype == torch.float32 else f", dtype={x.dtype}"
    return Spelled(f"torch.randn({tuple(x.shape)}{typed}{', requires_grad=True' * x.requires_grad})")


def texts_for(source: Source, path: str, part: Any, call: tuple[Any, Any]) -> list[str]:
    """The shortest first. Only the last is sure to give the part what it really gets."""
    texts, (args, kwargs) = [], call
    if not kwargs and all(is_dense(x) or is_plain(x) for x in args):
        arguments = "".join(f"{each(drawn, x, torch.Tensor)!r}, " for x in args)
        if getattr(torch.nn, type(part).__name__, None) is type(part) and not list(part.children()):
            built = f"torch.nn.{part!r}" + ".eval()" * (not part.training)
            texts.append("import torch\n" + DRAWN.format(path=built, arguments=arguments))
        texts.append(source.text + "\nimport torch" + DRAWN.format(path=path, arguments=arguments))
    return [*texts, source.text + "\nimport torch" + CAPTURED.format(path=path)]


def submodules_of(source: Source, module: Any, owner: str) -> list[Json]:
    """Those that are called directly under `owner`, or under the program if that is empty."""
    roots = {name: value for name, value in vars(module).items() if isinstance(value, torch.nn.Module)}
    paths: dict[Any, str] = {}
    for name, root in sorted(roots.items(), key=lambda item: item[0] != "program"):
        for inner, part in root.named_modules():
            paths.setdefault(part, f"{name}.get_submodule({inner!r})" if inner else name)
    stack: list[str] = []
    calls: dict[Any, tuple[Any, Any]] = {}

    def enter(part: Any, args: Any, kwargs: Any) -> None:
        if (
            part is not module.program
            and ([each for each in stack if each != "program"] or [""])[-1] == owner
        ):
            calls.setdefault(part, (args, kwargs))
        stack.append(paths[part])

    def leave(*_: Any) -> None:
        stack.pop()

    for part in paths:
        part.register_forward_pre_hook(enter, with_kwargs=True)
        part.register_forward_hook(leave)
    with contextlib.suppress(Exception):
        module.program(*next(arguments_of(module)))
    return [
        {
            "place": "submodule {} ({})".format(
                re.sub(r"^program\.|get_submodule\('|'\)", "", paths[part]), type(part).__name__
            ),
            "owner": paths[part],
            "texts": texts_for(source, paths[part], part, call),
        }
        for part, call in calls.items()
    ]


def lines_of(source: Source, module: Any, owner: str) -> list[Json]:
    """The file with the function that `owner` runs cut off after each statement."""
    subject = eval(owner or "program", vars(module))
    function = type(subject).forward if isinstance(subject, torch.nn.Module) else subject
    if getattr(function, "__module__", None) != MODULE or not hasattr(function, "__code__"):
        return []
    tree, first, found = ast.parse(source.text), function.__code__.co_firstlineno, []
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.FunctionDef)
            and min([node.lineno, *(each.lineno for each in node.decorator_list)]) == first
        ):
            body = node.body
            for index, statement in enumerate(body):
                names = sorted(
                    names_in(statement, ast.Store)
                    if isinstance(statement, ast.Assign)
                    else names_in(ast.Module(body[: index + 1], []), ast.Store) & names_in(statement)
                )
                node.body = body[: index + 1] + ast.parse(
                    f"return ({''.join(f'{name}, ' for name in names)})"
                ).body * (index + 1 < len(body))
                text = spelled(copy.deepcopy(tree)) + (
                    "\nimport torch" + CAPTURED.format(path=owner) if owner else ""
                )
                line = source.text.splitlines()[statement.lineno - 1].strip()
                found.append({"place": f"line {statement.lineno}: {line}", "owner": "", "texts": [text]})
    return found


def parts_of(source: Source, owner: str) -> dict[str, list[Json]]:
    """Each has its `place` in words, the `owner` under which to look for its own parts, and `texts`."""
    module = source.load()
    return {"lines": lines_of(source, module, owner), "submodules": submodules_of(source, module, owner)}


def input_line(name: str, x: Any, seed: int) -> str:
    made = sampled(x.detach(), seed)
    if x.numel() and x.dtype != torch.bool and not x.is_complex() and x.min() >= 0:
        made = f"{made}.abs()" if x.is_floating_point() else f"{made} % {int(x.max()) + 1}"
    lines = [f"{name} = {made}"]
    if not x.is_contiguous() and 0 not in x.stride():
        order = sorted(range(x.dim()), key=lambda axis: -x.stride(axis))
        back = [order.index(axis) for axis in range(x.dim())]
        lines.append(f"{name} = {name}.permute({order}).contiguous().permute({back})")
    return "\n    ".join(lines + [f"{name}.requires_grad_()"] * x.requires_grad)


def public_name(call: re.Match[str]) -> str:
    return f"F.{call[1]}" if getattr(torch.nn.functional, call[1], None) is eval(call[0]) else call[0]


def graphs_of(source: Source, frame: str) -> list[str]:
    """Each graph that Dynamo captures, as a flat program. `frame` has the imports and `sample`."""
    texts = []

    def keep(graph: Any, inputs: list[Any]) -> Any:
        function: Any = ast.parse(graph.code).body[-1]
        given = [each.arg for each in function.args.args[1:]]
        function.body = [each for each in function.body if not ast.unparse(each).endswith("= None")]
        names = {name: f"x{index}" for index, name in enumerate(given)}
        for node in ast.walk(function):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.setdefault(node.id, f"t{len(names)}")
        for node in ast.walk(function):
            if isinstance(node, ast.Name):
                node.id = names.get(node.id, node.id)
        listed = "".join(f"{names[name]}, " for name in given)
        body = "".join(f"    {ast.unparse(each)}\n" for each in function.body)
        body = re.sub(r"torch\.(?:nn\.functional|_C\._nn)\.(\w+)", public_name, body)
        made = "".join(
            f"    {input_line(names[name], x, seed)}\n"
            for seed, (name, x) in enumerate(zip(given, inputs, strict=True))
        )
        texts.append(FLAT.format(frame=frame, listed=listed, body=body, made=made))
        return graph.forward

    module = source.load()
    with contextlib.suppress(Exception):
        torch.compile(module.program, backend=keep, dynamic=False)(*next(arguments_of(module)))
    return texts
