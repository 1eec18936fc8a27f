"""`bisect`, on real releases of ONNX Runtime."""

import json
import os
import shutil
from pathlib import Path

import downloads
import pytest
from support import CASES, assert_refused, lines_of, record_of, run, run_json

pytestmark = pytest.mark.slow

RECENT = ["--since", "1.26.0"]


@pytest.fixture(scope="module")
def bisected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bisect") / "run"
    result = run(
        "fuzz",
        "compiler",
        "--ops",
        "Relu,Clip,PRelu",
        "--seed",
        1,
        "--cases",
        1500,
        "--jobs",
        1,
        "--out",
        folder,
    )
    assert f"`jostle bisect {folder}`" in result.stdout.splitlines()[-1]
    result = run("bisect", folder, *RECENT, "--json")
    assert result.returncode == 0, result.stderr
    return folder, {line["id"]: line for line in lines_of(result)}


def test_it_names_the_fix_in_the_finding_and_in_every_report(bisected):
    folder, lines = bisected
    line = lines["prelu-wrong-result-247aa20b"]
    assert list(line) == ["id", "newest", "fails_on_newest", "first_bad", "fixed_in"]
    assert (line["fails_on_newest"], line["first_bad"], line["fixed_in"]) == (False, None, "1.27.0")
    finding = folder / "findings" / line["id"]
    assert record_of({"path": finding})["releases"]["fixed_in"] == "1.27.0"
    with (finding / "report.md").open("a") as report:
        report.write("My own note.\n")
    assert "fixed in 1.27.0" in run("bisect", finding, *RECENT).stdout
    text = (finding / "report.md").read_text()
    assert (text.count("fixed in 1.27.0"), text.endswith("My own note.\n")) == (1, True)
    for name in ("markdown", "sarif", "junit"):
        assert "fixed in 1.27.0" in run("report", folder, "--format", name).stdout
    summary = json.loads(run("report", folder, "--format", "json").stdout)
    assert "1.27.0" in [each["releases"]["fixed_in"] for each in summary["findings"]]
    assert "fixed in 1.27.0" in Path(run("report", folder).stdout.strip()).read_text()


def test_a_narrower_search_keeps_what_was_known(bisected, tmp_path):
    finding = shutil.copytree(bisected[0] / "findings" / "prelu-wrong-result-247aa20b", tmp_path / "copy")
    (line,) = lines_of(run("bisect", finding, "--since", "1.28", "--installed", "--json"))
    assert line == bisected[1][line["id"]]
    assert "fixed in 1.27.0" in (finding / "report.md").read_text()


def test_a_file_that_is_no_model_is_not_blamed_on_releases(tmp_path):
    (tmp_path / "junk.onnx").write_text("junk")
    result = run("bisect", tmp_path / "junk.onnx", CASES / "bugs" / "prelu-infinity", *RECENT, "--json")
    assert (result.returncode, len(lines_of(result))) == (2, 1)
    assert (result.stderr.count("junk.onnx"), "Skipped" in result.stderr) == (1, False)


def test_a_table_of_versions_marks_fixes(bisected):
    table = run("replay", bisected[0], "--target", "onnxruntime==1.27.0", "--target", "onnxruntime").stdout
    rows = {line.split()[0]: line.split()[1:] for line in table.splitlines() if line}
    assert rows["prelu-wrong-result-247aa20b"] == ["pass", "(fixed)", "wrong-result"]
    assert (int(rows["Fixed"][0]) > 0, rows["Regressions"]) == (True, ["0", "0"])


def test_a_release_that_needs_an_older_numpy_runs():
    downloads.set_up("onnxruntime==1.16.3")
    assert (
        run("check", CASES / "bugs" / "relu-clip-float64", "--target", "onnxruntime==1.16.3").returncode == 1
    )


def test_the_newest_release_gets_no_advice(tmp_path):
    downloads.set_up("onnxruntime==latest")
    result = run(
        "fuzz",
        "compiler",
        "--target",
        "onnxruntime==latest",
        "--ops",
        "LRN,Relu",
        "--cases",
        99,
        cwd=tmp_path,
    )
    assert (result.returncode, "bisect" in result.stdout) == (0, False)


def test_a_release_that_does_not_start_is_skipped_and_named(bisected, tmp_path):
    real = Path(os.environ["JOSTLE_CACHE"], "python", "onnxruntime-1.27.0")
    (tmp_path / "python").mkdir()
    (tmp_path / "python" / real.name).symlink_to(real)
    broken = tmp_path / "python" / "onnxruntime-1.26.1"
    (broken / "bin").mkdir(parents=True)
    (broken / ".complete").touch()
    shutil.copy("/bin/false", broken / "bin" / "python")
    variables = os.environ | {"JOSTLE_CACHE": str(tmp_path), "PIP_NO_INDEX": "1"}
    result = run("bisect", CASES / "bugs" / "prelu-infinity", "--json", env=variables)
    (line,) = lines_of(result)
    assert (result.returncode, line["newest"], line["fails_on_newest"], line["fixed_in"]) == (
        0,
        None,
        None,
        None,
    )
    assert "Skipped 1.26.1" in result.stderr
    assert (
        "fixed by 1.27.0"
        in run("bisect", CASES / "bugs" / "prelu-infinity", "--installed", env=variables).stdout
    )


def test_what_has_no_releases_is_refused(tmp_path):
    case = CASES / "bugs" / "prelu-infinity"
    assert_refused(run("bisect", tmp_path / "absent"), "absent")
    assert_refused(run("bisect", case, "--target", tmp_path / "mine.py"), "no releases")
    assert_refused(run("bisect", case, "--since", "99", "--installed"), "since 99")
    old = shutil.copytree(CASES.parent / "old_runs" / "format-1", tmp_path / "old")
    assert_refused(run("bisect", next((old / "model" / "findings").iterdir())), "no release")
    assert_refused(run("bisect", old / "compiler", "--target", "tvm"), "a finding of onnxruntime")
    (tmp_path / "jostle.toml").write_text('target = "openvino"')
    assert "of onnxruntime" in run("bisect", case, "--installed", "--since", "1.26", cwd=tmp_path).stderr
    assert_refused(run("bisect", old / "library"), "cannot install")
    assert (
        run_json("fuzz", "compiler", "--ops", "Neg", "--cases", 5, "--out", tmp_path / "run")["findings"]
        == []
    )
    assert run("bisect", tmp_path / "run").returncode == 4
