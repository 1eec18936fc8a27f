"""Decides whether two ways of making one call disagree by more than the library is allowed.

Both sides get copies of the same inputs, so rounding never builds up from call to call. A difference counts
only if it repeats under another seed and other fresh memory, and a float64 run agrees with one side by a
margin that small changes of the inputs do not bridge.
"""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .nested import each, leaves
from .profiles.profile import Json, Oracle, Profile, Side, dtype_name, matches, unchanged

SEED = 420
M_PERTURB = -6
PERTURBATIONS = 6
# The distance from 1 to the next value, and the magnitude whose square overflows.
FLOATS = {
    "bfloat16": (2**-7, 1e18),
    "float16": (2**-10, 250.0),
    "complex32": (2**-10, 250.0),
    "float32": (2**-23, 1e18),
    "complex64": (2**-23, 1e18),
    "float64": (2**-52, 1e150),
    "complex128": (2**-52, 1e150),
}
NUMBERS = (int, float, complex, np.ndarray, np.generic)

libc = ctypes.CDLL(None)


@contextlib.contextmanager
def filled_memory(pattern: int) -> Iterator[None]:
    """What is allocated meanwhile holds one byte throughout, which is another for each pattern."""
    libc.mallopt(M_PERTURB, 0x3D * pattern)
    try:
        yield
    finally:
        libc.mallopt(M_PERTURB, 0)


def seed_all(profile: Profile, seed: int = SEED) -> None:
    np.random.seed(seed)
    profile.seed(seed)


@dataclass
class Value:
    """One tensor or number of a result."""

    label: str
    dtype: str
    array: Any


def values_of(profile: Profile, result: Any) -> list[Value]:
    values = []
    for label, part in result.items() if isinstance(result, dict) else [("", result)]:
        for leaf in leaves(part, (profile.tensor, *NUMBERS)):
            array = profile.to_numpy(leaf) if isinstance(leaf, profile.tensor) else np.asarray(leaf)
            if array.dtype.kind in "biufc":
                dtype = dtype_name(leaf if isinstance(leaf, profile.tensor) else array)
                values.append(Value(str(label), dtype, np.array(array)))
    return values


def distance(left: Any, right: Any) -> Any:
    """0 where both are NaN or the same infinity, and infinite where only one is."""
    same = (left == right) | ((left != left) & (right != right))
    if left.dtype.kind in "biu":
        return np.where(same, 0, np.inf)
    gap = np.abs(left.astype(np.complex128) - right)
    return np.where(same, 0, np.where(np.isnan(gap), np.inf, gap))


def magnitude(array: Any) -> Any:
    size = np.abs(array.astype(np.complex128))
    return np.where(np.isfinite(size), size, 0)


def are_identical(left: list[Value], right: list[Value]) -> bool:
    return len(left) == len(right) and all(
        (a.dtype, a.array.shape) == (b.dtype, b.array.shape) and not distance(a.array, b.array).any()
        for a, b in zip(left, right, strict=True)
    )


@dataclass
class Call:
    """A call that a program made. `api` holds several names if it stands for a whole program."""

    site: int
    api: str
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def copied(self, profile: Profile, change: Callable[[Any], Any] = unchanged) -> "Call":
        parts = each(
            lambda value: change(profile.copy(value)), (self.function, self.args, self.kwargs), object
        )
        return Call(self.site, self.api, *parts)


