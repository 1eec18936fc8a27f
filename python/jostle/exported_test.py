"""Regression tests from `jostle report --format pytest`.

Each folder in findings/ is one test, which fails while its bug exists in the Python that runs pytest. A
folder that holds known.txt is expected to fail, unless its script could judge nothing. Only the
findings of a model need Jostle.
"""

from __future__ import annotations

import subprocess
import sys
import warnings
from pathlib import Path

import pytest

TIME_LIMIT_SECONDS = 600
NOTHING_JUDGED = 2
FINDINGS = sorted(file.parent for file in Path(__file__).resolve().parent.glob("findings/*/finding.json"))


def failure_of(script: Path) -> str | None:
    try:
        result = subprocess.run(
            [sys.executable, script.name],
            cwd=script.parent,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=TIME_LIMIT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"{script} took over {TIME_LIMIT_SECONDS} s"
    output = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in result.stdout)
    if result.returncode == NOTHING_JUDGED:
        pytest.fail(f"{script} judged nothing:\n{output}", pytrace=False)
    return f"{script} ended with {result.returncode}:\n{output}" if result.returncode else None


@pytest.mark.parametrize("finding", FINDINGS, ids=[finding.name for finding in FINDINGS])
def test_bug_is_fixed(finding: Path) -> None:
    if not (finding / "repro.py").exists():
        pytest.skip("it has no script, so only `jostle fuzz` can test it")
    failure, known = failure_of(finding / "repro.py"), finding / "known.txt"
    if failure and known.exists():
        pytest.xfail(known.read_text(encoding="utf-8").strip())
    if failure:
        pytest.fail(failure, pytrace=False)
    if known.exists():
        warnings.warn(f"fixed; delete {known}, so that the bug's return fails this test", stacklevel=1)
