"""What is made to be committed, pasted or uploaded holds nothing private."""

import os
import shutil
from pathlib import Path

import library_support
import numpy as np
import onnx
import pytest
import shapes_example
from harness import generate
from onnx import numpy_helper
from support import assert_refused, model_of, run, run_json, run_script, write_adapter


def contents(*folders):
    return b"".join(file.read_bytes() for folder in folders for file in folder.rglob("*") if file.is_file())


@pytest.fixture(scope="module")
def at_home(tmp_path_factory):
    """A home folder with an adapter whose errors name it, a library and a model, and a run on each."""
    home = tmp_path_factory.mktemp("_alice@work")
    variables = {"HOME": str(home)}
    fault = "if 'Abs' in operators and len(model.graph.node) > 1: raise RuntimeError(f'see {__file__}')"
    options = ["--target", write_adapter(home / "mine.py", fault), "--ops", "Abs", "--nodes", 2, "--cases", 4]
    run_json("fuzz", "compiler", *options, "--out", home / "runs" / "a", env=os.environ | variables)
    shutil.copytree(library_support.LIBRARIES, home / "lib")
    library_support.fuzz(home / "runs" / "b", "--cases", 100, PYTHONPATH=str(home / "lib"), **variables)
    shapes = shutil.copytree(shapes_example.SHAPES, home / "shapes")
    options = [shapes / "model.onnx", "--data", shapes / "images", "--cases", 100, "--seed", 1]
    run_json("fuzz", "model", *options, "--out", home / "runs" / "c", env=os.environ | variables)
    assert all(list(home.glob(f"runs/{name}/findings/*")) for name in "abc")
    return home


def test_the_home_folder_is_in_nothing_that_is_shared(at_home, tmp_path):
    def jostle(*words):
        result = run(*words, cwd=tmp_path, env=os.environ | {"HOME": str(at_home)})
        assert result.returncode == 0, result.stderr

    jostle("accept", at_home / "runs", "--reason", "filed")
    for out in ("a.sarif", "a.xml", "a.md", "tests/test_a.py"):
        jostle("report", at_home / "runs", "--out", out)
    jostle("report", at_home / "runs" / "a", "--out", "a.html")
    reports = b"".join(file.read_bytes() for file in at_home.glob("runs/*/findings/*/report.md"))
    assert b"alice" not in reports + contents(tmp_path)


def test_a_copy_of_a_script_still_runs(at_home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(at_home))
    run("report", at_home / "runs" / "a", at_home / "runs" / "c", "--out", tmp_path / "test_a.py")
    for script in sorted(tmp_path.glob("findings/*/repro.py"))[:2]:
        result = run_script(script)
        assert (result.returncode, "No such file" in result.stderr) == (1, False)


@pytest.mark.parametrize("name", ["notes.txt", "repro.py", "case/model.onnx", "folder"])
def test_no_link_in_a_finding_is_followed(at_home, tmp_path, name):
    folder = shutil.copytree(at_home / "runs" / "a", tmp_path / "run")
    (tmp_path / "private").mkdir()
    (tmp_path / "private" / "file").write_text("PRIVATE")
    link = next(folder.glob("findings/*")) / name
    link.unlink(missing_ok=True)
    link.symlink_to(tmp_path / "private" / ("" if name == "folder" else "file"))
    (project := tmp_path / "project").mkdir()
    for words in (["accept", folder, "--reason", "filed"], ["report", folder, "--out", "test_a.py"]):
        assert_refused(run(*words, cwd=project), "symbolic link", Path(name).name)
    run("merge", folder, "--out", "merged", cwd=project)
    assert run("report", folder, "--out", "page.html", cwd=project).returncode == 0
    assert b"PRIVATE" not in contents(project)


@pytest.mark.parametrize("width", [4, 200])
def test_cases_hold_none_of_the_corpus_weights(tmp_path, width):
    random = np.random.default_rng(0)
    weights = {
        "w": random.normal(size=(width, width)).astype("f"),
        "b": random.normal(size=width).astype("f"),
        "q": random.integers(-128, 128, (width, width), "i1"),
        "s": np.float32(0.1),
    }
    constant = random.normal(size=width).astype("f")
    model = model_of(
        f"""g (float[2, {width}] x) => (float[2, {width}] y) {{
            c = Constant<value_floats = [{", ".join(f"{each:.9f}" for each in constant)}]>()
            h = Gemm(x, w, b) d = DequantizeLinear(q, s) m = MatMul(h, d) y = Mul(m, c) }}"""
    )
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, tmp_path / "mine.onnx")
    cases = generate(
        tmp_path / "cases", 30, 1, "--corpus", tmp_path / "mine.onnx", "--set", "corpus_chance=1"
    )
    made = contents(*cases)
    assert b"DequantizeLinear" in made
    assert b"Gemm" in made
    floats = [*weights["w"][:4, :4].flat, *weights["b"][:4], *constant[:4]]
    assert not any(each.tobytes() in made for each in floats)
    assert not any(row[:4].tobytes() in made for row in weights["q"][:4])
