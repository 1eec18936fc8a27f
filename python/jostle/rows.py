"""What a criterion sees of some inputs, as in src/model/criteria/criterion.hpp."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jostle._core import InputError


@dataclass(frozen=True)
class Rows:
    #: With the layers side by side.
    neurons: NDArray[np.float32]
    sizes: list[int]
    classes: list[int] = field(default_factory=list)
    #: For cac: the links' sources in a profile, and otherwise the effects of damping them.
    causal: NDArray[np.float32] | None = None

    def with_classes(self, classes: ArrayLike) -> Rows:
        numbers = to_array(classes).reshape(-1)
        if len(numbers) != len(self.neurons) or not np.array_equal(
            numbers, np.abs(np.nan_to_num(numbers)) // 1
        ):
            raise InputError(f"expected a class's number for each of {len(self.neurons)} rows")
        return replace(self, classes=[int(number) for number in numbers])


def to_array(values: Any) -> NDArray[np.float32]:
    if hasattr(values, "detach"):
        values = values.detach().cpu().float()
    try:
        return np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected an array of numbers: {error}") from None


def rows_of_arrays(data: Any) -> Rows:
    classes = None
    if isinstance(data, Mapping):
        classes = data.get("class")
        names = [name for name in data if name != "class"]
        numbered = [f"layer{index}" for index in range(len(names))]
        data = [data[name] for name in (numbered if set(numbered) == set(names) else names)]
    layers = [to_array(layer) for layer in (data if isinstance(data, list | tuple) else [data])]
    if not layers or any(
        layer.ndim != 2 or layer.shape[1] == 0 or len(layer) != len(layers[0]) for layer in layers
    ):
        shapes = [layer.shape for layer in layers]
        raise InputError(f"expected the same rows by some neurons for each layer, not the shapes {shapes}")
    rows = Rows(np.concatenate(layers, axis=1), [layer.shape[1] for layer in layers])
    return rows if classes is None else rows.with_classes(classes)
