"""Budgets, interruption, resuming, and the options that shape a run."""

import fcntl
import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import faults
import onnx
import pytest
from harness import PROGRAMS, attempts, generate
from processes import descendants, is_running
from support import assert_refused, command, next_finding, run, run_json, start, wait_until
from validity import digest, is_valid

QUICK = ["fuzz", "compiler", "--seed", 1, "--ops", "Relu,Clip,LRN,Max"]


def is_asleep(pid):
    try:
        return "sleep" in Path(f"/proc/{pid}/wchan").read_text()
    except OSError:
        return False


def test_generated_cases_are_valid_and_repeatable(tmp_path):
    first, again, other = (
        generate(tmp_path / name, 200, seed) for name, seed in [("a", 1), ("b", 1), ("c", 2)]
    )
    assert all(map(is_valid, first))
    assert list(map(digest, first)) == list(map(digest, again))
    assert not set(map(digest, first)) & set(map(digest, other))


def test_generate_honours_nodes_and_operators(tmp_path):
    options = ["--nodes", 4, "--ops", "add, MUL;Relu", "--exclude-ops", "Relu"]
    assert run("generate", "--cases", 20, "--out", tmp_path, *options).returncode == 0
    for case in tmp_path.iterdir():
        operators = [
            node.op_type for node in onnx.load(case / "model.onnx").graph.node if node.op_type != "Constant"
        ]
        assert len(operators) == 4
        assert set(operators) <= {"Add", "Mul"}


@pytest.mark.slow
def test_kill_leaves_no_worker_and_loses_no_finding(tmp_path):
    folder = tmp_path / "run"
    reported = {}
    for resume in ([], ["--resume"], ["--resume"]):
        with start("fuzz", "compiler", "--seed", 1, "--cases", 1500, "--out", folder, *resume) as process:
            finding = next_finding(process)
            family = descendants(process.pid)
            process.kill()
        assert len(family) >= 2
        wait_until(lambda family=family: not any(map(is_running, family)), 10)
        assert finding not in reported
        reported[finding] = digest(folder / "findings" / finding)
    summary = run_json("fuzz", "compiler", "--resume", "--out", folder)
    assert attempts(summary) == 1500
    assert {path.name for path in (folder / "findings").iterdir()} == {
        each["id"] for each in summary["findings"]
    }
    assert {finding: digest(folder / "findings" / finding) for finding in reported} == reported


@pytest.mark.slow
def test_kill_reaches_a_worker_that_hangs(tmp_path, real_library):
    options = [
        "--binary",
        PROGRAMS / "libfaulty-onnxruntime.so",
        "--ops",
        "Cos",
        "--set",
        "timeout_seconds=500",
    ]
    environment = {**os.environ, "JOSTLE_REAL_ONNXRUNTIME": real_library}
    with start(
        "fuzz", "compiler", *options, "--jobs", 1, "--out", tmp_path / "run", env=environment
    ) as process:
        assert "Fuzzing" in process.stderr.readline()
        wait_until(lambda: any(map(is_asleep, descendants(process.pid))), 10)
        family = descendants(process.pid)
        process.kill()
    wait_until(lambda: not any(map(is_running, family)), 10)


@pytest.mark.slow
def test_without_feedback_an_interrupted_run_resumes_to_the_same_result(tmp_path):
    options = [*QUICK, "--cases", 600, "--jobs", 1, "--set", "saved_chance=0", "--set", "avoid_known=false"]
    with start(*options, "--json", "--out", tmp_path / "parts") as process:
        next_finding(process)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    assert process.returncode == 130
    assert "--resume" in errors
    assert 0 < attempts(json.loads(output)) < 600

    def outcome(summary):
        return (
            summary["cases"],
            summary["skipped"],
            [(each["id"], each["count"]) for each in summary["findings"]],
        )

    resumed = run_json(*options, "--resume", "--out", tmp_path / "parts")
    assert outcome(resumed) == outcome(run_json(*options, "--out", tmp_path / "whole"))


@pytest.mark.slow
def test_a_job_that_dies_costs_one_case_and_is_no_finding(tmp_path):
    options = ["--ops", "Abs,Neg", "--cases", 3000, "--seed", 1, "--jobs", 1, "--json"]
    with start("fuzz", "compiler", *options, "--out", tmp_path) as process:
        assert "Fuzzing" in process.stderr.readline()
        os.kill(descendants(process.pid)[0], signal.SIGSEGV)
        summary = json.loads(process.communicate()[0])
    assert (summary["skipped"]["internal"], attempts(summary), summary["findings"]) == (1, 3000, [])
    (saved,) = (tmp_path / "internal").iterdir()
    assert is_valid(saved)


def test_a_job_that_is_killed_from_outside_costs_nothing(tmp_path):
    options = ["--ops", "Abs,Neg", "--cases", 1000, "--seed", 1, "--jobs", 1, "--json"]
    with start("fuzz", "compiler", *options, "--out", tmp_path) as process:
        assert "Fuzzing" in process.stderr.readline()
        os.kill(descendants(process.pid)[0], signal.SIGKILL)
        summary = json.loads(process.communicate()[0])
    assert attempts(summary) == 1000
    assert "internal" not in summary["skipped"]


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_it_resumes(tmp_path):
    if not faults.can_mount():
        pytest.skip("needs a user namespace, for a small file system")
    assert faults.fill_disk(tmp_path, kilobytes=20, cases=50) == []
    assert faults.fill_disk(tmp_path, kilobytes=700, cases=400) == []


