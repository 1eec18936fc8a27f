"""The page on model runs, and `compare` on a model."""

import base64
import csv
import html
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from shapes_example import CLASSES, IMAGES, MODEL, fuzz
from support import assert_refused, run, run_json, run_script

MARKUP = "<b>\"x\"</b> ``` '''"


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    """A run whose class names and file names hold markup, and its page."""
    folder = tmp_path_factory.mktemp("marked")
    data = shutil.copytree(IMAGES, folder / "data")
    names = [f"={number}<img src=x onerror=alert(1)>" for number in range(len(CLASSES))]
    for name, marked in zip(CLASSES, names, strict=True):
        (data / name).rename(data / marked)
    (folder / "names.txt").write_text("\n".join(names))
    model = shutil.copy(MODEL, folder / (MARKUP.replace("/", "") + ".onnx"))
    options = ["--classes", folder / "names.txt", "--criterion", "kmnc", "--save-mutants", folder / "set"]
    summary = fuzz(folder / "run", model, data, *options, cases=1200)
    return summary, Path(run("report", folder / "run").stdout.strip())


def test_the_gallery_shows_each_mutant_beside_its_original(marked_up):
    summary, page = marked_up
    text = page.read_text()
    for finding in summary["findings"]:
        exhibit = re.search(f'id="{finding["id"]}">(.*?)</figure>', text, re.DOTALL)[1]
        assert finding["title"] in html.unescape(exhibit)
        assert [base64.b64decode(each) for each in re.findall(r'base64,([^"]+)"', exhibit)] == [
            (Path(finding["path"]) / name).read_bytes()
            for name in ("seed.png", "mutant.png", "difference.png")
        ]
    for heading in (
        "Naturalness",
        "Coverage over time",
        "Confused classes",
        "rotate: failure rate by strength",
    ):
        assert heading in text
    with (page.parent / "plots" / "coverage-over-time-1.csv").open() as file:
        assert float(list(csv.DictReader(file))[-1]["coverage"]) == pytest.approx(summary["coverage"])


def test_names_stay_text(marked_up):
    summary, page = marked_up
    assert "<img src=x" not in page.read_text()
    assert "<b>" not in page.read_text()
    finding = Path(summary["findings"][0]["path"])
    assert not re.search(r"(?<!\\)<", (finding / "report.md").read_text())
    assert run_script(finding / "repro.py").stdout.startswith("label")
    assert ",=" not in (page.parent.parent / "set" / "labels.csv").read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_opens_the_page(marked_up, tmp_path):
    summary, page = marked_up
    options = [
        "--headless",
        "--no-sandbox",
        f"--user-data-dir={tmp_path}",
        "--enable-logging=stderr",
        "--dump-dom",
    ]
    result = subprocess.run(
        ["chromium", *options, page.as_uri()], capture_output=True, text=True, timeout=120
    )
    assert result.stdout.count("<img ") == 3 * summary["seeds_broken"]
    assert "CONSOLE" not in result.stderr


@pytest.mark.slow
def test_a_comparison_has_the_controls_and_equal_budgets(tmp_path):
    arguments = ["--criterion", "KMNC", "--method", "dlfuzz", "--cases", 800, "--repeats", 2, "--jobs", 1]
    result = run_json("compare", MODEL, "--data", IMAGES, *arguments, "--out", tmp_path / "out")
    runs = {(each["name"], each["repeat"]): each for each in result["runs"]}
    names = ["kmnc", "random-as-kmnc", "none", "all", "margin", "dlfuzz", "pgd"]
    assert list(runs) == [(name, repeat) for repeat in (1, 2) for name in names]
    assert {each["cases"] + sum(each["skipped"].values()) for each in runs.values()} == {800}
    guided, control = (runs[name, 1]["accepted"] / runs[name, 1]["mutants"] for name in names[:2])
    assert control == pytest.approx(guided, abs=0.08)
    assert Path(result["report"]).read_text().count('<th scope="row">random-as-kmnc</th><td>') >= 2
    table = run("compare", "--resume", "--out", tmp_path / "out").stdout
    assert all(re.search(f"^{name} ", table, re.MULTILINE) for name in names)


def test_runs_of_different_fuzzers_do_not_share_a_page(marked_up, tmp_path):
    run_json("fuzz", "compiler", "--cases", 1, "--jobs", 1, "--out", tmp_path / "run")
    assert_refused(run("report", tmp_path / "run", marked_up[1].parent), "one kind")
    assert_refused(run("fuzz", "model", "--resume", "--out", tmp_path / "run"), "fuzz compiler")


def test_another_fuzzers_option_is_refused(tmp_path):
    assert_refused(run("compare", MODEL, "--data", IMAGES, "--ops", "Add", cwd=tmp_path), "--ops is for")
    assert_refused(run("compare", "--strategy", "jostle", "--crop", 1, cwd=tmp_path), "--crop needs a MODEL")
    run_json("fuzz", "model", MODEL, "--data", IMAGES, "--cases", 100, "--seed", 1, "--out", tmp_path / "run")
    result = run("replay", tmp_path / "run", "--target", "tvm")
    assert (result.returncode, "--target is for" in result.stderr) == (2, True)
