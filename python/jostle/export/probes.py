"""Images, and what a source's own processor makes of them. src/model/setup/pixel_check.cpp reads both."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

# Height and width, as parts of the model's. The odd ones give margins that round in every way.
SHAPES = [
    (1, 1),
    (1.6, 1.6),
    (0.6, 0.83),
    (1, 1.37),
    (1.41, 1),
    (1.2, 1.79),
    (1.93, 1.3),
    (1.1, 1.27),
    (2.3, 0.9),
]


def write_probes(processor: Callable[[Any], Any], shape: list[int], file: Path) -> None:
    """Noise shows a crop that is one pixel off. `shape` is the model's channels, height and width."""
    random = np.random.default_rng(0)
    channels, *size = shape
    arrays: dict[str, Any] = {}
    for index, parts in enumerate(SHAPES):
        sides = [max(round(side * part), 2) for side, part in zip(size, parts, strict=True)]
        pixels = arrays[f"image{index}"] = random.integers(256, size=(*sides, channels), dtype=np.uint8)
        image = Image.fromarray(pixels[..., 0] if channels == 1 else pixels)
        arrays[f"input{index}"] = np.ascontiguousarray(processor(image), np.float32)
    np.savez(file, **arrays)