def test_of_two_processes_that_start_on_one_folder_one_is_refused(tmp_path):
    assert faults.race(tmp_path / "run") == []


def test_the_budget_spans_resumes_and_the_options_are_frozen(tmp_path):
    assert attempts(run_json(*QUICK, "--cases", 10, cwd=tmp_path)) == 10
    (folder,) = (tmp_path / "jostle-runs").glob("*-compiler")
    assert attempts(run_json("fuzz", "compiler", "--resume", "--cases", 45, cwd=tmp_path)) == 45
    assert attempts(run_json("fuzz", "compiler", "--resume", "--time", "1ms", "--out", folder)) == 45
    assert_refused(run("fuzz", "compiler", "--resume", "--seed", 2, "--out", folder), "--seed cannot change")
    assert_refused(run(*QUICK, "--out", folder), "already holds a run")


def test_a_run_in_use_or_damaged_is_refused(tmp_path):
    (tmp_path / "run.db").write_text("This is no database, however long it goes on." * 10)
    assert_refused(run(*QUICK, "--resume", "--out", tmp_path), "run.db", "damaged")
    lock = os.open(tmp_path / ".jostle.lock", os.O_RDWR | os.O_CREAT)
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert_refused(run(*QUICK, "--resume", "--out", tmp_path), "another Jostle process")
    os.close(lock)


@pytest.mark.slow
def test_only_new_findings_fail_a_run(tmp_path):
    options = [*QUICK, "--cases", 100, "--jobs", 1, "--fail-on-findings", "--json"]
    first = run(*options, "--out", tmp_path / "first")
    assert first.returncode == 1
    assert run("fuzz", "compiler", "--resume", "--out", tmp_path / "first").returncode == 1
    entries = [
        f'[[finding]]\nid = "{each["id"]}"\nreason = "filed"\n'
        for each in json.loads(first.stdout)["findings"]
    ]
    for name, known, status in [("all", entries, 0), ("some", entries[1:], 1)]:
        (tmp_path / "known.toml").write_text("\n".join(known))
        assert (
            run(*options, "--known", tmp_path / "known.toml", "--out", tmp_path / name).returncode == status
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_a_config_file_fills_in_what_the_command_line_leaves_out(tmp_path, encoding, newline):
    text = '# café\nCases = 3\nnodes = 2\nops = ["Add", "Mul"]\ntime = "1m"\n\n'
    text += "[set]\nempty_chance = 0\nreuse_chance = 0\n"
    (tmp_path / "jostle.toml").write_text(text, encoding=encoding, newline=newline)
    given = ["--nodes", 5, "--set", "reuse_chance=1"]
    assert (
        run("generate", "--config", tmp_path / "jostle.toml", *given, "--out", tmp_path / "a").returncode == 0
    )
    run(
        "generate",
        "--cases",
        3,
        "--ops",
        "Add,Mul",
        "--set",
        "empty_chance=0",
        *given,
        "--out",
        tmp_path / "b",
    )
    assert digest(tmp_path / "a") == digest(tmp_path / "b")


@pytest.mark.parametrize(
    ("text", "word"), [("cases = ", "line 1"), ("colour = 1", "colour"), ("cases = -1", "--cases")]
)
def test_a_bad_config_file_is_named(tmp_path, text, word):
    (tmp_path / "jostle.toml").write_text(text)
    assert_refused(
        run("generate", "--config", tmp_path / "jostle.toml", "--out", tmp_path / "a"), "jostle.toml", word
    )


def test_progress_is_live_on_a_terminal_and_plain_elsewhere(tmp_path):
    plain = run(*QUICK, "--time", "1s", "--out", tmp_path / "plain")
    assert "\r" not in plain.stderr
    assert "\033" not in plain.stderr
    ours, theirs = pty.openpty()
    live = command(*QUICK, "--time", "1s", "--out", tmp_path / "live")
    subprocess.run(
        live, stdout=subprocess.DEVNULL, stderr=theirs, env={**os.environ, "TERM": "xterm"}, check=True
    )
    assert re.search(rb"\r +0:00 +\d+% +\d+ cases?", os.read(ours, 1 << 16))
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    "words", ["fuzz compiler", "generate", "check", "reduce", "replay", "doctor", "compare", "coverage code"]
)
def test_each_command_has_help(words):
    result = run(*words.split(), "--help")
    assert result.returncode == 0
    assert "--binary" in result.stdout


def test_doctor_names_the_build_and_lists_the_choices():
    report = run_json("doctor")
    assert report["target"]["version"] == "1.26.0"
    assert report["operators"] >= 170
    assert len(run("doctor", "--operators").stdout.split()) == report["generated_operators"] >= 150
    assert "timeout_seconds" in run("doctor", "--settings").stdout
