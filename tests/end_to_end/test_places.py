"""Read-only folders, moved projects, file systems that hosts share, and containers."""

import contextlib
import ctypes
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import faults
import library_support
import pytest
import reviews_example
from harness import ROOT, attempts
from shapes_example import SHAPES
from support import assert_refused, command, lines_of, run, run_json, start, wait_until, write_adapter

pytestmark = pytest.mark.slow

OLD_RUN = ROOT / "tests" / "old_runs" / "format-1" / "compiler"
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1
needs_namespaces = pytest.mark.skipif(not faults.can_mount(), reason="needs a user namespace")


def obey_modes():
    """For root, who otherwise writes anywhere."""
    ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0)


@contextlib.contextmanager
def read_only(folder):
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    try:
        assert subprocess.run(["mkdir", folder / "probe"], preexec_fn=obey_modes).returncode != 0
        yield
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)


def die_after(folder, script):
    """Leaves the database as a killed process does."""
    program = (
        "import os, sqlite3, sys; d = sqlite3.connect(sys.argv[1]); d.executescript(sys.argv[2]); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", program, folder / "run.db", script], check=True)


# Each leaves the finding's count at 77.
ENDINGS = {
    "a write-ahead log that was closed": (
        "UPDATE findings SET count = 77; PRAGMA wal_checkpoint(TRUNCATE)",
        "",
    ),
    "a write-ahead log that is left": ("UPDATE findings SET count = 77", "run.db-wal"),
    "a commit that was cut short": (
        "PRAGMA journal_mode = DELETE; UPDATE findings SET count = 77; PRAGMA cache_size = 1; BEGIN; "
        "UPDATE findings SET count = 5; INSERT INTO journal VALUES (zeroblob(1000000))",
        "run.db-journal",
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_run_opens_from_a_read_only_place(tmp_path, ending):
    folder = shutil.copytree(OLD_RUN, tmp_path / "run")
    script, left = ENDINGS[ending]
    die_after(folder, script)
    for file in set(folder.glob("run.db-*")) - {folder / left}:
        file.unlink()
    assert (folder / left).exists()
    here = {"cwd": tmp_path, "preexec_fn": obey_modes}
    with read_only(folder):
        for summary in (
            json.loads(run("report", folder, "--format", "json", **here).stdout),
            run_json("merge", folder, "--out", "merged", **here),
        ):
            assert [each["count"] for each in summary["findings"]] == [77]
        assert (tmp_path / run("report", folder, **here).stdout.strip()).is_file()
        assert run("accept", folder, "--reason", "filed", **here).returncode == 0
        assert [each["verdict"] for each in lines_of(run("replay", folder, "--json", **here))] == ["error"]
    assert list(tmp_path.rglob("*.lock")) == []
    resumed = run_json("fuzz", "compiler", "--resume", "--out", folder)
    assert [each["count"] for each in resumed["findings"]] == [77]


def test_a_run_that_is_going_on_locks_a_file_shares_no_memory_and_can_be_read(tmp_path):
    folder = tmp_path / "run"
    with start("fuzz", "compiler", "--ops", "Abs", "--time", "10m", "--jobs", 1, "--out", folder) as process:
        try:
            assert any("Fuzzing" in line for line in process.stderr)
            wait_until(lambda: json.loads(run("report", folder, "--format", "json").stdout)["cases"] > 0)
            assert {path.name for path in folder.glob("run.db-*")} <= {"run.db-journal"}
            assert subprocess.run(["flock", "-n", folder / ".jostle.lock", "true"]).returncode == 1
            # A commit waits for a slow reader.
            with contextlib.closing(sqlite3.connect(folder / "run.db", timeout=60)) as database:
                database.executescript("BEGIN; SELECT * FROM facts")
                time.sleep(1)
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 130
    assert not (folder / ".jostle.lock").exists()


@needs_namespaces
def test_only_the_host_that_made_a_scratch_folder_removes_it(tmp_path):
    """The killed run stands for a live one whose locks the others do not see."""
    variables = library_support.environment(JOSTLE_CACHE=str(tmp_path / "cache"))
    scratch = tmp_path / "cache" / "scratch"
    with start(
        "fuzz", "library", "planted", "--jobs", 1, "--out", tmp_path / "run", env=variables
    ) as process:
        assert any("Fuzzing" in line for line in process.stderr)
        made = set(scratch.iterdir())
        run("--version", env=variables)
        process.kill()
    assert made <= set(scratch.iterdir()) != set()
    (tmp_path / "boot").write_text("another machine's")
    for change in ("hostname another", f"mount --bind {tmp_path}/boot /proc/sys/kernel/random/boot_id"):
        elsewhere = ["unshare", "-rmu", "bash", "-c", f'{change} && exec "$@"', "-", *command("--help")]
        subprocess.run(elsewhere, env=variables, check=True, capture_output=True)
        assert made <= set(scratch.iterdir())
    wait_until(lambda: run("--help", env=variables) and list(scratch.iterdir()) == [], 20)


@pytest.mark.parametrize("how", ["moved", "copied"])
def test_a_model_project_resumes_at_another_place(tmp_path, how):
    old, new = tmp_path / "old", tmp_path / "deeper" / "new"
    model = reviews_example.write_classifier(old / "net", "attention").relative_to(old)
    shutil.copy(reviews_example.REVIEWS, old / "reviews.csv")
    given = [model, "--data", "reviews.csv"]
    run_json("fuzz", "model", *given, "--cases", 20, cwd=old)
    shutil.copytree(old, new)
    if how == "moved":
        shutil.rmtree(old)
        given = []
    assert attempts(run_json("fuzz", "model", *given, "--resume", "--cases", 40, cwd=new)) == 40
    shutil.rmtree(old, ignore_errors=True)
    assert attempts(run_json("fuzz", "model", "--resume", "--cases", 60, cwd=new)) == 60


def test_a_moved_model_project_replays(tmp_path):
    old = tmp_path / "old"
    model = reviews_example.write_classifier(old / "net", "attention")
    run_json("fuzz", "model", model, "--data", reviews_example.REVIEWS, "--cases", 200, "--out", old / "run")
    result = run("replay", old.rename(tmp_path / "new") / "run")
    assert (result.returncode, result.stderr.count("Taking the files of")) == (1, 1)


def test_other_data_at_the_new_place_is_refused_and_not_remembered(tmp_path):
    old = shutil.copytree(SHAPES, tmp_path / "old")
    run_json("fuzz", "model", "model.onnx", "--data", "images", "--cases", 5, "--out", "run", cwd=old)
    new = old.rename(tmp_path / "new")
    right = shutil.copytree(new / "images", tmp_path / "pictures")
    (new / "images" / "star" / "00.png").unlink()
    again = ["fuzz", "model", "--resume", "--cases", 9, "--out", new / "run"]
    assert "the data has changed" in run(*again).stderr
    assert attempts(run_json(*again, "--data", right)) == 9


@needs_namespaces
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize(("file", "limit"), [("cpu.max", "100000 100000"), ("memory.max", 2**30)])
def test_the_default_jobs_obey_a_container(tmp_path, file, limit):
    """The limit is planted over the real hierarchy. tests/unit/resources_test.cpp has the other layouts."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    top = next((fields[1] for fields in mounts if fields[2] == "cgroup2"), None) or pytest.skip("no cgroup2")
    script = f'mount -t tmpfs none {top} && echo {limit} > {top}/{file} && exec "$@"'
    fuzz = command("fuzz", "compiler", "--ops", "Abs", "--cases", 1, "--out", tmp_path / "run")
    result = subprocess.run(["unshare", "-rm", "bash", "-c", script, "-", *fuzz], capture_output=True)
    assert b"with 1 job," in result.stderr


@pytest.mark.parametrize("home", ["unset", "empty", "read-only"])
@pytest.mark.parametrize(
    "words",
    [[ROOT / "jostle", "doctor"], [ROOT / "dev", "setup"], command("doctor"), command("setup", "tvm")],
)
def test_without_a_home_the_error_names_the_variable_for_the_cache(tmp_path, home, words):
    homes = {"unset": {}, "empty": {"HOME": ""}, "read-only": {"HOME": str(tmp_path)}}
    variables = {"PATH": os.environ["PATH"]} | homes[home]
    with read_only(tmp_path):
        result = subprocess.run(words, env=variables, preexec_fn=obey_modes, capture_output=True, text=True)
    assert result.returncode == 3
    assert "JOSTLE_CACHE" in result.stderr


def test_an_accept_that_is_stopped_leaves_no_lock_file(tmp_path):
    """It is held up by a process that has the run's database to itself."""
    folder = shutil.copytree(OLD_RUN, tmp_path / "run")
    lock = tmp_path / ".jostle.lock"
    with contextlib.closing(sqlite3.connect(folder / "run.db")) as database:
        database.executescript("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE")
        with start("accept", next(folder.glob("findings/*")), "--reason", "filed", cwd=tmp_path) as process:
            wait_until(lock.exists, 30)
            process.terminate()
    assert (process.returncode, lock.exists()) == (130, False)


def test_a_folder_that_holds_something_else_gets_no_lock_file(tmp_path):
    (tmp_path / "notes.txt").touch()
    assert_refused(run("fuzz", "compiler", "--out", tmp_path), "holds something else")
    assert list(tmp_path.iterdir()) == [tmp_path / "notes.txt"]


def test_a_start_without_a_home_leaves_nothing_that_blocks_the_next(tmp_path):
    words = ["fuzz", "compiler", "--ops", "Abs", "--cases", 1, "--out", tmp_path / "run"]
    assert run(*words, env={}).returncode == 3
    assert run(*words).returncode == 0


@pytest.mark.parametrize(
    ("words", "how"), [("fuzz compiler", "copied"), ("compare --strategy jostle", "moved")]
)
def test_a_run_resumes_with_its_adapter_at_another_place(tmp_path, words, how):
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    write_adapter(old / "mine.py", top="import backend")
    (old / "backend.py").write_text("LEVEL = 1")
    given = [*words.split(), "--target", "mine.py", "--ops", "Abs", "--jobs", 1, "--out", "run"]
    run_json(*given, "--cases", 2, cwd=old)
    shutil.copytree(old, new, copy_function=shutil.copy)
    if how == "moved":
        shutil.rmtree(old)
    run_json(*given, "--resume", "--cases", 4, cwd=new)
    assert attempts(json.loads(run("report", new / "run", "--format", "json").stdout)) == 4
    (new / "backend.py").write_text("LEVEL = 22")
    assert "target has changed" in run(*given, "--resume", "--cases", 6, cwd=new).stderr


def test_a_run_of_the_last_release_resumes_with_its_adapter(tmp_path):
    """That release made another fingerprint of the same adapter."""
    given = ["fuzz", "compiler", "--target", write_adapter(tmp_path / "mine.py"), "--ops", "Abs", "--jobs", 1]
    run_json(*given, "--cases", 2, "--out", tmp_path / "run")
    die_after(
        tmp_path / "run",
        "UPDATE facts SET json = json_set(json, '$.fingerprint', 'f00d') WHERE key = 'build'; "
        "DELETE FROM facts WHERE key IN ('is_complete', 'abort')",
    )
    assert attempts(run_json(*given, "--resume", "--cases", 4, "--out", tmp_path / "run")) == 4
