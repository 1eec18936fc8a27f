"""PyTorch programs on the real torch.compile and the real exporter."""

import os
import re
import shutil
from pathlib import Path

import downloads
import pytest
from harness import FAILURES
from support import CASES, assert_refused, lines_of, record_of, run, run_json, run_script

BUGS = CASES / "pytorch" / "bugs"
COMPILE = ["--target", "torch-compile"]
NETWORK = """import torch
from layers import Block

program = torch.nn.Sequential(torch.nn.Conv2d(1, 2, 1), torch.nn.ReLU(), Block())

def inputs():
    yield (torch.randn(1, 1, 9, 5),)

if __name__ == "__main__":
    raise SystemExit("training")
"""
HALF_SUM = """import torch
program = lambda a: a.sum(-1)
def inputs():
    yield (torch.ones(2, 2).half(),)
"""
# `in` ends only when the index is out of range, so most edits of `__getitem__` make it endless.
PATCHED_SEQUENCE = """import torch
class Sequence:
    def __getitem__(self, key):
        return [1, 2][key]
sequence = Sequence()
def program(x):
    return x * (7 in sequence)
def inputs():
    for _ in range(2):
        yield (torch.ones(2),)
        Sequence.__getitem__ = lambda self, key: [7][key]
"""
LAYERS = """import torch

class Block(torch.nn.Module):
    def forward(self, x):
        return torch.nn.functional.avg_pool2d(x.tanh(), (4, 2), (3, 2), ceil_mode=True) * 2
"""


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--strategy", "programs"], "needs one target"),
        (["--strategy", "programs", *COMPILE, "--ops", "Relu"], "--ops is for ONNX graphs"),
        (["--strategy", "programs", *COMPILE, "--set", "graphs=2"], "--set graphs is not for programs"),
        ([*COMPILE, "--set", "tiers=dynamo,inducter"], "'inducter' is none of"),
        (["--target", "torch-compile==0.1"], "run `jostle setup torch==0.1`"),
    ],
)
def test_options_that_do_not_fit_are_refused(tmp_path, options, words):
    assert_refused(run("fuzz", "compiler", *options, "--out", tmp_path / "run"), words)


def test_a_program_is_not_for_a_target_of_graphs():
    assert_refused(run("check", BUGS / "unfold-gaps-zeroed", "--target", "onnxruntime"), "PyTorch program")


@pytest.mark.slow
def test_reported_bugs_fail_and_innocent_programs_pass_and_a_bad_file_stops_nothing(tmp_path):
    (tmp_path / "bad.py").write_text("def program(): pass")
    # The heap is damaged by luck, and the rest would double the time.
    bugs = [case for case in sorted(BUGS.iterdir()) if "tiled" not in case.name][::2]
    innocent = sorted((CASES / "pytorch" / "innocent").iterdir())[2:]
    result = run("check", "--json", tmp_path / "bad.py", *(case / "program.py" for case in bugs), *innocent)
    bad, *lines = lines_of(result)
    assert (result.returncode, bad["verdict"], "`inputs`" in bad["detail"]) == (2, "invalid", True)
    assert [line["verdict"] in FAILURES for line in lines] == [True] * len(bugs) + [False] * len(innocent)
    assert {line["verdict"] for line in lines[len(bugs) :]} == {"pass"}
    assert all("first shows in line" in line["detail"] for line in lines[: len(bugs)])


@pytest.mark.slow
def test_a_program_passes_only_if_it_was_compiled_and_judged(tmp_path):
    bodies = {
        "drawn": "return a[torch.rand(40) < 0.5] * 2",
        "lost": "return a if torch.rand(()) < 0 else F.interpolate(a.view(1, 1, 10, 4), scale_factor=1.05)",
        "disabled": "return torch.compiler.disable(torch.sin)(a)",
    }
    for name, body in bodies.items():
        (tmp_path / f"{name}.py").write_text(
            f"import torch, torch.nn.functional as F\ndef program(a): {body}\n"
            "def inputs(): yield (torch.arange(40.0),)"
        )
    drawn, lost, disabled = lines_of(run("check", "--json", *(tmp_path / f"{name}.py" for name in bodies)))
    assert [line["verdict"] for line in (drawn, lost, disabled)] == ["pass", "invalid", "invalid"]
    assert ("cannot be judged" in lost["detail"], "eager mode" in disabled["detail"]) == (True, True)


@pytest.mark.slow
def test_a_program_that_only_lies_in_a_folder_is_not_trusted(tmp_path):
    (tmp_path / "program.py").write_text(f"open({str(tmp_path / 'written')!r}, 'w')")
    assert ("PermissionError" in run("check", tmp_path).stderr, (tmp_path / "written").exists()) == (
        True,
        False,
    )


@pytest.mark.slow
def test_a_users_module_is_reduced_to_the_call_at_fault(tmp_path):
    (tmp_path / "network.py").write_bytes(NETWORK.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "layers.py").write_text(LAYERS)
    result = run("reduce", tmp_path / "network.py", *COMPILE, "--out", tmp_path / "small")
    assert "submodule 2 (Block)" in result.stdout, result.stderr
    script = (tmp_path / "small" / "repro.py").read_text()
    assert ("avg_pool2d" in script, "tanh" in script, "layers" in script) == (True, False, False)
    assert len(script.splitlines()) < 45
    assert "avg_pool2d_backward" in (tmp_path / "small" / "report.md").read_text()


