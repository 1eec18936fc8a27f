"""What is made to be committed, pasted or uploaded holds nothing private."""

import json
import os
import shutil
from pathlib import Path

import library_support
import numpy as np
import onnx
import pytest
import reviews_example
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
    options = [
        shapes / "model.onnx",
        "--data",
        shapes / "images",
        "--cases",
        100,
        "--seed",
        1,
        *shapes_example.NSGEN,
    ]
    run_json("fuzz", "model", *options, "--out", home / "runs" / "c", env=os.environ | variables)
    assert all(list(home.glob(f"runs/{name}/findings/*")) for name in "abc")
    return home


@pytest.mark.slow
def test_the_home_folder_is_in_nothing_that_is_shared(at_home, tmp_path):
    def jostle(*words):
        result = run(*words, cwd=tmp_path, env=os.environ | {"HOME": str(at_home)})
        assert result.returncode == 0, result.stderr

    jostle("accept", at_home / "runs", "--reason", "filed")
    for out in ("a.sarif", "a.xml", "a.md", "a.json", "tests/test_a.py"):
        jostle("report", at_home / "runs", "--out", out)
    jostle("report", at_home / "runs" / "a", "--out", "a.html")
    reports = b"".join(file.read_bytes() for file in at_home.glob("runs/*/findings/*/report.md"))
    assert b"alice" not in reports + contents(tmp_path)
    inside = run(
        "report", "a", "--format", "json", cwd=at_home / "runs", env=os.environ | {"HOME": str(at_home)}
    )
    assert "alice" not in inside.stdout
    assert (at_home / "runs" / json.loads(inside.stdout)["findings"][0]["path"]).is_dir()


def test_a_copy_of_a_script_still_runs(at_home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(at_home))
    run("report", at_home / "runs" / "a", at_home / "runs" / "c", "--out", tmp_path / "test_a.py")
    for name in "ac":
        finding = min((at_home / "runs" / name / "findings").iterdir())
        result = run_script(tmp_path / "findings" / finding.name / "repro.py")
        assert (result.returncode, "No such file" in result.stderr) == (1, False)
    assert {file.suffix for file in tmp_path.glob("findings/*/*") if file.is_file()} <= {
        ".json",
        ".md",
        ".py",
    }


def test_no_report_or_export_quotes_a_text(tmp_path):
    model = reviews_example.write_classifier(tmp_path / "net", "attention")
    data = shutil.copy(reviews_example.REVIEWS, tmp_path)
    summary = run_json(
        "fuzz", "model", model, "--data", data, "--cases", 300, "--seed", 1, "--out", tmp_path / "run"
    )
    for out in ("a.sarif", "a.xml", "a.md", "a.json", "test_a.py"):
        assert run("report", tmp_path / "run", "--out", tmp_path / "shared" / out).returncode == 0
    shared = contents(tmp_path / "shared").decode()
    assert "“" not in shared
    for finding in summary["findings"]:
        assert (Path(finding["path"]) / "seed.txt").read_text() not in shared
    shutil.rmtree(tmp_path / "run")
    script = tmp_path / "shared" / "findings" / summary["findings"][0]["id"] / "repro.py"
    assert run_script(script).returncode == 1
    Path(data).unlink()
    assert run_script(script).returncode == 2


def test_the_export_of_a_perturbation_runs_the_script_in_its_run(tmp_path):
    shapes_example.fuzz(tmp_path / "run", shapes_example.MODEL, shapes_example.IMAGES, "--method", "pgd")
    run("report", tmp_path / "run", "--out", tmp_path / "tests" / "test_a.py")
    script = next(tmp_path.glob("tests/findings/*/repro.py"))
    assert (run_script(script).returncode, list(tmp_path.glob("tests/**/*.npy"))) == (1, [])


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


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("a", "findings"), ("a", "findings/*"), ("c", "findings/*"), ("c", "findings/*/finding.json")],
)
def test_a_finding_that_is_a_link_is_not_copied(at_home, tmp_path, name, pattern):
    folder = shutil.copytree(at_home / "runs" / name, tmp_path / "run")
    link = min(folder.glob(pattern))
    link.symlink_to(link.rename(tmp_path / "private"))
    for words in (
        ["accept", folder, "--reason", "filed"],
        ["accept", f"{min(folder.glob('findings/*'))}/", "--reason", "filed"],
        ["report", folder, "--out", "tests/test_a.py"],
        ["merge", folder, "--out", "merged"],
    ):
        assert_refused(run(*words, cwd=tmp_path), "symbolic link")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["private", "run"]


