"""The page on model runs, and `compare` on a model."""

import base64
import csv
import html
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from shapes_example import CLASSES, IMAGES, MODEL, edited, fuzz, with_weights
from support import assert_refused, record_of, run, run_json, run_script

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
    run_json(
        "fuzz", "model", MODEL, "--data", IMAGES, "--cases", 1000, "--seed", 1, "--out", tmp_path / "run"
    )
    result = run("replay", tmp_path / "run", "--target", "tvm")
    assert (result.returncode, "--target is for" in result.stderr) == (2, True)


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    """The summary of a run with the camera's changes."""
    return fuzz(
        tmp_path_factory.mktemp("usual") / "run", MODEL, IMAGES, "--set", "mutations=fog,zoom", cases=8000
    )


def test_findings_are_grouped_by_cause_with_the_confidence_before_and_after(usual):
    records = [record_of(finding) for finding in usual["findings"]]
    assert sum(cause["seeds"] for cause in usual["causes"]) == len(records)
    top = usual["causes"][0]
    members = [
        r
        for r in records
        if (r["cause"], r["label_name"], *r["prediction_names"])
        == (top["change"], top["label"], top["answer"])
    ]
    assert top["title"] == f"{top['change']} turns {top['label']} into {top['answer']}: {len(members)} images"
    page = Path(run("report", usual["path"]).stdout.strip()).read_text()
    titles = re.findall("<h2>(.*)</h2>", page)
    assert (titles[0], titles[-2:], top["title"] in page) == (
        "Models",
        ["Coverage over time", "Naturalness"],
        True,
    )
    session = onnxruntime.InferenceSession(MODEL)
    for finding, record in zip(usual["findings"], records, strict=True):
        stated = {"seed": record["seed_confidence"], "mutant": record["label_confidence"]}
        if "clear" in record:
            stated["clear"] = record["clear"]["label_confidence"]
            assert record["clear"]["margin"] < record["margin"] < 0
        for name, confidence in stated.items():
            odds = np.exp(session.run(None, {"pixels": np.load(Path(finding["path"]) / f"{name}.npy")})[0][0])
            assert confidence == pytest.approx(odds[record["label"]] / odds.sum(), abs=1e-4)
    assert sum("clear" in record for record in records) > len(records) / 4


def test_a_finding_is_fixed_only_if_its_clear_mutant_is(usual, tmp_path):
    finding = next(each for each in usual["findings"] if "clear" in record_of(each))
    record = record_of(finding)
    lift = [-(record["margin"] + record["clear"]["margin"]) / 2 * (i == record["label"]) for i in range(5)]
    nudging = f"lift = Constant<value_floats = {[float(each) for each in lift]}>() y = Add(logits, lift)"
    nudged = edited(tmp_path / "nudged.onnx", after=nudging, outputs="float[N,5] y")
    result = run("replay", finding["path"], "--model", nudged)
    assert (result.returncode, record["clear"]["change"] in result.stdout) == (1, True)
    assert re.search(r"An unrelated model .* about \d+%", result.stdout)
    assert run_script(Path(finding["path"]) / "repro.py", sys.executable, nudged).returncode == 1


def test_a_page_of_several_models_gives_each_its_own_figures(usual, tmp_path):
    other = with_weights(tmp_path / "other.onnx", lambda weights: weights.round(1))
    second = fuzz(tmp_path / "run", other, IMAGES, "--preprocess", "unit")
    run("report", usual["path"], second["path"], "--out", tmp_path / "both.html", check=True)
    page = (tmp_path / "both.html").read_text()
    for name, summary in (("model.onnx", usual), ("other.onnx", second)):
        assert re.search(
            f"{name}[^<]*</th><td>images</td><td>{100 * summary['accuracy']:.1f}% of 60 images</td>"
            f"<td>{summary['seeds']}</td><td>{summary['seeds_broken']}</td>",
            page,
        )
    assert page.count('class="exhibit"') == usual["seeds_broken"] + second["seeds_broken"]
