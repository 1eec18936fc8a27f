"""A run that tested too little, or did not reach its end, is green nowhere. A short, healthy one is."""

import contextlib
import json
import os
import signal
import sqlite3
from xml.etree import ElementTree

import library_support
import pytest
from support import run, start, wait_until, write_adapter

pytestmark = pytest.mark.slow

OPERATORS = "Neg,Abs,Sin,Cos,Floor,Ceil,Exp,Tanh"
# `night` is Python that each run of the adapter executes. Probes have one node, and the cases have two.
NIGHT = """def run(session, inputs):
    global calls
    outputs = session[0].run(None, inputs)
    if session[1]:
        calls += 1
        exec(os.environ["NIGHT"])
    return outputs
"""


@pytest.fixture(scope="module")
def adapter(tmp_path_factory):
    refusal = 'if set(operators) & set(os.environ["REFUSED"].split(",")): raise NotImplementedError'
    path = write_adapter(tmp_path_factory.mktemp("adapter") / "mine.py", refusal, "calls = 0")
    is_case = "sum(node.op_type in ('Neg', 'Abs') for node in model.graph.node) > 1"
    source = path.read_text().replace("options)\n", f"options), {is_case}\n")
    path.write_text(source[: source.index("def run(")] + NIGHT)
    return path


def fuzz(adapter, out, *options, ops="Neg,Abs", cases=40, night="", refused=""):
    given = ["--target", adapter, "--ops", ops, "--nodes", 2, "--cases", cases, "--seed", 1, "--jobs", 1]
    environment = os.environ | {"NIGHT": night, "REFUSED": refused}
    return run("fuzz", "compiler", *given, *options, "--out", out, env=environment)


def shortfall(folder):
    """What the reports say, once they are seen to agree."""
    why = json.loads(run("report", folder, "--format", "json").stdout)["shortfall"]
    suite = ElementTree.fromstring(run("report", folder, "--format", "junit").stdout)
    (invocation,) = json.loads(run("report", folder, "--format", "sarif").stdout)["runs"][0]["invocations"]
    markdown = run("report", folder, "--format", "markdown").stdout
    failing = {suite.get("errors") != "0", not invocation["executionSuccessful"], "Too little" in markdown}
    assert failing == {why is not None}
    return why


def assert_short(result, folder, words):
    assert (result.returncode, words in result.stderr) == (4, True), result.stdout + result.stderr
    assert words in shortfall(folder)


@pytest.mark.parametrize(("count", "words"), [(1, None), (7, "7 of the 8 operators"), (8, "refused 9 of 9")])
def test_most_of_the_chosen_operators_are_refused(adapter, tmp_path, count, words):
    # Its own copy, so that the table is learnt anew.
    (own := tmp_path / "mine.py").write_text(adapter.read_text())
    refused = ",".join(OPERATORS.split(",")[:count])
    result = fuzz(own, tmp_path / "run", ops=OPERATORS, cases=9, refused=refused)
    if words:
        assert_short(result, tmp_path / "run", words)
    else:
        assert (result.returncode, shortfall(tmp_path / "run")) == (0, None)


@pytest.mark.parametrize(
    ("night", "words"),
    [
        pytest.param("if calls > 28: raise NotImplementedError", "stopped answering", id="late refusals"),
        pytest.param("if calls % 4 == 0: raise NotImplementedError", "flaky)", id="refusals at random"),
        pytest.param("if len(repr(inputs)) % 5 == 0: raise NotImplementedError", None, id="some refusals"),
    ],
)
def test_cases_that_are_lost(adapter, tmp_path, night, words):
    result = fuzz(adapter, tmp_path / "run", night=night)
    if words:
        assert_short(result, tmp_path / "run", words)
    else:
        assert (result.returncode, shortfall(tmp_path / "run")) == (0, None)


@pytest.mark.parametrize(
    ("judged", "skipped", "is_short"),
    [
        (50, {"flaky": 50}, True),
        (65, {"flaky": 35}, True),
        (30, {"inconclusive": 70}, True),
        (40, {"inconclusive": 30, "unsupported": 30}, True),
        (80, {"flaky": 5, "inconclusive": 15}, False),
        (1, {"flaky": 1, "inconclusive": 1}, False),
        (20, {"duplicate": 80}, False),
    ],
)
def test_the_share_of_cases_that_may_be_skipped(tmp_path, judged, skipped, is_short):
    assert (
        run("fuzz", "compiler", "--ops", "Abs", "--cases", 1, "--jobs", 1, "--out", tmp_path).returncode == 0
    )
    with contextlib.closing(sqlite3.connect(tmp_path / "run.db")) as database, database:
        database.execute(
            "UPDATE facts SET json = json_set(json, '$.cases', ?) WHERE key = 'progress'", [judged]
        )
        database.executemany("INSERT OR REPLACE INTO skipped VALUES (?, ?)", skipped.items())
    assert (shortfall(tmp_path) is not None) == is_short


