"""An accepted finding hides no regression."""

import json

import library_support
import onnx
import pytest
from faulty_support import write_faulty
from onnx import numpy_helper
from support import run, run_json

pytestmark = pytest.mark.slow

GATE = ["--known", "jostle-known.toml", "--fail-on-findings"]


def assert_wider_fault_is_new_until_accepted(folder, *options):
    """The target's fault widens when its mode is `wider`."""

    def night(name, *gate):
        return run(
            "fuzz", "compiler", *options, "--seed", 1, "--jobs", 1, "--out", name, *gate, cwd=folder
        ).returncode

    night("first")
    assert run("accept", "first", "--reason", "an edge case", cwd=folder).stdout
    assert night("same", *GATE) == 0
    (folder / "mode").write_text("wider")
    assert night("wider", *GATE) == 1
    assert run_json("merge", "same", "wider", "--out", "both", cwd=folder)["new_findings"] > 0
    run("accept", "wider", "--reason", "filed", cwd=folder)
    assert night("later", *GATE) == 0


@pytest.mark.parametrize(
    "fault",
    ["y = np.where(np.isinf(y), np.float32(7), y) if hit else y", "if hit: raise RuntimeError('bad kernel')"],
    ids=["wrong result", "error"],
)
@pytest.mark.parametrize("wider", ["True", "y.ndim == 2"], ids=["everywhere", "in matrices"])
def test_a_failure_that_lacks_a_trait_of_the_known_one_is_new(tmp_path, fault, wider):
    after = f"""if 'PRelu' not in operators or y.dtype != np.float32: return y
        wider = mode == 'wider' and {wider}
        hit = wider or np.isinf(y).any()
        {fault}
        y = y + y if wider else y"""
    options = ["--target", write_faulty(tmp_path / "mine.py", after=after), "--ops", "PRelu", "--nodes", 1]
    assert_wider_fault_is_new_until_accepted(tmp_path, *options, "--cases", 120)


def test_a_failure_in_the_place_of_a_fixed_one_is_new(tmp_path):
    after = "y = y + 1 if 'Sin' in operators and not is_mended else y"
    adapter = write_faulty(tmp_path / "mine.py", "is_mended = False", after)
    options = ["--target", adapter, "--ops", "Sin", "--nodes", 1, "--cases", 30, "--seed", 1, "--jobs", 1]
    ids = [
        each["id"] for each in run_json("fuzz", "compiler", *options, "--out", tmp_path / "first")["findings"]
    ]
    run("accept", "first", "--reason", "filed", cwd=tmp_path)
    # The accepted cases are mended, and nothing else is.
    mended = [
        numpy_helper.to_array(onnx.load_tensor(file)).tobytes()
        for file in tmp_path.glob("jostle-known/*/case/*/input_0.pb")
    ]
    write_faulty(adapter, f"is_mended = any(x.tobytes() in {mended} for x in inputs.values())", after)
    result = run("fuzz", "compiler", *options, *GATE, "--json", "--out", "next", cwd=tmp_path)
    summary = json.loads(result.stdout)
    assert (result.returncode, [each["id"] for each in summary["fixed"]]) == (1, ids)


@pytest.mark.parametrize(
    ("argument", "trait"),
    [
        ("np.array([[1.0, np.inf], [3.0, 4.0]])", "np.isinf(x).any()"),
        ("np.array([[1, 5], [3, 4]], dtype=np.int8)", "x.dtype == np.int8"),
        ("np.array([[1.0, 5.0], [3.0, 4.0]]), late=True", "late is True"),
    ],
)
@pytest.mark.parametrize("fault", ["ctypes.string_at(0)", "return x + (not x.flags.c_contiguous)"])
def test_a_librarys_failure_that_lacks_a_trait_of_the_known_one_is_new(tmp_path, argument, trait, fault):
    corpus = library_support.write_programs(tmp_path / "corpus", f"y = mine.same({argument})")

    def night(name, condition, *gate):
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.py").write_text(
            "import ctypes\nimport numpy as np\n"
            f"def same(x, late=False):\n    if {condition}: {fault}\n    return x + 0\n"
        )
        options = ["--corpus", corpus, "--cases", 1, *gate]
        result = library_support.fuzz(
            tmp_path / name / "run", *options, name="mine", PYTHONPATH=str(tmp_path / name)
        )
        assert len(json.loads(result.stdout)["findings"]) == 1
        return result.returncode

    known = ["--known", tmp_path / "known.toml"]
    night("first", trait)
    run("accept", tmp_path / "first" / "run", "--reason", "an edge case", *known)
    assert night("same", trait, *known, "--fail-on-findings") == 0
    assert night("wider", "True", *known, "--fail-on-findings") == 1
    run("accept", tmp_path / "wider" / "run", "--reason", "filed", *known)
    assert night("later", "True", *known, "--fail-on-findings") == 0


@pytest.mark.parametrize(
    ("ops", "narrow", "wide"),
    [
        pytest.param("ReduceL1,ReduceSum", "'ReduceL1' in operators", "True", id="a sibling"),
        pytest.param("Abs", "y.dtype == np.int8", "y.dtype.kind == 'i'", id="other integers"),
        pytest.param("Abs", "y.ndim > 2", "True", id="a lower rank"),
        pytest.param("Abs", "y.size > 16", "True", id="a smaller size"),
        pytest.param(
            "MaxPool",
            "any(a.name == 'strides' and max(a.ints) > 1 for a in operators['MaxPool'].attribute)",
            "True",
            id="no strides",
        ),
    ],
)
def test_a_failure_is_new_if_a_case_beside_the_known_one_now_fails(tmp_path, ops, narrow, wide):
    after = f"""if set(operators) & set('{ops}'.split(',')) and ({wide} if mode else {narrow}):
            y = y + y.dtype.type(1)"""
    options = ["--target", write_faulty(tmp_path / "mine.py", after=after), "--ops", ops, "--nodes", 1]
    assert_wider_fault_is_new_until_accepted(tmp_path, *options, "--cases", 100)


def test_a_pass_that_goes_wrong_more_widely_is_new(tmp_path):
    after = "y = np.full_like(y, 7) if optimize and 'Neg' in operators and (mode or np.isinf(y).any()) else y"
    adapter = write_faulty(tmp_path / "mine.py", after=after)
    source = adapter.read_text().replace(
        "optimize=True):", "optimize=True, without=''):\n    optimize &= not without"
    )
    adapter.write_text(source + "PASSES = ['Folding']\n")
    options = ["--target", adapter, "--ops", "Neg", "--nodes", 1, "--cases", 120, "--seed", 1, "--jobs", 1]
    (finding,) = run_json("fuzz", "compiler", *options, "--out", "first", cwd=tmp_path)["findings"]
    assert "Folding" in finding["title"]
    run("accept", "first", "--reason", "an edge case", cwd=tmp_path)
    for mode, status in (("", 0), ("wider", 1)):
        (tmp_path / "mode").write_text(mode)
        assert (
            run("fuzz", "compiler", *options, *GATE, "--out", f"night{mode}", cwd=tmp_path).returncode
            == status
        )
