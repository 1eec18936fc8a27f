"""Expressions that can stand for the values of a program file's variables, to cut chains with."""

import ast
import contextlib
import re
from typing import Any

import torch

from .observing import is_dense
from .source import Source, arguments_of
from .tidying import places_in

MOST_LITERAL_ELEMENTS = 12
HOOK = "__jostle_note__"


def sampled(x: Any, seed: int) -> str:
    if x.dtype == torch.bool:
        return f"(sample({seed}, {tuple(x.shape)}) > 0)"
    typed = "" if x.dtype == torch.float32 else f", {x.dtype}"
    return f"sample({seed}, {tuple(x.shape)}{typed})" + ".requires_grad_()" * bool(x.requires_grad)


def expressions_for(x: Any, seed: int, has_sample: bool) -> list[str]:
    """The shortest first. Only the last keeps the values."""
    found = [sampled(x, seed)] if has_sample else []
    typed = "" if x.dtype in (torch.float32, torch.int64, torch.bool) else f", dtype={x.dtype}"
    typed += ", requires_grad=True" * x.requires_grad
    values = x.detach().cpu()
    if x.numel() > 4 and x.dtype != torch.bool and not x.is_complex():
        counted = (
            f"torch.arange({x.numel()}.0)"
            if x.dtype == torch.float32
            else f"torch.arange({x.numel()}).to({x.dtype})"
        )
        found.append(
            counted + f".view{tuple(x.shape)}" * (x.dim() > 1) + ".requires_grad_()" * x.requires_grad
        )
    if x.numel() > 1 and (values == values.flatten()[0]).all():
        found.append(f"torch.full({tuple(x.shape)}, {values.flatten()[0].item()}{typed})")
    elif 0 < x.numel() <= MOST_LITERAL_ELEMENTS:
        items = re.sub(r"(\.\d{4})\d+", r"\1", repr(values.tolist()))
        found.append(f"torch.tensor({items}{typed})")
    return [re.sub(r"\b(nan|inf)\b", r"torch.\1", each) for each in found]


def stand_ins(source: Source) -> dict[int, list[str]]:
    """By statement, for the tensor that it assigns in the last call."""
    tree: Any = ast.parse(source.text)
    found: dict[int, list[str]] = {}

    def note(index: int, value: Any) -> Any:
        if is_dense(value):
            found[index] = expressions_for(value, index, "def sample(" in source.text)
        return value

    for index, statement in enumerate(places_in(tree)):
        if isinstance(statement, ast.Assign):
            statement.value = ast.Call(ast.Name(HOOK, ast.Load()), [ast.Constant(index), statement.value], [])
    with contextlib.suppress(Exception):
        module = Source(f"{HOOK} = lambda index, value: value\n{ast.unparse(tree)}", source.file).load()
        setattr(module, HOOK, note)
        for args in arguments_of(module):
            module.program(*args)
    return found
