"""What the benchmarks share: running Jostle, and reading cases."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = Path(os.environ.get("JOSTLE_BUILD", ROOT / "build" / "release")) / "bin"
# With these, a compiler's case depends only on the seed and its index.
NO_FEEDBACK = ["--set", "saved_chance=0", "--set", "avoid_known=false"]
FAILURES = {"wrong-result", "wrong-shape", "wrong-type", "error", "crash", "timeout"}


def jostle(*arguments: object) -> str:
    """Standard output. A failure that was seen, or a lack of verdicts, is no error here."""
    result = subprocess.run([PROGRAMS / "jostle", *map(str, arguments)], capture_output=True, text=True)
    if result.returncode not in (0, 1, 4):
        raise RuntimeError(result.stderr)
    return result.stdout


def jostle_json(*arguments: object) -> Any:
    return json.loads(jostle(*arguments, "--json"))


def attempts(summary: Any) -> int:
    return int(summary["cases"] + sum(summary["skipped"].values()))


def measured(program: str, *arguments: object) -> Any:
    """What one of the programs of this folder prints, on one thread."""
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    command = [str(PROGRAMS / program), *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, env=one_thread).stdout)


def verdicts(cases: list[Path], *options: object) -> dict[Path, str]:
    lines = jostle("check", "--json", *options, *cases).splitlines()
    return {case: json.loads(line)["verdict"] for case, line in zip(cases, lines, strict=True)}


def generate(folder: Path, count: int, seed: int = 1, *options: object) -> list[Path]:
    jostle("generate", "--cases", count, "--seed", seed, "--out", folder, *options)
    return sorted(folder.iterdir())


def node_tests() -> list[Path]:
    """The node tests of the ONNX release that Jostle is built on. They are written once, into the cache."""
    package = PROGRAMS.parent / "onnx"
    release = next(package.glob("onnx-*.dist-info")).stem
    folder = Path(os.environ["JOSTLE_CACHE"], "tests", f"{release}-node")
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            written = Path(scratch, "node")
            command = [sys.executable, ROOT / "bench" / "write_node_tests.py", written]
            subprocess.run(list(map(str, command)), check=True, env=os.environ | {"PYTHONPATH": str(package)})
            # Another process may have been quicker.
            with contextlib.suppress(OSError):
                written.rename(folder)
    return sorted(folder.iterdir())


def row(name: str, value: object) -> None:
    print(f"  {name:<58}{value}", flush=True)
