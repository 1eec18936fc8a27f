"""Runs that earlier releases stored must open whole, and those of later ones must be refused."""

import contextlib
import json
import shutil
import sqlite3
import sys
from pathlib import Path

import jostle
import library_support
import pytest
from harness import ROOT, attempts
from support import assert_refused, lines_of, run, run_json

STORED = ROOT / "tests" / "old_runs"
RUNS = sorted(path.parent for path in STORED.glob("*/*/run.db"))
# What stands in the stored files for the paths of the machine that made them.
PLACES = {"/CHECKOUT": str(ROOT), "/ENVIRONMENT": sys.prefix}


def execute(folder, *statement):
    with contextlib.closing(sqlite3.connect(folder / "run.db", isolation_level=None)) as database:
        database.execute(*statement)


def move(folder, places):
    """Replaces the start of each path in the run."""
    for old, new in places.items():
        execute(folder, "UPDATE facts SET json = replace(json, ?, ?)", (old, new))
        for file in folder.glob("findings/*/*"):
            if file.suffix in (".json", ".md", ".py"):
                file.write_text(file.read_text().replace(old, new))


@pytest.fixture(params=RUNS, ids=[str(path.relative_to(STORED)) for path in RUNS])
def old(request, tmp_path):
    """A copy of the run, its summary of then, and the variables that let Jostle find its library."""
    folder = shutil.copytree(request.param, tmp_path / request.param.name)
    move(folder, PLACES)
    summary = json.loads(request.param.with_suffix(".json").read_text())
    return folder, summary, library_support.environment(request.param.parent)


def outcome(summary):
    findings = [[each[key] for key in ("id", "kind", "title", "count")] for each in summary["findings"]]
    return summary["cases"], summary["skipped"], findings


def test_each_fuzzer_has_a_stored_run():
    assert {path.name for path in RUNS} == {"compiler", "library", "model"}


def test_it_is_reported_and_merged_as_it_was(old, tmp_path):
    folder, summary, _ = old
    ids = [each["id"] for each in summary["findings"]]
    assert ids
    assert outcome(json.loads(run("report", folder, "--format", "json").stdout)) == outcome(summary)
    assert outcome(run_json("merge", folder, "--out", tmp_path / "merged")) == outcome(summary)
    assert [each.record["id"] for each in jostle.open_run(folder).findings] == ids
    page = Path(run("report", folder).stdout.strip()).read_text()
    assert all(f'id="{name}"' in page for name in ids)
    assert "cannot be read" not in page


@pytest.mark.slow
def test_its_findings_replay_and_it_resumes(old):
    folder, summary, variables = old
    replayed = run("replay", folder, "--json", env=variables)
    assert replayed.returncode == 1, replayed.stderr
    assert [each["verdict"] != "pass" for each in lines_of(replayed)] == [True] * len(summary["findings"])
    budget = attempts(summary) + 20
    later = run_json("fuzz", folder.name, "--resume", "--cases", budget, "--out", folder, env=variables)
    assert attempts(later) == budget
    assert {each["id"] for each in summary["findings"]} <= {each["id"] for each in later["findings"]}


def test_a_run_of_a_later_format_is_refused_and_left_as_it_is(old, tmp_path):
    folder, _, variables = old
    execute(folder, "PRAGMA user_version = 99")
    before = (folder / "run.db").read_bytes()
    for words in (
        ["report", folder],
        ["merge", folder, "--out", tmp_path / "merged"],
        ["accept", folder, "--reason", "filed"],
        ["fuzz", folder.name, "--resume", "--out", folder],
    ):
        assert_refused(run(*words, cwd=tmp_path, env=variables), "format 99", "later release")
    with pytest.raises(jostle.InputError, match="later release"):
        jostle.open_run(folder)
    assert (folder / "run.db").read_bytes() == before


def test_a_finding_of_a_later_format_is_refused(old):
    file = next(old[0].glob("findings/*/finding.json"))
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    assert_refused(run("replay", file.parent), "format 99", "later release")
