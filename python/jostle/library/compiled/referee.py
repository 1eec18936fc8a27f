"""Runs a program in eager mode with a float64 shadow of every tensor, and notes which elements are open.

The tensors keep their own types and layouts, so the program, autograd and autocast behave as they always do.
Member 0 is exact. Each other member rounds every inexact operator at random, as much as its type allows.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils.weak import WeakIdKeyDictionary

from ..nested import each, leaves
from .observing import Call, Observer, copy_of, is_dense
from .openness import (
    MOVES,
    OVERWRITES,
    inherited_mask,
    name_of,
    overlaps,
    own_masks,
    places_of,
    works_only_empty,
)
from .source import Source

# They add no rounding, apart from that of their result's type.
EXACT = MOVES | OVERWRITES | {
    *("abs", "amax", "amin", "aminmax", "ceil", "clamp", "clamp_max", "clamp_min", "floor", "full", "max"),
    *("maximum", "min", "minimum", "neg", "ones", "relu", "scalar_tensor", "sign", "sort", "topk", "trunc"),
    *("zeros", "threshold_backward", "max_pool2d_with_indices", "cummax", "cummin"),
}  # fmt: skip
# The same holds for these while their operands are small multiples of a power of two.
ARITHMETIC = {
    *("add", "addmm", "arange", "bmm", "cumsum", "dot", "fmod", "index_add", "mm", "mul", "mv", "remainder"),
    *("round", "rsub", "scatter_add", "sub", "sum"),
}
# How much further a member moves all values when it looks for the kinks that make a gradient a choice.
SHAKE = 8
# This member rounds what is nearly a round number to it, which noise never does and a compiler may.
SNAPPING_MEMBER = 3


def is_inexact(dtype: Any) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def widened(dtype: Any) -> Any:
    return torch.complex128 if dtype.is_complex else torch.float64 if dtype.is_floating_point else dtype


def is_coarse(value: Any) -> bool:
    x = torch.as_tensor(value, dtype=None if torch.is_tensor(value) else torch.float64)
    return not x.is_complex() and bool(
        (((x.double() * 64).frac() == 0) & (x.double().abs() < 512) | ~x.isfinite()).all()
    )


def random_state() -> Any:
    return torch.cat(
        [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]
    )


@dataclass
class Refereed:
    wide: Any
    # None if no element is open.
    is_open: Any


class Shadows:
    """By storage, so that views and writes need no rules: its values in float64, and its open bytes."""

    def __init__(self) -> None:
        self.values: Any = WeakIdKeyDictionary()
        self.masks: Any = WeakIdKeyDictionary()

    def tracks(self, x: Any) -> bool:
        return is_dense(x) and (x.untyped_storage() in self.values or x.untyped_storage() in self.masks)

    def view_of(self, x: Any, makes: bool = False) -> Any:
        storage, part = x.untyped_storage(), x.dtype.to_real()
        dtype, values = self.values.get(storage, (None, None))
        if dtype != part or len(values) != storage.nbytes() // part.itemsize:
            if not makes:
                return None
            values = torch.empty(0, dtype=part, device=x.device).set_(storage).to(torch.float64, copy=True)
            self.values[storage] = part, values
        if x.is_complex():
            values = values[: len(values) // 2 * 2].view(torch.complex128)
        view = values.as_strided(x.shape, x.stride(), x.storage_offset())
        view = view.conj() if x.is_conj() else view
        return torch._neg_view(view) if x.is_neg() else view

    def read(self, x: Any) -> Any:
        view = self.view_of(x) if is_dense(x) and is_inexact(x.dtype) else None
        return x.to(widened(x.dtype)) if view is None else view

    def write(self, x: Any, wide: Any) -> None:
        x.copy_(wide)
        if is_inexact(x.dtype):
            self.view_of(x, makes=True).copy_(wide)
        else:
            self.values.pop(x.untyped_storage(), None)

    def bytes_of(self, x: Any) -> Any:
        storage, size = x.untyped_storage(), x.element_size()
        mask = self.masks.get(storage)
        if mask is None or len(mask) != storage.nbytes():
            mask = self.masks[storage] = torch.full((storage.nbytes(),), mask is not None, device=x.device)
        return mask.as_strided(
            (*x.shape, size), (*(size * step for step in x.stride()), 1), size * x.storage_offset()
        )

    def mask_of(self, x: Any) -> Any:
        if not is_dense(x) or not x.numel() or x.untyped_storage() not in self.masks:
            return None
        mask = self.bytes_of(x).any(-1)
        return mask if mask.any() else None

    def mark(self, x: Any, mask: Any) -> None:
        if not x.numel() or (mask is False and x.untyped_storage() not in self.masks):
            return
        try:
            self.bytes_of(x).copy_(torch.as_tensor(mask)[..., None])
        except RuntimeError:  # The mask is that of another result, or the elements overlap.
            self.bytes_of(x).fill_(bool(torch.as_tensor(mask).any()))

    def reinterpret(self, x: Any) -> None:
        """The bits of a rounded value, or of NaN, may be others in a compiled program."""
        if is_dense(x) and is_inexact(x.dtype) and (view := self.view_of(x)) is not None:
            mask = self.mask_of(x)
            self.mark(x, (view != x) | (view == 0) | (False if mask is None else mask))


def plain_cond(pred: Any, true_fn: Any, false_fn: Any, operands: Any = ()) -> Any:
    """The real one hides its branches from a dispatch mode, and has no backward pass under one."""
    return (true_fn if pred else false_fn)(*operands)


class Referee(Observer, TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, member: int, wanted: set[tuple[str, str]], shakes: bool = False) -> None:
        super().__init__()
        self.member, self.wanted, self.shakes, self.seed = member, wanted, shakes, 1000 * member
        self.noise = torch.Generator("cpu").manual_seed(member)
        self.shadows = Shadows()
        self.is_in_call = False
        self.operators = 0
        # Whether an open element has decided a size or a Python value, after which nothing can be judged.
        self.is_lost = False
        # Whether the program has done what PyTorch does not define.
        self.is_undefined = False

    @contextlib.contextmanager
    def calling(self) -> Iterator[None]:
        def to_numpy(x: Any, **options: Any) -> Any:
            return self.unsettled(numpy(x, **options))

        numpy, self.is_in_call = torch.Tensor.numpy, True
        try:
            with mock.patch.object(torch.Tensor, "numpy", to_numpy):
                yield
        finally:
            self.is_in_call = False

    def observe(self, source: Source, wrap: Callable[[Any], Any], most_calls: int) -> list[Call]:
        with mock.patch("torch.cond", plain_cond):
            return super().observe(source, wrap, most_calls)

    def make_call(self, module: Any, function: Any, args: tuple[Any, ...]) -> Call:
        for array in leaves(args, np.ndarray):
            self.unsettled(array)
        return super().make_call(module, function, args)

    def unsettled_copy(self, x: Any) -> Any:
        """The body of a higher-order operator has no shadows. With moved operands, it rounds anew."""
        if not self.member or not is_dense(x) or not is_inexact(x.dtype):
            return x
        return self.nudged(x, 2 * torch.finfo(x.dtype).eps).to(x.dtype)

    def unsettled(self, x: Any) -> Any:
        """The same for NumPy's code, and in place, since the array may share a tensor's memory."""
        if self.member and x.dtype.kind == "f" and x.flags.writeable:
            way = (
                np.random.default_rng(self.member).uniform(-1, 1, x.shape)
                if self.member > 2
                else 2 * self.member - 3
            )
            x[...] = x * (1 + 2 * np.finfo(x.dtype).eps * way)
        return x

    def keep(self, key: tuple[str, str], value: Any) -> Any:
        if key not in self.wanted:
            return None
        if not isinstance(value, torch.Tensor):
            return Refereed(value, True if self.is_lost else None)
        with _disable_current_modes(), torch.no_grad():
            mask = self.shadows.mask_of(value)
            return Refereed(
                copy_of(self.shadows.read(value.detach())),
                True if self.is_lost else None if mask is None else mask.cpu(),
            )

    def uniform(self, x: Any) -> Any:
        """From -1 to 1. The first two noisy members take the two ends, so that no step is missed by luck."""
        if self.member < 3 and not self.shakes:
            return 2 * self.member - 3
        return (2 * torch.rand(x.shape, generator=self.noise, dtype=torch.float64, device="cpu") - 1).to(
            x.device
        )

    def nudged(self, x: Any, step: float) -> Any:
        wide = self.shadows.read(x)
        if (
            not step
            or self.member == SNAPPING_MEMBER
            or self.shakes
            or not is_dense(x)
            or not is_inexact(x.dtype)
        ):
            return wide
        way = self.uniform(x)
        # The sign of a computed zero is not promised.
        flipped = (
            torch.where((wide == 0) & torch.as_tensor(way > 0), -wide, wide)
            if self.shadows.tracks(x)
            else wide
        )
        return flipped * (1 + step * way)

    def shake(self, x: Any) -> None:
        """Moves an input off any kink, once, so that the backward pass sees what the forward one saw."""
        if is_dense(x) and is_inexact(x.dtype) and x.numel() and not self.shadows.tracks(x):
            self.shadows.view_of(x, makes=True)
            values, step = self.shadows.values[x.untyped_storage()][1], SHAKE * torch.finfo(x.dtype).eps
            values += (step * self.uniform(values) * torch.where(values == 0, step, values)).nan_to_num(
                0, 0, 0
            )

    def step_of(self, op: Any, given: dict[str, Any], results: list[Any]) -> float:
        """By how much the operands move. Summing many terms, in an order that is open, moves them further."""
        name, operands = name_of(op), leaves(given, torch.Tensor)
        types = [y.dtype for y in results if is_inexact(y.dtype)]
        if self.shakes:
            return 0 if name in MOVES else SHAKE * max((torch.finfo(dtype).eps for dtype in types), default=0)
        if name in EXACT or (
            name in ARITHMETIC and all(map(is_coarse, leaves(given, (torch.Tensor, float))))
        ):
            return 0
        if not self.member or not types:
            return 0
        step = max(torch.finfo(dtype).eps for dtype in types)
        if torch.Tag.pointwise in op.tags or self.member < 3:
            return float(step)
        terms = max(
            [1, *(max([x.numel() // max(results[0].numel(), 1), *x.shape]) for x in operands if is_dense(x))]
        )
        return float(step + min(step, 2**-23) * math.sqrt(terms))

    def rounded(self, op: Any, y: Any, wide: Any, step: float) -> Any:
        wide = wide.to(widened(y.dtype))
        if not self.member or not is_inexact(y.dtype):
            return wide
        if self.member == SNAPPING_MEMBER and step and not y.is_complex():
            nearest = (wide * 64).round() / 64
            return torch.where(
                (wide - nearest).abs() < max(step, min(64 * step, 1e-5)) * wide.abs().clamp(min=1),
                nearest,
                wide,
            )
        if self.shakes:
            return wide * (1 + step * self.uniform(y))
        way = torch.finfo(y.dtype).eps * self.uniform(y)
        moved = wide * (1 + way)
        if not step:
            return torch.where(wide.to(y.dtype).to(wide.dtype) == wide, wide, moved)
        # A fast function may lose to cancellation what is small beside 1.
        is_function = torch.Tag.pointwise in op.tags and name_of(op) not in ARITHMETIC | {"div"}
        return (
            torch.where(wide == 0, wide, moved + way * min(1, 2**-23 / torch.finfo(y.dtype).eps))
            if is_function
            else moved
        )

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operands = leaves((args, kwargs), torch.Tensor)
        if not isinstance(op, torch._ops.OpOverload):
            result = op(*each(self.unsettled_copy, args, torch.Tensor), **kwargs)
            for y in filter(is_dense, leaves(result, torch.Tensor)):
                self.shadows.mark(y, any(self.shadows.mask_of(x) is not None for x in operands))
            return result
        if op is torch.ops.aten.view.dtype:
            self.shadows.reinterpret(args[0])
        if name_of(op) in ("resize", "resize_as"):
            return self.resize(op, args, kwargs)
        self.is_undefined |= self.is_in_call and works_only_empty(op, args, kwargs)
        is_followed = self.is_in_call or any(map(self.shadows.tracks, operands))
        if (
            not is_followed
            or op.is_view
            or torch.Tag.inplace_view in op.tags
            or name_of(op) == "_unsafe_view"
        ):
            return op(*args, **kwargs)
        self.operators += 1
        for x in operands if self.shakes else ():
            self.shake(x)
        return self.follow(
            op,
            dict(zip((each.name for each in op._schema.arguments), args, strict=False)) | kwargs,
            len(args),
        )

    def resize(self, op: Any, args: Any, kwargs: Any) -> Any:
        """The memory that it adds is fresh."""
        size = args[0].untyped_storage().nbytes() if is_dense(args[0]) else 0
        result = op(*args, **kwargs)
        if is_dense(result) and result.untyped_storage().nbytes() > size:
            self.shadows.mark(result, places_of(result).to(result.device) >= size)
        return result

    def follow(self, op: Any, given: dict[str, Any], positional: int) -> Any:
        def run(values: dict[str, Any]) -> tuple[Any, list[Any]]:
            items = list(values.items())
            result = op(*(value for _, value in items[:positional]), **dict(items[positional:]))
            return result, list(
                {id(y): y for y in leaves([result, *map(values.get, targets)], torch.Tensor)}.values()
            )

        targets = [
            each.name
            for each in op._schema.arguments
            if each.alias_info and each.alias_info.is_write and each.name in given
        ]
        inherited = inherited_mask(op, given, self.shadows.mask_of)
        own = own_masks(op, given) if self.is_in_call else [False]
        others = leaves({key: value for key, value in given.items() if key not in targets}, torch.Tensor)
        if any(
            overlaps(x, others, torch.Tag.pointwise in op.tags or name_of(op) == "copy")
            for key in targets
            for x in leaves(given[key], torch.Tensor)
        ):
            own, self.is_undefined = [True], True
        before = {
            key: each(lambda x: self.shadows.read(x).clone(), given[key], torch.Tensor) for key in targets
        }
        drawn = random_state() if torch.Tag.nondeterministic_seeded in op.tags else None
        result, results = run(given)
        if drawn is not None and (given.get("generator") or not torch.equal(drawn, random_state())):
            own, wides = [self.is_in_call], None
        else:
            step = self.step_of(op, given | before, results)
            wides = self.run_wide(run, given, before, step)
        decides = torch.Tag.data_dependent_output in op.tags or (
            torch.Tag.dynamic_output_shape in op.tags and name_of(op) != "index"
        )
        if (decides and inherited is not False) or (
            inherited is not False and not all(map(is_dense, results))
        ):
            self.is_lost = True
        if wides and not results:
            return wides[0] if torch.Tag.data_dependent_output in op.tags else result
        if wides and [y.shape for y in results] != [y.shape for y in wides[1]]:
            self.is_lost, wides = self.is_lost or decides, None
        for index, y in enumerate(results):
            if not is_dense(y):
                continue
            with contextlib.suppress(RuntimeError):  # Its elements overlap.
                self.shadows.write(
                    y, self.rounded(op, y, wides[1][index] if wides else y, step if wides else 1)
                )
            mask = own[min(index, len(own) - 1)]
            self.shadows.mark(y, mask | inherited)
        return result

    def run_wide(self, run: Any, given: dict[str, Any], before: dict[str, Any], step: float) -> Any:
        """None if there is no kernel for float64."""
        for each_step in (step, 0) if step else (0,):
            wide = each(lambda x: self.nudged(x, each_step), given | before, torch.Tensor)  # noqa: B023
            with contextlib.suppress(Exception):  # A nudged operand may be out of its range.
                return run(each(widened, wide, torch.dtype))
        return None
