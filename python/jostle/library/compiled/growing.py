"""Runs the steps of a growing program in eager mode, and describes its values. src/library/grow chooses them.

Each call of the program has a namespace. A request names all the steps, so a fork that has died loses
nothing, and only those that are new are run.
"""

import ast
import sys
import types
from typing import Any

import torch

from ..judging import filled_memory
from ..profiles.profile import Json, dtype_name
from .features import CHANGE, Names, traits_of, words_in
from .observing import is_dense
from .source import MODULE, seed

MOST_ELEMENTS = 60_000


def describe(values: list[Any]) -> Json:
    """One variable, from its value in each call. Raises if it is of no use."""
    first = values[0]
    if not isinstance(first, torch.Tensor):
        if len(repr(first) if isinstance(first, int | str) else "") > 200:
            raise OverflowError
        is_parts = isinstance(first, tuple | list) and all(map(torch.is_tensor, first))
        return {"type": type(first).__name__, "parts": min(map(len, values)) if is_parts else 0}
    if not all(is_dense(x) and x.dim() == first.dim() <= 6 and x.numel() <= MOST_ELEMENTS for x in values):
        raise OverflowError
    return {
        "type": "Tensor",
        "dtype": dtype_name(first),
        "sizes": list(zip(*(x.shape for x in values), strict=True)),
        "storage": first.untyped_storage().data_ptr(),
        "has_gradient": first.requires_grad,
    }


class Growth:
    def __init__(self) -> None:
        self.steps: list[Json] = []
        self.calls: list[dict[str, Any]] = []
        self.codes: dict[str, Any] = {}
        self.header: list[str] = []

    def run(self, text: str, scope: dict[str, Any]) -> None:
        if text not in self.codes:
            self.codes[text] = compile(text, "<step>", "exec")
        exec(self.codes[text], scope)

    def take(self, step: Json) -> None:
        """A failure leaves the namespaces fit for another step, unless it clears `steps`.

        A change also follows the last call, so it must work twice. What a step draws must not depend on the
        steps that failed before it, which a fresh fork has not run.
        """
        seed(len(self.steps))
        steps = self.steps
        # More than one plain call may have written to something before it raises.
        if "\n" in step["code"].strip() or step["definitions"].strip():
            self.steps = []
        for index, scope in enumerate(self.calls):
            for part in ("definitions", "inputs", "change", "change", "code"):
                if step[part] and (index or part != "change"):
                    self.run(step[part], scope)
            self.steps = []
        self.steps = [*steps, step]

    def answer(self, request: Json) -> Json:
        """The `variables` after the last step, and its `features`. It gives none if that step fails."""
        *earlier, last = request["steps"]
        if earlier != self.steps or request["calls"] != self.header or not earlier:
            self.steps, self.codes, self.header = [], {}, request["calls"]
            sys.modules[MODULE] = types.ModuleType(MODULE)
            self.calls = [{"__name__": MODULE} for _ in self.header]
            for text, scope in zip(self.header, self.calls, strict=True):
                self.run(text, scope)
        try:
            with filled_memory(1):
                for step in [*earlier[len(self.steps) :], last]:
                    self.take(step)
            variables = [
                {"name": name} | describe([scope[name] for scope in self.calls]) for name in request["names"]
            ]
            self.check([self.calls[0][name] for name in request["names"]], request["allows_nan"])
        except Exception:
            return {}
        finally:
            if request["is_probe"] and self.steps[-1:] == [last]:
                self.steps.pop()
        text = "\n".join(last.values())
        words = words_in(
            ast.parse("\n".join(last[part] for part in ("definitions", "code", "change"))), Names()
        )
        words |= {CHANGE} if last["change"] else set()
        return {"variables": variables, "features": sorted(words | traits_of(text))}

    def check(self, values: list[Any], allows_nan: bool) -> None:
        """NaN would hide all that comes after it, and a write may break the backward pass."""
        tensors = [x for x in values if torch.is_tensor(x)]
        if (
            tensors
            and not allows_nan
            and (x := tensors[-1]).is_floating_point()
            and 2 * x.isnan().sum() > x.numel()
        ):
            raise FloatingPointError
        if outputs := [x for x in tensors if x.grad_fn]:
            leaves = [x for x in tensors if x.is_leaf and x.requires_grad] or outputs
            torch.autograd.grad(
                outputs, leaves, list(map(torch.ones_like, outputs)), retain_graph=True, allow_unused=True
            )
