"""What `jostle generate`, `check` and `reduce` do."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jostle import _core
from jostle.cases import Case
from jostle.jobs import Files, JobOwner, StrPath, ask, path_to_json, start_job

if TYPE_CHECKING:
    import onnx

FAILURES = ("wrong-result", "wrong-shape", "wrong-type", "error", "crash", "timeout")


@dataclass(frozen=True)
class Verdict:
    """`verdict` is a word such as "pass", "wrong-result" or "crash", and `failed` whether it shows a bug."""

    verdict: str
    detail: str
    failed: bool
    #: For "partial": the nodes that the reference judged, and all of them.
    judged_nodes: int | None = None
    nodes: int | None = None

    @property
    def passed(self) -> bool:
        """Whether `jostle check` would exit 0. A case that was not judged has neither passed nor failed."""
        return self.verdict in ("pass", "partial")


@dataclass(frozen=True)
class Reduction:
    case: Case
    verdict: Verdict
    nodes_before: int
    nodes: int
    #: The optimisation whose absence cures it, or "".
    guilty_pass: str


def verdict_in(reply: Mapping[str, Any]) -> Verdict:
    counts = (reply["judged_nodes"], reply["nodes"]) if reply["verdict"] == "partial" else ()
    return Verdict(reply["verdict"], reply["detail"], reply["verdict"] in FAILURES, *counts)


def whole_number(name: str, value: int) -> int:
    if int(value) != value or value < 0:
        raise _core.InputError(f"{name} must be a whole number, not {value!r}")
    return int(value)


class Target(JobOwner):
    """A compiler under test, named as with --target, --python, --binary, --device and --set.

    It stays loaded between calls, which saves about a second on each.
    """

    def __init__(
        self,
        name: str = "onnxruntime",
        *,
        python: StrPath | None = None,
        binary: StrPath | None = None,
        device: str | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        self._settings = dict(settings or {})
        # Later jobs must find the same files, wherever the current folder is by then.
        self._options = {
            "target": name,
            "python": os.path.abspath(python) if python and "/" in os.fspath(python) else python or None,
            "binary": os.path.abspath(binary) if binary else None,
            "device": device,
        }
        self._job = start_job("compiler", self._settings, self._options)

    def generate(
        self,
        cases: int = 1,
        *,
        seed: int = 0,
        nodes: int | None = None,
        strategy: str = "jostle",
        ops: Sequence[str] = (),
        exclude_ops: Sequence[str] = (),
    ) -> list[Case]:
        """The cases that `jostle generate` writes for these options, each with the reference's outputs."""
        cases = whole_number("cases", cases)
        options = {
            "seed": whole_number("seed", seed),
            "nodes": None if nodes is None else whole_number("nodes", nodes),
            "strategy": strategy,
            "ops": ops if isinstance(ops, str) else list(ops),
            "exclude-ops": exclude_ops if isinstance(exclude_ops, str) else list(exclude_ops),
        }
        job = start_job("compiler", self._settings, {**self._options, **options})
        made: list[Case] = []
        skipped = 0
        try:
            job.prepare()
            while len(made) < cases:
                try:
                    made.append(Case(ask(job, {"message": "MakeCase", "index": len(made) + skipped})[1]))
                except _core.JobDiedError:
                    if (skipped := skipped + 1) > 20 + len(made):
                        raise
        finally:
            job.close()
        return made

    def check(self, case: Case | onnx.ModelProto | StrPath) -> Verdict:
        """Judges a case, a model, or the path of either."""
        reply, _ = self._examine("Check", case)
        return verdict_in(reply["verdicts"][0])

    def reduce(self, case: Case | onnx.ModelProto | StrPath) -> Reduction:
        """Shrinks a failing case while it fails in the same way. One that passes is an `InputError`."""
        reply, files = self._examine("Reduce", case)
        return Reduction(
            Case(files),
            verdict_in(reply["verdict"]),
            reply["nodes_before"],
            reply["nodes"],
            reply["pass"],
        )

    def _examine(self, message: str, case: Case | onnx.ModelProto | StrPath) -> tuple[dict[str, Any], Files]:
        if isinstance(case, str | os.PathLike):
            return ask(self._job, {"message": message, "path": path_to_json(case)})
        if not isinstance(case, Case):
            if not hasattr(case, "graph"):
                raise TypeError(f"expected a Case, an onnx.ModelProto or a path, not {type(case).__name__}")
            case = Case.of(case)
        with tempfile.TemporaryDirectory() as scratch:
            folder = case.save(Path(scratch, "case"))
            return self._examine(message, folder if len(case.files) > 1 else folder / "model.onnx")


def target_for(target: Target | str) -> Target:
    return target if isinstance(target, Target) else Target(target)


def generate(
    cases: int = 1,
    *,
    seed: int = 0,
    nodes: int | None = None,
    strategy: str = "jostle",
    ops: Sequence[str] = (),
    exclude_ops: Sequence[str] = (),
    target: Target | str = "onnxruntime",
) -> list[Case]:
    """As `Target.generate`."""
    return target_for(target).generate(
        cases, seed=seed, nodes=nodes, strategy=strategy, ops=ops, exclude_ops=exclude_ops
    )


def check(case: Case | onnx.ModelProto | StrPath, *, target: Target | str = "onnxruntime") -> Verdict:
    """As `Target.check`."""
    return target_for(target).check(case)


def reduce(case: Case | onnx.ModelProto | StrPath, *, target: Target | str = "onnxruntime") -> Reduction:
    """As `Target.reduce`."""
    return target_for(target).reduce(case)