class Trial:
    """One call before one oracle."""

    def __init__(self, profile: Profile, oracle: Oracle, call: Call) -> None:
        self.profile, self.oracle, self.call = profile, oracle, call

    def run(self, side: Side, change: Callable[[Any], Any] = unchanged, seed: int = SEED) -> list[Value]:
        call = self.call.copied(self.profile, change)
        seed_all(self.profile, seed)
        return values_of(self.profile, side(call.function, *call.args, **call.kwargs))

    def repeats(self, side: Side, values: list[Value]) -> bool:
        """False if the result is random, or holds uninitialised memory."""
        for attempt in (1, 2):
            with filled_memory(attempt):
                seed_all(self.profile, SEED + attempt)
                state = self.profile.random_state()
                if (
                    not are_identical(values, self.run(side, seed=SEED + attempt))
                    or state != self.profile.random_state()
                ):
                    return False
        return True

    def judge(self, recorded: list[Value] | None = None) -> Json | None:
        """The difference, if one counts. `recorded` is the plain side's result from another process."""
        try:
            actual = self.run(self.oracle.variant)
            expected = self.run(self.oracle.plain) if recorded is None else recorded
            if len(expected) != len(actual) or are_identical(expected, actual):
                return None
            return self.first_difference(expected, actual, recorded is None)
        except Exception as error:  # A side that raises does not apply, unless it broke an invariant.
            if matches(self.profile.internal_error, describe_error(error)):
                return {"verdict": "error", "detail": describe_error(error)}
            return None

    def judge_error(self) -> Json | None:
        """For a call that raised: a difference if the variant returns, unless a kernel is just missing."""
        returned = False
        try:
            self.run(self.oracle.variant)
            returned = True
            self.run(self.oracle.plain)
        except Exception as error:
            if returned and not matches("not ?implemented|not supported|unsupported", describe_error(error)):
                return {"verdict": "error", "detail": describe_error(error), "only_plain_raises": True}
        return None

    def first_difference(self, expected: list[Value], actual: list[Value], both_here: bool) -> Json | None:
        for index, (want, got) in enumerate(zip(expected, actual, strict=True)):
            found = self.compare(index, want, got)
            if found is not None:
                stable = self.repeats(self.oracle.variant, actual) and (
                    not both_here or self.repeats(self.oracle.plain, expected)
                )
                return found | {"output": index, "label": want.label} if stable else None
            # What follows in a whole program may have been fed by a difference that does not count.
            if want.label and self.beyond_rounding(want, got).any():
                return None
        return None

    def compare(self, index: int, want: Value, got: Value) -> Json | None:
        if want.array.shape != got.array.shape:
            # A shape that depends on values can change with their rounding.
            if any(probe[index].array.shape != want.array.shape for probe in self.referee()[1]):
                return None
            return {
                "verdict": "wrong-shape",
                "detail": f"the shape is {got.array.shape}, not {want.array.shape}",
            }
        if want.dtype != got.dtype:
            return {"verdict": "wrong-type", "detail": f"the type is {got.dtype}, not {want.dtype}"}
        wrong = self.beyond_rounding(want, got)
        if not wrong.any() or not self.is_specified(want):
            return None
        truth, probes = self.referee()
        right = truth[index].array
        if any(values[index].array.shape != wrong.shape for values in [truth, *probes]):
            return None
        spread = np.max([distance(right, probe[index].array) for probe in probes], axis=0)
        allowed = self.tolerance(want, right) + 4 * spread
        is_off = [distance(value.array, right) > allowed for value in (want, got)]
        # A compiler may fuse away the rounding of eager mode, so there only its own side can be at fault.
        wrong &= (is_off[1] & ~is_off[0]) if self.oracle.compiler else is_off[0] != is_off[1]
        wrong &= (distance(want.array, got.array) > 2 * allowed) & (
            magnitude(right) < FLOATS.get(want.dtype, (0, np.inf))[1] ** 2
        )
        if not wrong.any():
            return None
        at = tuple(int(item) for item in np.argwhere(wrong)[0])
        return {
            "verdict": "wrong-result",
            "detail": f"element {list(at)} is {got.array[at]}, and otherwise {want.array[at]}; "
            f"in float64 it is {right[at]}",
            "element": at,
            "allowed": float(allowed[at]),
        }

    def inputs(self) -> list[Value]:
        return values_of(self.profile, (self.call.args, list(self.call.kwargs.values())))

    def precision(self, *results: Value) -> float:
        return max(
            (FLOATS[item.dtype][0] for item in [*self.inputs(), *results] if item.dtype in FLOATS), default=0
        )

    def tolerance(self, value: Value, array: Any) -> Any:
        """The published 0.001 + 1%, and for narrow floats a few roundings of the largest element."""
        if value.dtype not in FLOATS:
            return np.zeros(array.shape)
        size = magnitude(array)
        return 1e-3 + 1e-2 * size + 8 * self.precision(value) * max(size.max(initial=0), 1)

    def beyond_rounding(self, want: Value, got: Value) -> Any:
        if want.array.shape != got.array.shape:
            return np.ones(want.array.shape, bool)
        return np.array(distance(want.array, got.array) > self.tolerance(want, want.array))

    def is_specified(self, result: Value) -> bool:
        """False where libraries promise nothing: overflow on the way, casts out of range, and ties."""
        inputs = self.inputs()
        floats = [item for item in inputs if item.dtype in FLOATS]
        is_finite = all(np.isfinite(item.array).all() for item in floats)
        if not is_finite and (
            np.isfinite(self.oracle.largest_input)
            or matches(self.profile.finite_only, self.call.api)
            or any("complex" in item.dtype for item in [*inputs, result])
        ):
            return False
        sizes = np.concatenate([np.ones(1), *(magnitude(item.array).ravel() for item in inputs)])
        if result.dtype == "bool":
            return True
        if result.dtype not in FLOATS:
            is_cast = bool(floats) and (not is_finite or sizes.max() > 127 or result.dtype.startswith("u"))
            return not is_cast and not matches(self.profile.tied_indices, self.call.api)
        limit = min(FLOATS[item.dtype][1] for item in [*floats, result])
        return bool(
            sizes.max() < min(limit, self.oracle.largest_input)
            and sizes[sizes > 0].min() > min(1 / limit, 1e-4)
        )

    def referee(self) -> tuple[list[Value], list[list[Value]]]:
        """The result in float64 if there is such a kernel, and on inputs that are a few roundings away."""
        widen = self.profile.widen
        try:
            truth = self.run(self.oracle.plain, widen)
        except Exception:
            widen = unchanged
            truth = self.run(self.oracle.plain)
        noise, step = np.random.default_rng(0), 4 * self.precision()

        def shaken(value: Any) -> Any:
            value = widen(value)
            if isinstance(value, float):
                return value * (1 + step * float(noise.choice([-1, 1])))
            if not isinstance(value, self.profile.tensor) or dtype_name(value) not in FLOATS:
                return value
            array = self.profile.to_numpy(value)
            return self.profile.like(value, np.array(array * (1 + step * noise.uniform(-1, 1, array.shape))))

        def shaken_tensors(value: Any) -> Any:
            return value if isinstance(value, float) else shaken(value)

        try:
            return truth, [self.run(self.oracle.plain, shaken) for _ in range(PERTURBATIONS)]
        except Exception:  # A number may be at the end of its range.
            return truth, [self.run(self.oracle.plain, shaken_tensors) for _ in range(PERTURBATIONS)]


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:2000]
