"""With --baseline, only regressions are findings."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import library_support
import numpy as np
import pytest
from library_support import LIBRARIES, settings, write_programs
from support import (
    assert_refused,
    model_of,
    operators_of,
    record_of,
    run,
    run_script,
    write_adapter,
    write_case,
)

pytestmark = pytest.mark.slow

TOP = "import random, signal\ndef warm_up(): pass"
SIN_IS_COS = "[setattr(node, 'op_type', 'Cos') for node in model.graph.node if node.op_type == 'Sin']"
LACKS_TAN = "if 'Tan' in operators: raise NotImplementedError('Tan')"


def both(*changes):
    return "\n    ".join(changes)


def sides(folder, old, new):
    return [
        *("--baseline", write_adapter(folder / "old.py", old, TOP)),
        *("--target", write_adapter(folder / "new.py", new, TOP)),
    ]


def night(folder, *options, ops="Sin,Tan,Neg,Add", cases=150):
    given = ["--ops", ops, "--nodes", 4, "--cases", cases, "--jobs", 1, "--seed", 1, "--out", folder / "run"]
    result = run("fuzz", "compiler", *given, "--fail-on-findings", "--json", *options)
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


def test_an_unchanged_build_is_green_and_counts_its_failures(tmp_path):
    status, summary = night(tmp_path, "--baseline", "onnxruntime", ops="Relu,Clip,LRN,Resize,Add", cases=600)
    assert (status, summary["findings"], summary["baseline"]) == (0, [], "onnxruntime 1.26.0")
    assert summary["shared_failures"] > 20
    assert run("report", tmp_path / "run").returncode == 0
    assert "No regressions" in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.parametrize("cluster", [[], ["--cluster", "local"]], ids=["here", "cluster"])
def test_an_old_bug_in_the_same_operator_hides_no_new_one(tmp_path, cluster):
    # A reducer that forgot the baseline would end at a scalar, which both get wrong.
    rank = "len(model.graph.input[0].type.tensor_type.shape.dim)"
    old, new = (f"if model.graph.input and {rank} {test}: {SIN_IS_COS}" for test in ("< 2", "!= 2"))
    status, summary = night(tmp_path, *sides(tmp_path, old, new), *cluster, ops="Sin,Neg")
    (finding,) = summary["findings"]
    assert (status, summary["new_findings"], finding["regression"]) == (1, 1, True)
    assert summary["shared_failures"] > 0
    assert record_of(finding)["regression"] is True
    assert "It is a regression" in Path(finding["path"], "report.md").read_text()
    assert run("replay", finding["path"], "--target", tmp_path / "old.py").returncode == 0


def test_lost_support_is_a_regression_that_can_be_accepted(tmp_path):
    options = sides(tmp_path, "pass", LACKS_TAN)
    status, summary = night(tmp_path, *options)
    (finding,) = summary["findings"]
    assert (status, finding["kind"]) == (1, "error")
    assert finding["title"].startswith("Tan is no longer supported")
    assert run("replay", finding["path"], "--target", tmp_path / "new.py").returncode == 1
    assert run("accept", finding["path"], "--reason", "meant", cwd=tmp_path).returncode == 0
    status, summary = night(tmp_path / "next", *options, "--known", tmp_path / "jostle-known.toml")
    assert (status, [each["known"] for each in summary["findings"]]) == (0, [True])


def test_a_bug_in_a_new_feature_is_new_and_an_old_one_beside_it_is_not(tmp_path):
    old = both(LACKS_TAN, "if model.opset_import[0].version > 20: raise NotImplementedError", SIN_IS_COS)
    status, summary = night(tmp_path, *sides(tmp_path, old, SIN_IS_COS))
    assert (status, summary["findings"]) == (0, [])
    new = both(SIN_IS_COS, SIN_IS_COS.replace("'Sin'", "'Tan'"))
    status, summary = night(tmp_path / "next", *sides(tmp_path, old, new))
    assert [operators_of(Path(each["path"], "case")) for each in summary["findings"]] == [["Tan"]]
    assert "cannot run this case" in Path(summary["findings"][0]["path"], "report.md").read_text()


def test_an_old_fault_of_the_optimiser_is_not_new_in_a_new_opset(tmp_path):
    fuses = "if optimize and {'Sin', 'Neg'} <= set(operators): raise NotImplementedError('FusedSin')"
    old = both("if model.opset_import[0].version > 20: raise NotImplementedError", fuses)
    status, summary = night(tmp_path, *sides(tmp_path, old, fuses), ops="Sin,Neg")
    assert (status, summary["findings"]) == (0, [])
    assert summary["shared_failures"] > 0


def test_an_old_bug_is_not_new_when_it_first_shows_as_another(tmp_path):
    # Mish is of opset 18, and refuses the wrong shape that both builds give it.
    adds_axis = "[setattr(n, 'op_type', 'Flatten') for n in model.graph.node if n.op_type == 'Sin']"
    refuses = "if {'Sin', 'Mish'} <= set(operators): raise ValueError('bad rank')"
    old = both("if model.opset_import[0].version > 17: raise NotImplementedError", adds_axis)
    graph = "g (float[2] x) => (float[2] y) { t = Sin(x)  y = Mish(t) }"
    write_case(tmp_path / "kept" / "new-py" / "0", model_of(graph), np.float32([1, 2]))
    options = [*sides(tmp_path, old, both(refuses, adds_axis)), "--keep-corpus", tmp_path / "kept"]
    _, summary = night(tmp_path, *options, ops="Sin,Mish", cases=1)
    assert (summary["findings"], summary["shared_failures"]) == ([], 1)


@pytest.mark.parametrize(
    "more",
    [[], ["--set", "saved_chance=0", "--set", "avoid_known=false"], ["--cluster", "local"]],
    ids=["here", "in-order", "cluster"],
)
def test_a_regression_in_hand_when_the_time_ends_is_reported(tmp_path, more):
    slow = both(SIN_IS_COS.replace("'Cos'", "time.sleep(0.2) or 'Cos'"))
    status, summary = night(tmp_path, *sides(tmp_path, "pass", slow), "--time", "2s", *more, ops="Sin,Neg")
    assert (status, summary["new_findings"]) == (1, 1)


def test_a_race_is_new_only_if_the_baseline_never_has_it(tmp_path):
    race = f"if random.SystemRandom().random() < 0.6: {SIN_IS_COS}"
    status, summary = night(tmp_path, *sides(tmp_path, race, race), cases=300)
    assert (status, summary["findings"]) == (0, [])
    rare = race.replace("0.6", "0.15")
    status, summary = night(tmp_path / "next", *sides(tmp_path, "pass", rare), cases=400)
    (finding,) = summary["findings"]
    assert (status, record_of(finding)["tries"] > 1, "Sin" in finding["title"]) == (1, True, True)


def test_a_baseline_that_fails_what_the_target_passes_gives_no_green_night(tmp_path):
    broken = "if {'Sin', 'Tan', 'Neg'} & set(operators): raise ValueError('no')"
    status, summary = night(tmp_path, *sides(tmp_path, broken, SIN_IS_COS), cases=400)
    assert (status, "the baseline fails" in summary["shortfall"]) == (4, True)


def test_a_night_in_which_both_fail_everything_is_not_green(tmp_path):
    crash = "if 'Sin' in operators: raise ValueError('no')"
    status, summary = night(tmp_path, *sides(tmp_path, crash, crash), ops="Sin")
    assert (status, "failed on the baseline too" in summary["shortfall"]) == (4, True)


def test_a_baseline_that_cannot_serve_is_refused(tmp_path):
    (tmp_path / "libempty.so").touch()
    broken = write_adapter(tmp_path / "broken.py", "raise ValueError('no')")
    mine = ["--target", write_adapter(tmp_path / "mine.py")]
    for options, word in [
        (["--baseline", "tvm"], "another kind"),
        (["--baseline", broken], "another kind"),
        (["--baseline", "onnxruntime==0.0.1"], "jostle setup onnxruntime==0.0.1"),
        (["--baseline", "onnxruntime==new"], "no version"),
        (["--baseline", tmp_path / "libempty.so"], "libempty.so"),
        (["--baseline", tmp_path / "python"], "python"),
        (["--baseline", broken, *mine], "broken.py"),
        (["--baseline", "onnxruntime", "--target", "onnxruntime", *mine], "one --target"),
    ]:
        assert_refused(run("fuzz", "compiler", "--cases", 1, "--out", tmp_path / "run", *options), word)
        assert not (tmp_path / "run").exists()
    assert_refused(library_support.fuzz(tmp_path / "run", "--baseline", "onnxruntime"), "another kind")
    (tmp_path / "jostle.toml").write_text(f"baseline = '{sys.executable}'")
    assert_refused(run("fuzz", "compiler", cwd=tmp_path), "names a program")


def test_a_run_keeps_its_baseline(tmp_path):
    options = sides(tmp_path, SIN_IS_COS, SIN_IS_COS)
    night(tmp_path, *options, cases=20)
    resume = ["fuzz", "compiler", "--resume", "--out", tmp_path / "run", "--fail-on-findings", "--cases"]
    assert run(*resume, 60).returncode == 0
    night(tmp_path / "plain", *options[2:], cases=20)
    assert_refused(
        run("merge", tmp_path / "run", tmp_path / "plain" / "run", "--out", tmp_path / "both"), "against"
    )
    write_adapter(tmp_path / "old.py")
    assert_refused(run(*resume, 80), "baseline has changed")


def python_with(folder, source):
    """One that has this source as the library `planted`."""
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", folder], check=True
    )
    (next(folder.glob("lib/*/site-packages")) / "planted.py").write_text(source)
    return folder / "bin" / "python"


def test_a_library_has_only_its_regressions(tmp_path):
    old = (LIBRARIES / "planted.py").read_text()
    new = old.replace("if x.size == 0 and FAULTY", "if x.size in (0, 3)").replace("def jitter", "def shake")
    new = new.replace("return x * factor", "return x * factor if x.ndim < 2 else x.item()")
    programs = write_programs(
        tmp_path / "programs",
        "planted.last(np.zeros(0))",
        "planted.last(np.zeros(3))",
        "planted.countdown(np.ones(2), step=0)",
        "planted.countdown(np.ones(2), step=-1)",
        "planted.running_sum(np.arange(6.0).reshape(2, 3))",
        "planted.scale(np.ones((2, 3)))",
        "planted.jitter(np.ones(2))",
    )
    pythons = [python_with(tmp_path / name, source) for name, source in [("old", old), ("new", new)]]

    def fuzz(python, *known):
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        own = settings(evolve=False, oracles="strided", timeout_seconds=0.6)
        options = [
            "--python",
            python,
            "--baseline",
            pythons[0],
            "--corpus",
            programs,
            "--cases",
            40,
            *own,
            *known,
        ]
        return library_support.summary_of(library_support.fuzz(tmp_path / "run", *options, PYTHONPATH=""))

    quiet = fuzz(pythons[0])
    assert (quiet["findings"], quiet["shared_failures"] >= 3) == ([], True)
    findings = fuzz(pythons[1])["findings"]
    assert sorted((record_of(each)["api"], each["severity"]) for each in findings) == [
        ("planted.jitter", "medium"),
        ("planted.last", "high"),
        ("planted.scale", "medium"),
    ]
    for each in findings:
        assert [run_script(Path(each["path"], "repro.py"), python).returncode != 0 for python in pythons] == [
            False,
            True,
        ]
    assert run("accept", tmp_path / "run", "--reason", "meant", cwd=tmp_path).returncode == 0
    known = ["--known", tmp_path / "jostle-known.toml"]
    assert fuzz(pythons[1], *known)["new_findings"] == 0
    worse = new.replace("x * factor if x.ndim < 2 else x.item()", "x[1, 2, 3]")
    assert fuzz(python_with(tmp_path / "worse", worse), *known)["new_findings"] == 1


def test_a_report_says_that_the_old_library_lacks_the_function(tmp_path):
    new = (LIBRARIES / "planted.py").read_text()
    options = [
        *("--python", python_with(tmp_path / "new", new)),
        *("--baseline", python_with(tmp_path / "old", new.replace("def last", "def final"))),
        *("--corpus", write_programs(tmp_path / "programs", "planted.last(np.zeros(0))")),
        *("--cases", 1, *settings(evolve=False, oracles="strided")),
    ]
    summary = library_support.summary_of(library_support.fuzz(tmp_path / "run", *options, PYTHONPATH=""))
    (finding,) = summary["findings"]
    assert "cannot run this case" in Path(finding["path"], "report.md").read_text()


def test_a_worker_that_an_earlier_case_has_damaged_does_not_end_the_night(tmp_path):
    damage = "if 'Sin' in operators: sys.modules['numpy'].frombuffer = None"
    status, summary = night(tmp_path, *sides(tmp_path, "pass", damage), ops="Sin,Neg", cases=20)
    assert (status, summary["cases"]) == (0, 20)
