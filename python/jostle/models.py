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


def plain_label(label: Any) -> Any:
    array = np.asarray(sorted(label) if isinstance(label, set | frozenset) else label)
    return (np.char.decode(array) if array.dtype.kind == "S" else array).tolist()


def stored(data: Data, options: Mapping[str, object], folder: Path) -> dict[str, object]:
    """The options with the data, after saving into `folder` whatever is no path yet."""
    files: dict[str, object] = {}
    if isinstance(classes := options.get("classes"), list | tuple | np.ndarray):
        files["classes"] = folder / "classes.json"
        (folder / "classes.json").write_text(json.dumps([str(name) for name in classes]))
    if isinstance(data, str | os.PathLike):
        return {**options, **files, "data": os.fspath(data)}
    if not isinstance(data, tuple | list) or len(data) != 2 or len(data[0]) == 0:
        raise InputError("the data must be a path, or a pair of some inputs and their labels")
    inputs, labels = list(data[0]), None if data[1] is None else list(map(plain_label, data[1]))
    if labels is not None and len(labels) != len(inputs):
        raise InputError(f"there are {len(labels)} labels for {len(inputs)} inputs")
    rows = [{} if labels is None else {"label": labels[i]} for i in range(len(inputs))]
    if isinstance(inputs[0] if isinstance(inputs[0], str) else np.asarray(inputs[0]).flat[0], str):
        files["data"] = folder / "rows.jsonl"
        for row, each in zip(rows, inputs, strict=True):
            row |= {"text": each} if isinstance(each, str) else {"sentence1": each[0], "sentence2": each[1]}
    elif len({np.shape(each) for each in inputs}) > 1:
        raise InputError("the images differ in shape; resize them, or save them as files")
    else:
        files["data"] = folder / "data.npz"
        # Lists of names, or of several lengths, make no array of labels.
        lists = [each for each in labels or [] if isinstance(each, list)]
        are_lists = len(set(map(np.shape, labels or []))) > 1 or np.asarray(lists).dtype.kind == "U"
        arrays: dict[str, Any] = {"x": inputs} if labels is None or are_lists else {"x": inputs, "y": labels}
        np.savez(folder / "data.npz", **arrays)
        files |= {"labels": folder / "rows.jsonl"} if are_lists else {}
    (folder / "rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return {**options, **files}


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
        options = stored(data, options, Path(scratch)) | {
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
        words = words_for(stored(data, options, Path(scratch)), settings)
        words += [f"--against={host.source_of(each)}" for each in others]
        summary = json.loads(host.run(["fuzz", "model", *words, "--", source]))
    return open_run(summary["path"])