@pytest.mark.slow
def test_findings_have_a_stage_and_are_replayed_accepted_and_resumed(tmp_path):
    for name in ("unfold-gaps-zeroed", "normal-mixed-dtype"):
        shutil.copytree(BUGS / name, tmp_path / "corpus" / name)
    repeat = (BUGS / "unfold-gaps-zeroed" / "program.py").read_text().replace("mul_(10)", "sub_(3)")
    (tmp_path / "corpus" / "z.py").write_text(repeat)
    options = ["fuzz", "compiler", *COMPILE, "--corpus", tmp_path / "corpus", "--jobs", 1, "--seed", 1]
    findings = run_json(*options, "--cases", 3, "--out", tmp_path / "run")["findings"]
    records = {record_of(each)["stage"]: record_of(each) for each in findings}
    assert (len(findings), set(records)) == (2, {"aot", "decomposition"})
    assert records["decomposition"]["pass"] == "decomposition: aten.normal"
    (unfold,) = [each for each in findings if each["id"] == records["aot"]["id"]]
    assert run_script(Path(unfold["path"], "repro.py")).stderr.endswith("The results differ.\n")
    assert [line["verdict"] for line in lines_of(run("replay", "--json", unfold["path"]))] == ["wrong-result"]

    resumed = run_json("fuzz", "compiler", "--resume", "--cases", 20, "--out", tmp_path / "run")
    assert (resumed["cases"] >= 17, resumed["reach"]["operators"]["reached"] > 30) == (True, True)
    assert run("report", tmp_path / "run", "--out", tmp_path / "page.html").returncode == 0
    assert "The lowerings never reached" in (tmp_path / "page.html").read_text()

    known = tmp_path / "known.toml"
    assert run("accept", unfold["path"], "--known", known, "--reason", "filed").returncode == 0
    again = run_json(*options, "--cases", 3, "--known", known, "--out", tmp_path / "again")
    assert (len(again["findings"]), again["new_findings"]) == (2, 1)


@pytest.mark.slow
def test_a_pattern_at_fault_is_named_and_so_is_a_file_that_is_skipped(tmp_path):
    (tmp_path / "bad.py").write_text("def program(): pass")
    corpus = ["--corpus", tmp_path / "bad.py", "--corpus", BUGS / "cumsum-of-ones-dtype"]
    result = run("fuzz", "compiler", *COMPILE, *corpus, "--cases", 2, "--jobs", 1, "--out", tmp_path / "run")
    assert "bad.py: it defines no function `inputs`" in result.stderr
    (report,) = tmp_path.glob("run/findings/*/finding.json")
    assert "pattern: pointless_cumsum_replacement" in report.read_text()


@pytest.mark.slow
def test_reduction_does_not_wait_for_an_edit_that_never_ends(tmp_path):
    (tmp_path / "patched.py").write_text(PATCHED_SEQUENCE)
    options = ["--corpus", tmp_path / "patched.py", "--set", "timeout_seconds=3600", "--set", "tiers=dynamo"]
    summary = run_json("fuzz", "compiler", *COMPILE, *options, "--cases", 1, "--out", tmp_path / "run")
    assert [record_of(each)["stage"] for each in summary["findings"]] == ["dynamo"]


@pytest.mark.slow
def test_grown_programs_are_valid_and_follow_the_seed(tmp_path):
    for out in ("a", "b"):
        assert run("generate", *COMPILE, "--cases", 15, "--seed", 3, "--out", tmp_path / out).returncode == 0
    texts = [[file.read_text() for file in sorted((tmp_path / out).glob("*/program.py"))] for out in "ab"]
    assert (texts[0] == texts[1], len(set(texts[0]))) == (True, 15)
    for text in texts[0]:
        exec(text, scope := {"__name__": __name__})
        scope["program"](*next(scope["inputs"]()))


@pytest.mark.slow
def test_the_limits_of_programs_do_not_cost_the_operators(tmp_path):
    options = ["--set", "timeout_seconds=1", "--set", "dimensions=operators", "--cases", 30, "--seed", 1]
    assert run("generate", *COMPILE, *options, "--out", tmp_path).returncode == 0
    # Only harvested rules call these.
    assert re.search(
        r"torch\.(special|linalg|fft)\.", "".join(map(Path.read_text, tmp_path.glob("*/program.py")))
    )


@pytest.mark.slow
def test_a_missing_compiler_is_said_once_and_is_no_finding(tmp_path):
    without = os.environ | {"CXX": str(tmp_path / "none")}
    result = run("fuzz", "compiler", *COMPILE, "--jobs", 2, "--out", tmp_path / "run", env=without)
    assert (result.returncode, result.stderr.count("needs a C++ compiler")) == (3, 1)
    assert not list(tmp_path.glob("run/findings/*"))


@pytest.mark.slow
def test_the_library_fuzzer_compiles_the_programs_of_its_corpus(tmp_path):
    (tmp_path / "flat.py").write_text("a = torch.randn(10)\nb = a.unfold(0, 2, 4)\nb.mul_(10)")
    options = ["--api", "Tensor.unfold", "--llm", "none", "--jobs", 1, "--cases", 1, "--set", "seeds=docs"]
    summary = run_json(
        "fuzz", "library", "torch", "--corpus", tmp_path / "flat.py", *options, "--out", tmp_path / "run"
    )
    (record,) = map(record_of, summary["findings"])
    assert (record["fuzzer"], record["oracle"], record["stage"]) == ("library", "compile", "aot")


@pytest.mark.slow
def test_the_exporter_takes_the_same_files(tmp_path):
    downloads.set_up("torch-export")
    (tmp_path / "sum.py").write_text(HALF_SUM)
    (tmp_path / "cast.py").write_text(HALF_SUM.replace("sum(-1)", "bfloat16()"))
    right = CASES / "pytorch" / "innocent" / "conv-net-eval"
    result = run(
        "check", "--json", "--target", "torch-export", right, tmp_path / "sum.py", tmp_path / "cast.py"
    )
    assert [line["verdict"] for line in lines_of(result)] == ["pass", "wrong-type", "invalid"]
