"""How `report` and `accept` grow with the number of findings."""

import json
import os
import shutil
import sqlite3
from pathlib import Path

from harness import jostle, row


def multiplied(source: Path, out: Path, count: int) -> Path:
    """A copy of a run whose findings are repeated under new ids until it has `count`."""
    shutil.copytree(source, out, ignore=shutil.ignore_patterns("findings", "corpus"))
    database = sqlite3.connect(out / "run.db")
    findings = database.execute("SELECT * FROM findings").fetchall()
    patterns = dict(database.execute("SELECT finding, json FROM patterns"))
    database.executescript("DELETE FROM findings; DELETE FROM patterns")
    for index in range(count):
        original, *columns = findings[index % len(findings)]
        name = f"{original}-{index}"
        database.execute("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?)", (name, *columns))
        database.execute("INSERT INTO patterns VALUES (?, ?)", (name, patterns[original]))
        file = shutil.copytree(source / "findings" / original, out / "findings" / name) / "finding.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"id": name}))
    database.commit()
    database.close()
    return out


def cpu_seconds(*arguments: object) -> float:
    start = sum(os.times()[2:4])
    jostle(*arguments)
    return sum(os.times()[2:4]) - start


def run(scratch: Path) -> None:
    jostle("fuzz", "compiler", "--cases", 2000, "--seed", 1, "--out", scratch / "run")
    runs = [multiplied(scratch / "run", scratch / str(count), count) for count in (1000, 10000)]
    for command, *options in (
        ["report", "--out", "{}.html"],
        ["accept", "--reason", "old", "--known", "{}-known.toml"],
    ):
        few, many = (cpu_seconds(command, each, *(word.format(each) for word in options)) for each in runs)
        row(f"{command}: CPU-seconds for 1,000 and 10,000", f"{few:.2f}, {many:.2f} ({many / few:.1f} times)")
