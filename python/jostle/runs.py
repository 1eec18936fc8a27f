"""Reading what `jostle fuzz` has stored."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jostle import _core
from jostle.jobs import StrPath


@dataclass(frozen=True)
class Finding:
    id: str
    kind: str
    title: str
    #: The folder with report.md and repro.py, and for a compiler `case`.
    path: Path
    #: How many cases showed it.
    count: int
    #: Whether the run's --known file lists it.
    known: bool
    #: "high", "medium" or "low".
    severity: str = "medium"

    @property
    def record(self) -> dict[str, Any]:
        """Its finding.json."""
        return dict(json.loads((self.path / "finding.json").read_bytes()))


@dataclass(frozen=True)
class Run:
    path: Path
    #: "compiler", "library" or "model".
    fuzzer: str
    target: str
    cases: int
    cpu_seconds: float
    skipped: Mapping[str, int]
    #: Why too little was judged for the run to pass, or None.
    shortfall: str | None
    findings: list[Finding] = field(repr=False)
    options: Mapping[str, Any] = field(repr=False)
    #: All that `fuzz --json` prints.
    summary: Mapping[str, Any] = field(repr=False)

    @property
    def passed(self) -> bool:
        """Whether `--fail-on-findings` would exit 0: enough was judged, and every finding is known."""
        return self.shortfall is None and all(finding.known for finding in self.findings)


def open_run(folder: StrPath) -> Run:
    """The run as it stands now. It may still be going on."""
    summary = json.loads(_core.read_run(folder))
    findings = [
        Finding(
            each["id"],
            each["kind"],
            each["title"],
            Path(each["path"]),
            each["count"],
            each["known"],
            each["severity"],
        )
        for each in summary["findings"]
    ]
    shared = {
        key: summary[key] for key in ("fuzzer", "target", "cases", "cpu_seconds", "skipped", "shortfall")
    }
    return Run(
        Path(summary["path"]), findings=findings, options=summary.pop("options"), summary=summary, **shared
    )
