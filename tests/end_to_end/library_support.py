"""Runs `fuzz library` on the library in tests/libraries."""

import json
import os

from harness import ROOT
from support import run

LIBRARIES = ROOT / "tests" / "libraries"


def environment(folder=LIBRARIES, **variables):
    return os.environ | {"PYTHONPATH": str(folder)} | variables


def fuzz(out, *arguments, name="planted", llm="none", **variables):
    given = [*(["--llm", llm] if llm else []), "--seed", 1, "--jobs", 1, "--out", out, "--json"]
    return run("fuzz", "library", name, *given, *arguments, env=environment(**variables))


def summary_of(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def write_programs(folder, *programs):
    folder.mkdir(parents=True, exist_ok=True)
    for index, text in enumerate(programs):
        (folder / f"{index:02}.py").write_text(text)
    return folder


def settings(**values):
    return [word for key, value in values.items() for word in ("--set", f"{key}={value}")]


def fuzz_planted_faults(folder):
    """The summary of `folder`/run, which is handed a program for each fault."""
    programs = write_programs(
        folder / "programs",
        "planted.last(np.zeros(0))",
        "planted.countdown(np.ones(2), step=0)",
        "planted.running_sum(np.arange(6.0).reshape(2, 3))",
    )
    own = settings(evolve=False, oracles="strided", timeout_seconds=0.6)
    return summary_of(fuzz(folder / "run", "--corpus", programs, "--cases", 40, *own))
