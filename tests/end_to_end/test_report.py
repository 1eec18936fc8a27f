"""`compare`, and the HTML page."""

import csv
import html
import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import assert_refused, run, run_json

pytestmark = pytest.mark.slow

STRATEGIES = ["jostle", "nnsmith", "graphfuzzer", "lemon"]


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare") / "a-folder.html"
    return folder, run_json(
        "compare", "--cases", 80, "--repeats", 2, "--seed", 1, "--jobs", 1, "--out", folder
    )


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_every_strategy_runs_and_the_plots_hold_its_figures(comparison):
    folder, summary = comparison
    assert [(each["strategy"], each["repeat"]) for each in summary["runs"]] == [
        (name, repeat) for repeat in (1, 2) for name in STRATEGIES
    ]
    for name, column, figure in [
        ("coverage-over-time", "blocks", lambda each: each["blocks"]),
        ("coverage-over-cases", "blocks", lambda each: each["blocks"]),
        ("findings-over-time", "findings", lambda each: len(each["findings"])),
    ]:
        last = {
            (row["series"], int(row["repeat"])): int(row[column])
            for row in rows_of(folder / "plots" / f"{name}.csv")
        }
        assert last == {(each["strategy"], each["repeat"]): figure(each) for each in summary["runs"]}
    regions = rows_of(folder / "plots" / "coverage-venn.csv")
    for each in summary["runs"]:
        assert each["cases"] > 60
        assert (
            5000
            < each["blocks"]
            <= sum(int(row["count"]) for row in regions if row[f"in {each['strategy']}"] == "1")
        )
    drawings = list((folder / "plots").glob("*.svg"))
    assert len(drawings) == 7
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in drawings)


def test_the_page_is_self_contained_and_shows_each_finding(comparison):
    page = Path(comparison[1]["report"]).read_text()
    assert not re.search(r"""<script|(src|href)=["'](?!#|data:)|url\(|@import""", page)
    findings = comparison[1]["runs"][0]["findings"]
    assert findings
    for finding in findings:
        card = page.split(f'id="{finding["id"]}"')[1].split('<details class="card')[0]
        assert "<svg" in card
        assert (Path(finding["path"]) / "repro.py").read_text() in html.unescape(card)
        assert "Expected" in card or finding["kind"] != "wrong-result"


@pytest.mark.parametrize("width", [360, 1200])
def test_the_page_fits_the_window_in_a_browser(comparison, tmp_path, width):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    # Headless windows have a least width, which a frame does not.
    page = Path(comparison[1]["report"]).read_text().replace("<details", "<details open")
    measure = "document.title = this.contentDocument.documentElement.scrollWidth"
    frame = f'<iframe width="{width}" onload="{measure}" srcdoc="{html.escape(page)}"></iframe>'
    (tmp_path / "frame.html").write_text(frame)
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
    ]
    result = subprocess.run(
        ["chromium", *options, tmp_path / "frame.html"], capture_output=True, text=True, timeout=120
    )
    assert width - 20 <= int(re.search(r"<title>(\d+)</title>", result.stdout)[1]) <= width


def test_stored_text_stays_text_and_a_deleted_finding_is_no_error(comparison, tmp_path):
    folder = shutil.copytree(comparison[0] / "jostle-1", tmp_path / "run")
    first, second, *_ = (folder / "findings").iterdir()
    record = json.loads((first / "finding.json").read_text())
    record["detail"] = record["graph"][0]["label"] = "<img src=x>{{ title }}"
    (first / "finding.json").write_text(json.dumps(record))
    shutil.rmtree(second)
    assert run("report", folder, "--out", tmp_path / "page.html").stdout == f"{tmp_path / 'page.html'}\n"
    page = (tmp_path / "page.html").read_text()
    assert "<img" not in page
    assert html.unescape(page).count(record["detail"]) == 2
    assert "cannot be read" in page
    assert (tmp_path / "page-plots" / "coverage-over-time.svg").exists()


def test_a_comparison_resumes_with_its_own_options(tmp_path):
    first = run_json("compare", "--strategy", "GraphFuzzer,lemon", "--cases", 5, cwd=tmp_path)
    more = run_json("compare", "--resume", "--cases", 9, cwd=tmp_path)
    assert [each["cases"] + sum(each["skipped"].values()) for each in more["runs"]] == [9, 9]
    assert run("report", cwd=tmp_path).stdout.strip() in first["report"]


def test_mistakes_are_refused_before_any_time_is_spent(tmp_path):
    assert_refused(
        run("compare", "--strategy", "jostle", "--strategy", "lime", "--out", tmp_path / "out"), "lime"
    )
    assert not (tmp_path / "out").exists()
    assert_refused(
        run("fuzz", "compiler", "--strategy", "jostle", "--strategy", "lemon", cwd=tmp_path), "compare"
    )
    assert_refused(run("report", tmp_path), "neither a run")
    (tmp_path / "run.db").write_text("This is no database, however long it goes on." * 10)
    assert_refused(run("report", tmp_path), "damaged")
