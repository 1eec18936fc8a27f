"""Runs a program file afresh, and notes all that each call leaves behind.

Each thing that is noted has a path: an expression in `result`, `args` and the file's own names, by which a
reproducer finds it again.
"""

import collections
import contextlib
import enum
import itertools
import random
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import numpy as np
import torch

from ..profiles.profile import unchanged
from .source import MODULE, Source, UnusableError, arguments_of, seed

MOST_DEPTH = 40
MODULE_PLUMBING = set(vars(torch.nn.Module())) - {"training"}
PLAIN = (type(None), bool, int, float, complex, str, bytes, range, torch.dtype, torch.device, torch.Size)


def drain(iterator: Any) -> tuple[list[Any], Any]:
    """Its items, and what it returns."""
    items: list[Any] = []
    try:
        while len(items) < 1000:
            items.append(next(iterator))
    except StopIteration as stop:
        return items, stop.value
    return items, None


def backward(*outputs: Any) -> None:
    ys = [y for y in outputs if y.requires_grad]
    torch.autograd.backward(ys, [(torch.arange(y.numel()) % 5 + 1).view(y.shape).to(y) for y in ys])


@contextlib.contextmanager
def eager_mode() -> Iterator[None]:
    """Switches off torch.compile, except inside operators such as torch.cond, which cannot do without."""

    def compile(*args: Any, stock: Any = torch.compile, **kwargs: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        is_needed = caller.startswith(("torch._higher_order_ops", "torch.nn.attention"))
        compiled = stock(*args, **kwargs)
        return torch.compiler.set_stance("default")(compiled) if is_needed else compiled

    with torch.compiler.set_stance("force_eager"), mock.patch("torch.compile", compile):
        yield


@contextlib.contextmanager
def own_randomness(number: int) -> Iterator[None]:
    """What a call draws must not change the inputs of the next, since a compiler draws in its own way."""
    states = random.getstate(), np.random.get_state()
    with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
        seed(number)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])


def await_gpu() -> None:
    """A kernel's failure is raised only by a later call."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def is_gpu_broken() -> bool:
    """After a kernel has failed, so does every call on that GPU until the process ends."""
    try:
        await_gpu()
    except RuntimeError:
        return True
    return False


def is_plain(value: Any) -> bool:
    return type(value) in PLAIN or (type(value) is tuple and all(map(is_plain, value)))


class Walk:
    """The tensors and plain values in some objects, by path."""

    def __init__(self, drains: bool = False) -> None:
        self.drains = drains
        self.found: dict[str, Any] = {}
        # Holding the objects keeps their ids from being used again.
        self.visited: dict[int, Any] = {}

    def visit(self, path: str, value: Any, depth: int = 0) -> "Walk":
        if isinstance(value, enum.Enum):
            self.found[f"repr({path})"] = repr(value)
        elif isinstance(value, torch.Tensor) or type(value) in PLAIN:
            self.found[path] = value
        elif isinstance(value, torch.autograd.graph.Node):
            # A compiled function is one node of the backward graph, by design.
            self.found[f"{path} is None"] = False
        elif isinstance(value, np.ndarray | np.generic):
            with contextlib.suppress(TypeError):
                self.found[f"torch.tensor({path}.copy())"] = torch.tensor(np.array(value))
        elif id(value) not in self.visited and depth < MOST_DEPTH:
            self.visited[id(value)] = value
            for part in self.parts_of(path, value):
                self.visit(*part, depth + 1)
            # A compiler need not keep the identity of a tuple.
            if isinstance(value, tuple | frozenset):
                del self.visited[id(value)]
        return self

    def parts_of(self, path: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, Iterator):
            if self.drains:
                yield f"drain({path})", drain(value)
            return
        if isinstance(value, types.FunctionType):
            for index, cell in enumerate(value.__closure__ or () if value.__module__ == MODULE else ()):
                with contextlib.suppress(ValueError):  # It is empty.
                    yield f"{path}.__closure__[{index}].cell_contents", cell.cell_contents
            return
        if isinstance(value, types.ModuleType) or (isinstance(value, type) and value.__module__ != MODULE):
            return
        yield f"type({path}).__name__", type(value).__name__
        if isinstance(value, Mapping):
            plain = {key: item for key, item in value.items() if is_plain(key)}
            yield f"len({path})", len(value)
            if len(plain) == len(value):
                yield f"repr(list({path}))", repr(list(value))
            yield from ((f"{path}[{key!r}]", item) for key, item in plain.items())
        elif isinstance(value, list | tuple | collections.deque | bytearray):
            yield f"len({path})", len(value)
            yield from ((f"{path}[{index}]", item) for index, item in enumerate(value))
        elif isinstance(value, set | frozenset) and all(map(is_plain, value)):
            yield f"repr(sorted(map(repr, {path})))", repr(sorted(map(repr, value)))
        elif isinstance(value, BaseException):
            yield f"{path}.args", value.args
        yield from (
            (f"{path}.{name}" if name.isidentifier() else f"getattr({path}, {name!r})", item)
            for name, item in attributes_of(value)
        )


def attributes_of(value: Any) -> Iterator[tuple[str, Any]]:
    """Of another library's object only the public ones, since that may keep caches."""
    is_own = (value if isinstance(value, type) else type(value)).__module__ == MODULE
    own = dict(getattr(value, "__dict__", {}))
    if isinstance(value, torch.nn.Module):
        own = {name: item for name, item in own.items() if name not in MODULE_PLUMBING}
        yield from itertools.chain(value._parameters.items(), value._buffers.items(), value._modules.items())
    elif not isinstance(value, type):
        own |= {
            name: getattr(value, name)
            for name in getattr(type(value), "__slots__", ())
            if is_own and hasattr(value, name)
        }
    for name, item in own.items():
        if isinstance(name, str) and not name.startswith("__" if is_own else "_"):
            yield name, item


