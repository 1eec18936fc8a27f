"""Regression tests from `jostle report --format pytest`.

Each folder in findings/ is one test, which fails while its bug exists in the Python that runs pytest. A
folder that holds known.txt is expected to fail. Jostle need not be installed.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import pytest

TIME_LIMIT_SECONDS = 600
FINDINGS = sorted(script.parent for script in Path(__file__).resolve().parent.glob("findings/*/repro.py"))


@pytest.mark.parametrize("finding", FINDINGS, ids=[finding.name for finding in FINDINGS])
def test_bug_is_fixed(finding: Path) -> None:
    result = subprocess.run(
        [sys.executable, "repro.py"],
        cwd=finding,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=TIME_LIMIT_SECONDS,
    )
    if result.returncode == 0:
        return
    if (finding / "known.txt").exists():
        pytest.xfail((finding / "known.txt").read_text(encoding="utf-8").strip())
    pytest.fail(f"{finding / 'repro.py'} ended with {result.returncode}:\n{result.stdout}", pytrace=False)
