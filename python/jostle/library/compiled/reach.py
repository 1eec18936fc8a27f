"""Notes which parts of the compiler a program uses, and switches parts off to find the one at fault.

These are private interfaces. One that the build at hand lacks is left out, and then measures nothing.
"""

import contextlib
import functools
import gc
import re
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import decomposition, graph, lowering, pattern_matcher
from torch._subclasses import functional_tensor

SIGNALS = ("operators", "lowerings", "decompositions", "patterns")


def packet_of(op: Any) -> str:
    """Such as "aten.add" for all of its overloads, or "" for what is no operator."""
    op = getattr(op, "overloadpacket", op)
    return str(op) if isinstance(op, torch._ops.OpOverloadPacket) else ""


def pattern_name(entry: Any) -> str:
    handler = getattr(entry, "handler", None)
    name = getattr(entry, "pattern_name", None) or getattr(handler, "__name__", "")
    return re.sub(r"(_half|_bs1|_mask_fp32|_bfloat16|_inference|_training)+$", "", str(name))


def before(owner: Any, name: str, note: Callable[..., None]) -> None:
    method = getattr(owner, name)

    @functools.wraps(method)
    def noted(*args: Any, **kwargs: Any) -> Any:
        note(*args)
        return method(*args, **kwargs)

    setattr(owner, name, noted)


class Reach:
    """Make one, before anything is compiled."""

    def __init__(self) -> None:
        self.reached: dict[str, set[str]] = {signal: set() for signal in SIGNALS}
        # As "subsystem: name", the parts that the program has met, and those that are off.
        self.parts: dict[str, None] = {}
        self.without: set[str] = set()
        for watch in (self.watch_operators, self.watch_lowerings, self.watch_patterns, self.watch_parts):
            with contextlib.suppress(AttributeError, ImportError):
                watch()

    def begin(self, without: list[str]) -> None:
        self.reached = {signal: set() for signal in SIGNALS}
        self.parts, self.without = {}, set(without)

    def watch_operators(self) -> None:
        mode = functional_tensor.FunctionalTensorMode
        before(mode, "__torch_dispatch__", lambda _, op, *rest: self.reached["operators"].add(packet_of(op)))

    def watch_lowerings(self) -> None:
        before(
            graph.GraphLowering,
            "call_function",
            lambda _, op, *rest: self.reached["lowerings"].add(packet_of(op)),
        )

    def watch_patterns(self) -> None:
        def apply(entry: Any, method: Any, *args: Any) -> None:
            self.reached["patterns"].add(name := pattern_name(entry))
            if not (name and self.is_off("pattern", name)):
                method(entry, *args)

        for kind in pattern_matcher.PatternEntry.__subclasses__():
            kind.apply = functools.partialmethod(apply, kind.apply)

    def is_off(self, subsystem: str, name: str) -> bool:
        part = f"{subsystem}: {name}"
        self.parts[part] = None
        return part in self.without

    def watch_parts(self) -> None:
        from torch._inductor.compiler_bisector import CompilerBisector

        def is_off(backend: str, subsystem: str, describe: Callable[[], str] | None = None) -> bool:
            if describe is None:
                return False
            name = describe()
            if subsystem == "decomposition":
                name = re.sub(r".*op='([\w.]+)'.*", r"\1", name)
                self.reached["decompositions"].add(name)
            return self.is_off(subsystem, re.sub(r"_[0-9]+$", "", name))

        CompilerBisector.disable_subsystem = is_off

    def totals(self) -> dict[str, list[str]]:
        """All that could be reached. Patterns are registered by the first compilation."""
        kernels = {
            name.partition(".")[0].replace("::", ".") for name in torch._C._dispatch_get_all_op_names()
        }
        gc.unfreeze()
        patterns = {
            pattern_name(each)
            for each in gc.get_objects()
            if issubclass(type(each), pattern_matcher.PatternEntry)
        }
        found = {
            "operators": {name for name in kernels if name.startswith("aten.")},
            "lowerings": set(map(packet_of, lowering.lowerings)),
            "decompositions": set(map(packet_of, decomposition.select_decomp_table())),
            "patterns": patterns,
        }
        return {signal: sorted(names - {""}) for signal, names in found.items()}
