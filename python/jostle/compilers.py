"""What `jostle generate`, `check` and `reduce` do."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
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
    #: With `against`: the first value of the original that the copy gets wrong.
    first: str | None = None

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
    #: With `against`: what is left of the copy.
    against: Case | None = None


def verdict_in(reply: Mapping[str, Any], first: str = "") -> Verdict:
    judged, nodes = (reply["judged_nodes"], reply["nodes"]) if reply["verdict"] == "partial" else (None, None)
    return Verdict(
        reply["verdict"], reply["detail"], reply["verdict"] in FAILURES, judged, nodes, first or None
    )


@contextlib.contextmanager
def on_disk(case: Case | onnx.ModelProto | StrPath) -> Iterator[list[int]]:
    """Its path, as a job takes it."""
    if isinstance(case, str | os.PathLike):
        yield path_to_json(case)
        return
    if not isinstance(case, Case):
        if not hasattr(case, "graph"):
            raise TypeError(f"expected a Case, an onnx.ModelProto or a path, not {type(case).__name__}")
        case = Case.of(case)
    with tempfile.TemporaryDirectory() as scratch:
        folder = case.save(Path(scratch, "case"))
        yield path_to_json(folder if len(case.files) > 1 else folder / "model.onnx")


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
        with on_disk(case) as path:
            return ask(self._job, {"message": message, "path": path})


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


def examine_pair(
    message: str,
    case: Case | onnx.ModelProto | StrPath,
    against: Case | onnx.ModelProto | StrPath,
    target: Target | str | None,
) -> tuple[dict[str, Any], Files]:
    if target is not None:
        raise _core.InputError(
            "`target` does not apply with `against`, which runs both models in the reference"
        )
    with Target("recorded") as reference, on_disk(case) as path, on_disk(against) as other:
        return ask(reference._job, {"message": message, "path": path, "against": other})


def check(
    case: Case | onnx.ModelProto | StrPath,
    *,
    target: Target | str | None = None,
    against: Case | onnx.ModelProto | StrPath | None = None,
) -> Verdict:
    """As `Target.check`, on ONNX Runtime by default. With `against`, whether that copy computes the same."""
    if against is None:
        return target_for("onnxruntime" if target is None else target).check(case)
    reply, _ = examine_pair("CheckPair", case, against, target)
    return verdict_in(reply["verdict"], reply["first"])


def reduce(
    case: Case | onnx.ModelProto | StrPath,
    *,
    target: Target | str | None = None,
    against: Case | onnx.ModelProto | StrPath | None = None,
) -> Reduction:
    """As `Target.reduce`, on ONNX Runtime by default. With `against`, it cuts down both models."""
    if against is None:
        return target_for("onnxruntime" if target is None else target).reduce(case)
    reply, files = examine_pair("ReducePair", case, against, target)
    copy = Case({"model.onnx": files.pop("against.onnx")})
    verdict = verdict_in(reply["verdict"], reply["first"])
    return Reduction(Case(files), verdict, reply["nodes_before"], reply["nodes"], "", copy)