def state_of(module: types.ModuleType, args: tuple[Any, ...]) -> dict[str, Any]:
    walk = Walk()
    for index, value in enumerate(args):
        walk.visit(f"args[{index}]", value)
    for name, value in list(vars(module).items()):
        if not name.startswith("__"):
            walk.visit(name, value)
    return walk.found


def is_dense(value: Any) -> bool:
    """Whether it is a tensor whose elements lie plainly in its storage."""
    return (
        type(value) in (torch.Tensor, torch.nn.Parameter)
        and value.layout == torch.strided
        and not (value.is_nested or value.is_quantized or value.is_meta or value._is_zerotensor())
    )


def addresses_of(found: dict[str, Any]) -> dict[str, int]:
    return {path: x.untyped_storage().data_ptr() for path, x in found.items() if is_dense(x) and x.numel()}


def copy_of(tensor: Any) -> Any:
    with torch.no_grad():
        if tensor.is_nested:
            return tensor.detach().to_padded_tensor(0).cpu()
        if tensor.is_meta:
            return torch.zeros(tensor.shape, dtype=tensor.dtype, device="cpu")
        plain = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
        return plain.to("cpu", copy=True).resolve_conj().resolve_neg()


@dataclass
class Call:
    """By aspect (result, input, state, gradient or alias) and path, what one call left."""

    seen: dict[tuple[str, str], Any] = field(default_factory=dict)
    # The paths of the results that the backward pass starts from.
    outputs: list[str] = field(default_factory=list)
    error: BaseException | None = None
    # Whether the error came in the backward pass.
    in_backward: bool = False
    # Tells whether two sides began alike.
    start: str = ""


class Observer:
    """A subclass may take part in each call."""

    seed = 0
    # Whether only the tensors among the results count, as for an exported model.
    only_tensors = False

    def calling(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def keep(self, key: tuple[str, str], value: Any) -> Any:
        return copy_of(value) if isinstance(value, torch.Tensor) else value

    def observe(self, source: Source, wrap: Callable[[Any], Any], most_calls: int) -> list[Call]:
        """Up to the first call that raises."""
        module = source.load()
        function = wrap(module.program)
        calls: list[Call] = []
        with eager_mode() if wrap is unchanged else contextlib.nullcontext():
            for args in itertools.islice(arguments_of(module), most_calls):
                with own_randomness(self.seed + len(calls)):
                    calls.append(self.make_call(module, function, args))
                if calls[-1].error:
                    break
        return calls

    def make_call(self, module: types.ModuleType, function: Any, args: tuple[Any, ...]) -> Call:
        before = state_of(module, args)
        given = [
            x
            for path, x in before.items()
            if is_dense(x) and (path.startswith("args[") or isinstance(x, torch.nn.Parameter))
        ]
        call = Call(start=str([x.detach().flatten()[:: x.numel() // 16 + 1].tolist() for x in given]))

        def note(aspect: str, path: str, value: Any) -> None:
            call.seen[aspect, path] = self.keep((aspect, path), value)

        try:
            with self.calling():
                result = function(*args)
                results = Walk(drains=True).visit("result", result).found
            await_gpu()
        except UnusableError:
            raise
        except Exception as error:
            call.error = error
            return call
        for path, value in results.items():
            if torch.is_tensor(value) or not self.only_tensors:
                note("result", path, value)
        if self.only_tensors:
            return call
        for path, value in state_of(module, args).items():
            note("input" if "args[" in path else "state", path, value)
        owners = collections.defaultdict(list)
        for path, address in addresses_of(before).items():
            owners[address].append(path)
        for path, address in addresses_of(results).items():
            for owner in owners[address][:1]:
                note(
                    "alias",
                    f"{path}.untyped_storage().data_ptr() == {owner}.untyped_storage().data_ptr()",
                    True,
                )
        call.outputs = [path for path, y in results.items() if is_dense(y) and y.requires_grad]
        try:
            with self.calling():
                if call.outputs:
                    backward(*map(results.get, call.outputs))
            await_gpu()
        except Exception as error:
            call.error, call.in_backward = error, True
            return call
        for path, x in before.items():
            if isinstance(x, torch.Tensor) and x.is_leaf and x.grad is not None:
                note("gradient", f"{path}.grad", x.grad)
        return call