def test_a_run_that_broke_off_fails_until_it_is_resumed_and_so_does_its_merge(adapter, tmp_path):
    full_disk = (
        "if calls > 20: time.sleep(0.3)\nif calls > 22: os.write(os.open('/dev/full', os.O_WRONLY), b'x')"
    )
    assert fuzz(adapter, tmp_path / "broken", night=full_disk).returncode == 3
    assert "No space left" in shortfall(tmp_path / "broken")
    assert fuzz(adapter, tmp_path / "good", cases=100).returncode == 0
    run("merge", "good", "broken", "--out", "both", cwd=tmp_path)
    run("merge", "both", "good", "--out", "again", cwd=tmp_path)
    assert "in its part broken, the run did not reach its end" in shortfall(tmp_path / "again")
    assert fuzz(adapter, tmp_path / "broken", "--resume").returncode == 0
    assert shortfall(tmp_path / "broken") is None


@pytest.mark.parametrize(("sign", "is_short"), [(signal.SIGKILL, True), (signal.SIGINT, False)])
def test_a_run_that_was_killed_has_not_ended(tmp_path, sign, is_short):
    with start("fuzz", "compiler", "--ops", "Abs", "--time", "5m", "--jobs", 1, "--out", tmp_path) as process:
        assert any("Fuzzing" in line for line in process.stderr)
        wait_until(lambda: json.loads(run("report", tmp_path, "--format", "json").stdout)["cases"] > 0)
        process.send_signal(sign)
        process.communicate()
    assert (shortfall(tmp_path) is not None) == is_short


def test_a_compiler_whose_every_case_ends_in_a_known_error(adapter, tmp_path):
    night = "raise RuntimeError('no kernel cache')"
    assert fuzz(adapter, tmp_path / "first", ops="Neg", cases=8, night=night).returncode == 0
    known = ["--known", tmp_path / "known.toml"]
    run("accept", tmp_path / "first", "--reason", "filed", *known)
    result = fuzz(adapter, tmp_path / "next", *known, ops="Neg", cases=8, night=night)
    assert_short(result, tmp_path / "next", "ended in a known crash")


def fuzz_library(folder, body, *options, cases):
    folder.mkdir()
    (folder / "mine.py").write_text(
        f"import os\nimport numpy as np\ndef same(x):\n    {body}\n    return x\n"
    )
    given = ["--cases", cases, "--set", "oracles=crash", *options]
    return library_support.fuzz(folder / "run", *given, name="mine", PYTHONPATH=str(folder))


def programs(folder, count):
    return library_support.write_programs(folder, *(f"y = mine.same(np.ones({n + 1}))" for n in range(count)))


@pytest.mark.parametrize(("most", "words"), [(1, "only 1 of 95"), (50, "stopped answering"), (90, None)])
def test_a_library_that_mostly_raises(tmp_path, most, words):
    corpus = ["--corpus", programs(tmp_path / "corpus", 95)]
    result = fuzz_library(tmp_path / "lib", f"if x.size > {most}: raise ValueError", *corpus, cases=95)
    if words:
        assert_short(result, tmp_path / "lib" / "run", words)
    else:
        assert result.returncode == 0, result.stderr


def test_a_known_crash_does_not_cover_a_library_that_never_returns(tmp_path):
    corpus = ["--corpus", programs(tmp_path / "corpus", 8)]
    known = ["--known", tmp_path / "known.toml"]
    crash = "if x.size == 2: os.abort()"
    fuzz_library(tmp_path / "first", crash, *corpus, cases=8)
    assert run("accept", tmp_path / "first" / "run", "--reason", "filed", *known).stdout
    assert (
        fuzz_library(tmp_path / "same", crash, *corpus, *known, "--fail-on-findings", cases=8).returncode == 0
    )
    for name, rest in (("raises", "raise ValueError"), ("aborts", "os.abort()")):
        result = fuzz_library(
            tmp_path / name, f"{crash}\n    {rest}", *corpus, *known, "--fail-on-findings", cases=8
        )
        assert result.returncode in (1, 4)
        assert result.returncode == 1 or "no call" in shortfall(tmp_path / name / "run")
