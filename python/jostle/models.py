"""Scoring and fuzzing a model, which may be an object of this process."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jostle._core import InputError
from jostle.hosting import Host
from jostle.jobs import StrPath
from jostle.runs import Run, open_run

Model = StrPath | Callable[[Any], Any]
Data = StrPath | tuple[Any, Any]


@dataclass(frozen=True)
class Estimate:
    """From 0 to 1, or a difference of two such, with its 95% interval."""

    accuracy: float
    low: float
    high: float

    @staticmethod
    def of(figures: Mapping[str, Any]) -> Estimate:
        return Estimate(figures["accuracy"], figures["low"], figures["high"])


@dataclass(frozen=True)
class Score:
    #: "pass", "fail" or "inconclusive".
    verdict: str
    #: Why it is no pass, in sentences.
    reasons: list[str]
    #: "clean", "mean" and the kinds of change under which it is worse than the baseline.
    regressions: list[str]
    inputs: int
    clean: Estimate
    #: Over all changes.
    mean: Estimate
    #: All that `score --json` prints.
    summary: Mapping[str, Any] = field(repr=False)

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"


def words_for(options: Mapping[str, object], settings: Mapping[str, object] | None) -> list[str]:
    def text(value: object) -> str:
        if isinstance(value, list | tuple | np.ndarray):
            return ",".join(map(str, value))
        return json.dumps(value) if isinstance(value, bool) else str(value)

    return [
        f"--{key.replace('_', '-')}" + ("" if value is True else f"={text(value)}")
        for key, value in options.items()
        if value is not None and value is not False
    ] + [f"--set={key}={text(value)}" for key, value in (settings or {}).items()]


def stored(data: Data, folder: Path) -> str:
    """The path of the data, after saving any inputs and labels into `folder`."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    if not isinstance(data, tuple | list) or len(data) != 2 or len(data[0]) == 0:
        raise InputError("the data must be a path, or a pair of some inputs and their labels")
    inputs, labels = list(data[0]), None if data[1] is None else list(data[1])
    if labels is not None and len(labels) != len(inputs):
        raise InputError(f"there are {len(labels)} labels for {len(inputs)} inputs")
    if not isinstance(inputs[0] if isinstance(inputs[0], str) else np.asarray(inputs[0]).flat[0], str):
        arrays: dict[str, Any] = {"x": inputs} if labels is None else {"x": inputs, "y": labels}
        try:
            np.savez(folder / "data.npz", **arrays)
        except ValueError as error:
            raise InputError(f"the images, and their labels, must each have one shape: {error}") from error
        return str(folder / "data.npz")
    with (folder / "data.jsonl").open("w") as file:
        for index, each in enumerate(inputs):
            row = {"text": each} if isinstance(each, str) else {"sentence1": each[0], "sentence2": each[1]}
            label = {} if labels is None else {"label": np.asarray(labels[index]).tolist()}
            print(json.dumps(row | label), file=file)
    return file.name


def score(
    model: Model,
    data: Data,
    *,
    baseline: Model | None = None,
    out: StrPath | None = None,
    settings: Mapping[str, object] | None = None,
    **options: object,
) -> Score:
    """As `jostle score`, whose other `options` go by name, such as `min_accuracy=0.9`.

    A model is a path or a name as on the command line, a `torch.nn.Module`, or a function from a batch to
    its scores. A function gets uint8 [images, height, width, channels], or a list of texts or of pairs. The
    data is a path, or a pair of inputs and labels. The page and the reports are kept only with `out`.
    """
    with tempfile.TemporaryDirectory(prefix="jostle-") as scratch:
        host = Host(Path(scratch))
        source = host.source_of(model)
        options |= {
            "data": stored(data, Path(scratch)),
            "baseline": None if baseline is None else host.source_of(baseline),
            "out": out or Path(scratch) / "score",
        }
        summary = json.loads(host.run(["score", *words_for(options, settings), "--", source]))
    shared = {key: summary[key] for key in ("verdict", "reasons", "regressions", "inputs")}
    clean, mean = Estimate.of(summary["clean"]), Estimate.of(summary["mean"])
    return Score(clean=clean, mean=mean, summary=summary, **shared)


def fuzz_model(
    model: Model,
    data: Data,
    *,
    against: Model | Sequence[Model] = (),
    settings: Mapping[str, object] | None = None,
    **options: object,
) -> Run:
    """As `jostle fuzz model`, whose other `options` go by name, such as `time="30s"` or `out="run"`.

    Models and data are as for `score`.
    """
    with tempfile.TemporaryDirectory(prefix="jostle-") as scratch:
        host = Host(Path(scratch))
        source = host.source_of(model)
        others = against if isinstance(against, list | tuple) else [against]
        words = words_for(options | {"data": stored(data, Path(scratch))}, settings)
        words += [f"--against={host.source_of(each)}" for each in others]
        summary = json.loads(host.run(["fuzz", "model", *words, "--", source]))
    return open_run(summary["path"])
