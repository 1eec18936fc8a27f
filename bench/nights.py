"""Runs against a baseline, bisection and grouping. Runs that must be read are kept in jostle-runs."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path
from typing import Any

import planted
from harness import PROGRAMS, ROOT, jostle, jostle_json, row

SHARED_CASES = ROOT.parent / "shared" / "cases"


def night(*arguments: object) -> tuple[int, Any]:
    command = [str(PROGRAMS / "jostle"), "fuzz", *map(str, arguments), "--fail-on-findings", "--json"]
    result = subprocess.run(command, capture_output=True, text=True)
    if not result.stdout:
        raise RuntimeError(result.stderr)
    return result.returncode, json.loads(result.stdout)


def list_findings(summary: Any) -> None:
    for each in summary["findings"]:
        row(f"  {each['id']}", f"{each['severity']}: {each['title']} ({each['path']})")


def run_quiet(_: Path) -> None:
    for name, runs, arguments in [
        ("onnxruntime", 20, ["compiler", "--baseline", "onnxruntime", "--time", "1m"]),
        (
            "torch-compile",
            5,
            ["compiler", "--target", "torch-compile", "--baseline", "torch-compile", "--time", "3m"],
        ),
        ("library torch", 5, ["library", "torch", "--llm", "none", "--baseline", "torch", "--time", "2m"]),
    ]:
        for seed in range(1, runs + 1):
            status, summary = night(*arguments, "--seed", seed)
            row(
                f"{name}, seed {seed}",
                f"status {status}, {summary['cases']} cases, {summary['shared_failures']} shared",
            )
            list_findings(summary)


def run_loud(scratch: Path) -> None:
    own = tomllib.loads((ROOT / "python/jostle/adapters/onnxruntime.toml").read_text())
    for name in ("clean", *planted.REGRESSIONS):
        shutil.copy(planted.__file__, scratch / f"{name}.py")
        (scratch / f"{name}.toml").write_text(f"slack = 0\nunsupported = {json.dumps(own['unsupported'])}\n")
    for seed, name in enumerate(planted.REGRESSIONS):
        sides = ["--target", scratch / f"{name}.py", "--baseline", scratch / "clean.py"]
        status, summary = night("compiler", *sides, "--time", "2m", "--seed", seed)
        row(name, f"status {status}, {summary['new_findings']} new, {summary['shared_failures']} shared")
        list_findings(summary)


def bisected(*paths: object) -> list[Any]:
    return [json.loads(line) for line in jostle("bisect", "--json", *paths).splitlines()]


def run_real(_: Path) -> None:
    for name in ("onnxruntime", "torch-compile"):
        jostle("setup", f"{name}==latest")
        sides = ["--target", f"{name}==latest", "--baseline", name]
        _status, summary = night("compiler", *sides, "--time", "5m", "--jobs", 2, "--seed", 1)
        row(
            name,
            "{cases} cases in {cpu_seconds:.0f} CPU-seconds, {shared_failures} shared".format(**summary),
        )
        list_findings(summary)
        for line in bisected(*(each["path"] for each in summary["findings"])) if summary["findings"] else []:
            row(f"  {line['id']}", f"first bad in {line['first_bad']}")


def release(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(".")))


def agrees(line: Any, fails_on: dict[str, Any]) -> bool:
    """Whether each release that the case's record names is on the right side of both answers."""
    failing = [release(name) for name, modes in fails_on.items() if any(modes.values())]
    passing = [release(name) for name, modes in fails_on.items() if not any(modes.values())]
    start = release(line["first_bad"] or "0")
    end = release(line["fixed_in"] or "999")
    later = [each for each in passing if each > min(failing)]
    earlier = [each for each in passing if each < min(failing)]
    return (
        all(start <= each < end for each in failing)
        and all(end <= each for each in later)
        and (not line["first_bad"] or all(each < start for each in earlier))
    )


def run_bisection(scratch: Path) -> None:
    jostle("fuzz", "compiler", "--time", "90s", "--seed", 1, "--out", scratch / "run")
    bisected(scratch / "run")  # This installs the releases.
    before = system_seconds()
    lines = bisected(scratch / "run")
    row(f"CPU-seconds for {len(lines)} findings, by the whole machine", f"{system_seconds() - before:.0f}")
    row("still in the newest release", sum(each["fails_on_newest"] is True for each in lines))
    row(
        "with a known fix, and a known first bad release",
        [sum(bool(each[key]) for each in lines) for key in ("fixed_in", "first_bad")],
    )
    if not SHARED_CASES.exists():
        row("agreement with the shared cases", "skipped, since they are absent")
        return
    lines = bisected(SHARED_CASES / "bugs", SHARED_CASES / "fixed")
    records = [json.loads(Path(each["id"], "meta.json").read_text())["fails_on"] for each in lines]
    wrong = [(line, record) for line, record in zip(lines, records, strict=True) if not agrees(line, record)]
    row("shared cases that agree with `fails_on`", f"{len(lines) - len(wrong)} of {len(lines)}")
    for line, record in wrong:
        row(f"  {Path(line['id']).name}", f"{line} against {record}")


def system_seconds() -> float:
    """Workers are killed, and so are in no process's account. The machine must be idle otherwise."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / 100


def run_grouping(_: Path) -> None:
    """The runs whose findings are read to judge ranking and grouping."""
    for name, seeds, budget in [
        ("onnxruntime", (21, 22), ["--cases", 150_000, "--jobs", 2]),
        ("tvm", (11, 12), ["--time", "7m", "--jobs", 2]),
        ("openvino", (25, 26), ["--cases", 9000, "--jobs", 1]),
    ]:
        jostle("setup", name)
        runs = [jostle_json("fuzz", "compiler", "--target", name, *budget, "--seed", seed) for seed in seeds]
        ids = [{each["id"] for each in run["findings"]} for run in runs]
        row(f"{name}: findings of two seeds, and ids in both", [*map(len, ids), len(ids[0] & ids[1])])
        row("  in", [str(Path(run["findings"][0]["path"]).parent.parent) for run in runs])