@pytest.mark.parametrize("name", ["corpus", "corpus/00000099", "corpus/00000099/notes.txt"])
def test_merge_follows_no_link_among_the_cases(at_home, tmp_path, name):
    folder = shutil.copytree(at_home / "runs" / "b", tmp_path / "run")
    shutil.rmtree(folder / "corpus")
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).symlink_to(at_home / "runs" / "b" / "corpus")
    assert_refused(run("merge", folder, "--out", tmp_path / "merged"), "symbolic link")
    assert not (tmp_path / "merged").exists()


@pytest.mark.parametrize(
    ("words", "link"),
    [
        ("accept run --reason filed", "jostle-known"),
        ("accept run --reason filed", "jostle-known/{id}"),
        ("accept run --reason filed", "jostle-known.toml"),
        ("report run --out test_a.py", "findings"),
        ("report run", "run/plots"),
        ("report run --out page.html", "page-plots"),
    ],
)
def test_nothing_is_written_through_a_link(at_home, tmp_path, words, link):
    folder = shutil.copytree(at_home / "runs" / "a", tmp_path / "project" / "run")
    (outside := tmp_path / "outside").mkdir()
    (outside / "empty").touch()
    path = folder.parent / link.format(id=min(folder.glob("findings/*")).name)
    path.parent.mkdir(exist_ok=True)
    path.symlink_to(outside / "empty" if path.suffix == ".toml" else outside)
    assert_refused(run(*words.split(), cwd=folder.parent), "symbolic link")
    assert (os.listdir(outside), contents(outside)) == (["empty"], b"")


@pytest.mark.parametrize(
    ("words", "place"), [("accept --reason filed", "jostle-known"), ("report --out test_a.py", "findings")]
)
def test_a_copy_replaces_only_an_earlier_copy(at_home, tmp_path, words, place):
    folder = at_home / "runs" / "a"
    mine = tmp_path / place / min(folder.glob("findings/*")).name
    mine.mkdir(parents=True)
    (mine / "notes.txt").write_text("precious")
    assert_refused(run(*words.split(), folder, cwd=tmp_path), "not an earlier copy")
    assert (mine / "notes.txt").exists()
    (mine / "finding.json").touch()
    assert run(*words.split(), folder, cwd=tmp_path).returncode == 0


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


def test_cases_do_not_hold_the_pattern_of_binary_ternary_or_pruned_weights(tmp_path):
    random = np.random.default_rng(0)
    bits = random.integers(0, 2, (5, 16, 16))
    weights = {
        "binary": bits[0].astype("f"),
        "signs": (2 * bits[1] - 1).astype("f"),
        "ternary": (bits[2] * random.choice([-1, 1], (16, 16))).astype("f"),
        "pruned": (bits[3] * random.normal(size=(16, 16))).astype("f"),
        "kept": bits[4].astype(bool),
        "causal": np.tril(np.ones((16, 16), "f")),
    }
    model = model_of(
        """g (float[16, 16] x) => (float[16, 16] y) { a = MatMul(x, binary) b = MatMul(a, signs)
            c = MatMul(b, ternary) d = MatMul(c, pruned) e = Where(kept, d, x) y = Mul(e, causal) }"""
    )
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, tmp_path / "mine.onnx")
    cases = generate(
        tmp_path / "cases", 20, 1, "--corpus", tmp_path / "mine.onnx", "--set", "corpus_chance=1"
    )
    graphs = [onnx.load(case / "model.onnx").graph for case in cases]
    stored = [numpy_helper.to_array(each) for graph in graphs for each in graph.initializer]
    patterns = [
        each > 0 if each.min() == -1 and each.all() else each != 0
        for each in stored
        if each.shape == (16, 16)
    ]
    assert any((pattern == weights["causal"]).all() for pattern in patterns)
    assert max((pattern == secret).mean() for pattern in patterns for secret in bits) < 0.7
