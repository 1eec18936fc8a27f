"""A target that its machine has let down is status 3, and never a finding."""

import os
import sys

import downloads
import numpy as np
import pytest
from support import lines_of, model_of, run, run_json, write_adapter, write_case

FEW = ["--ops", "Sin,Neg,Abs", "--nodes", 3, "--cases", 20, "--seed", 1, "--jobs", 1]
NO_LIBRARY = "libcudnn.so.9: cannot open shared object file: No such file or directory"
# From its first Sin with a neighbour, which no probe has, it is broken for good.
BREAKS = """if {{"Sin"}} < set(operators) - {{"Constant"}}: open(__file__ + ".broken", "w")
    if os.path.exists(__file__ + ".broken"): {}"""


@pytest.fixture
def sine(tmp_path):
    model = model_of("g (float[3] x) => (float[3] y) { a = Neg(x)\n y = Sin(a) }")
    return write_case(tmp_path / "case", model, np.float32([1, 2, 3]))


def assert_broken(result, words):
    assert (result.returncode, words in result.stderr) == (3, True), result.stdout + result.stderr


def planted(folder, code):
    """An environment in which each Python runs `code` first."""
    (folder / "sitecustomize.py").write_text(code)
    return os.environ | {"PYTHONPATH": str(folder)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (BREAKS.format('raise RuntimeError("the licence server is gone")'), "licence server"),
        (BREAKS.format("os.abort()"), "SIGABRT"),
        ('if "Sin" in operators: shutil.rmtree(os.environ["JOSTLE_SCRATCH"])', "scratch folder"),
        ('if "Sin" in operators: os.write(os.open("/dev/full", os.O_WRONLY), b"x")', "No space left"),
        ('if "Sin" in operators: ctypes.CDLL("libabsent.so")', "libabsent.so"),
        (f'if "Sin" in operators: print("{NO_LIBRARY}", flush=True); os.abort()', "libcudnn"),
    ],
)
def test_an_environment_that_breaks_in_a_run(tmp_path, change, words):
    adapter = write_adapter(tmp_path / "mine.py", change, "import ctypes, shutil")
    assert_broken(run("fuzz", "compiler", "--target", adapter, *FEW, "--out", tmp_path / "run"), words)
    assert not list(tmp_path.glob("run/findings/*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ('if "Sin" in operators: onnx.spoilt = True\n    assert not hasattr(onnx, "spoilt")', "error"),
        (f'if "Sin" in operators: print("{NO_LIBRARY}", flush=True); os.kill(os.getpid(), 11)', "crash"),
        (BREAKS.format("raise NotImplementedError"), "unsupported"),
        (BREAKS.format('model.graph.node[0].op_type = "Cos"'), "wrong-result"),
        (
            'if "Sin" in operators and not os.path.exists(__file__ + "1"): '
            'open(__file__ + "1", "w"); os.kill(os.getpid(), 9)',
            "pass",
        ),
    ],
)
def test_what_is_no_broken_environment(tmp_path, sine, change, verdict):
    result = run("check", "--json", sine, "--target", write_adapter(tmp_path / "mine.py", change))
    assert [line["verdict"] for line in lines_of(result)] == [verdict], result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("python", [False, True])
def test_a_built_in_adapter_that_cannot_load_its_library(tmp_path, sine, python):
    own = str(downloads.set_up("openvino"))
    (tmp_path / "openvino.py").write_text("import ctypes\nctypes.CDLL('libabsent.so')")
    options = ["--target", "openvino", *(["--python", own] if python else [])]
    assert_broken(run("check", sine, *options, env=planted(tmp_path, "")), "libabsent.so")


def test_a_python_without_the_target_is_the_users_mistake(sine):
    result = run("check", sine, "--target", "openvino", "--python", sys.executable)
    assert (result.returncode, "No module named" in result.stderr) == (2, True)


@pytest.mark.slow
def test_a_built_in_adapter_whose_plugin_is_lost(tmp_path):
    downloads.set_up("openvino")
    code = """import sys
if "openvino" in sys.prefix:
    sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None
    import openvino
    compile_model = openvino.Core.compile_model
    openvino.Core.compile_model = lambda core, model, *_: compile_model(core, model, "LOST")
"""
    options = ["--target", "openvino", *FEW, "--out", tmp_path / "run"]
    assert_broken(run("fuzz", "compiler", *options, env=planted(tmp_path, code)), "LOST")
    assert not list(tmp_path.glob("run/findings/*"))


def test_a_build_of_onnx_runtime_that_runs_nothing(sine):
    assert_broken(run("check", sine, "--set", "session.load_model_format=ORT"), "cannot run even")


def test_a_night_of_refusals_narrows_no_later_run(tmp_path):
    change = 'if os.environ.get("REFUSED", "-") in "".join(operators): raise NotImplementedError'
    options = ["fuzz", "compiler", "--target", write_adapter(tmp_path / "mine.py", change), *FEW]
    night = run(*options, "--json", "--out", tmp_path / "night", env=os.environ | {"REFUSED": ""})
    assert lines_of(night)[0]["skipped"] == {"unsupported": 20}
    assert run_json(*options, "--out", tmp_path / "day")["skipped"].get("unsupported", 0) < 10
