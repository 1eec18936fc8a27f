"""What a profile holds. Its functions are plain ones, so that a reproducer can carry their source."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

# One way to make a call: side(call, *args, **kwargs). It raises if it does not apply.
Side = Callable[..., Any]


def as_written(call: Any, /, *args: Any, **kwargs: Any) -> Any:
    return call(*args, **kwargs)


def unchanged(value: Any) -> Any:
    return value


def nothing(*_: Any) -> Any:
    return None


@dataclass(frozen=True)
class Oracle:
    """Two ways to make a call, which must agree."""

    name: str
    # Completes "gives another result ...".
    when: str
    variant: Side = as_written
    plain: Side = as_written
    # The APIs that it must not judge, as a pattern that is searched for in their names.
    skips: str = ""
    # The share of valid programs that it sees.
    chance: float = 1
    # Results on larger numbers than this are not judged.
    largest_input: float = float("inf")
    # Set if the variant is the same call in a process with these variables.
    environment: dict[str, str] = field(default_factory=dict)
    # Set if the whole program is handed over as one function, in a process that has first called this.
    compiler: Callable[[], None] | None = None
    # Whether the program is made a program file, which `compiled` judges in place of these two sides.
    takes_files: bool = False
    # Whether it is a fault that only the plain side raises.
    compares_errors: bool = False
    # Called in a fork, since it may start a driver.
    available: Callable[[], bool] = lambda: True


@dataclass(frozen=True)
class Profile:
    title: str
    module: Any
    # The name that programs use for it, the lines that they start with, and the short names in its docs.
    root: str
    imports: list[str]
    aliases: dict[str, str]
    # Where its public callables are, and a pattern for those that are never a target.
    namespaces: list[str]
    untargeted: str
    # Calls that are removed from programs: seeding, saving, and switches of global modes.
    removed: str
    # How the filler writes values; `src/library/catalogue.hpp` has the keys.
    dialect: Json
    tensor: Any
    # A tensor as an array, with narrow floats as float32.
    to_numpy: Callable[[Any], Any]
    # A tensor like the first argument, with the values of the second.
    like: Callable[[Any, Any], Any]
    # A tensor, type or layer in float64.
    widen: Callable[[Any], Any]
    seed: Callable[[int], None]
    oracles: list[Oracle]
    # Patterns for the APIs whose results may differ, and those whose indices may where values tie.
    unjudged: str
    tied_indices: str
    # A pattern for the APIs that promise nothing for NaN or infinity.
    finite_only: str
    # A pattern for "Type: message" of an exception that is a broken invariant.
    internal_error: str
    # A private copy of a tensor or a layer, with the same memory layout.
    copy: Callable[[Any], Any] = unchanged
    random_state: Callable[[], Any] = nothing
    # The class whose methods are APIs, and the method that describes how to call a layer.
    method_owner: str = ""
    forward: str = "__call__"
    # The overloads of a callable that has no Python signature.
    schemas: Callable[[str, Any], list[list[Json]] | None] = nothing
    # A program that the parent runs, so that no fork need load the same things. It must start no thread.
    warm_up: str = "x = np.resize(np.random.random(2), (2, 2))"


def matches(pattern: str, name: str) -> bool:
    return bool(pattern) and re.search(pattern, name, re.IGNORECASE | re.MULTILINE) is not None


def dtype_name(tensor: Any) -> str:
    return str(getattr(tensor.dtype, "name", tensor.dtype)).rpartition(".")[2]


def numpy_dialect(literal: str, dtype_prefix: str) -> Json:
    """For a library whose tensors are made from NumPy's, by the template `literal`."""
    return {
        "dtype_prefix": dtype_prefix,
        "literal": literal,
        "normal": literal.replace("{values}", "np.random.standard_normal({shape})"),
        "uniform": literal.replace("{values}", "np.random.random({shape})"),
        "integers": literal.replace("{values}", "np.random.randint({low}, {high}, {shape})"),
    }
