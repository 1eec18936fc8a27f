"""A jostle.toml that merely lies there, and someone else's run, get none of the user's powers."""

import contextlib
import json
import os
import re
import secrets
import shlex
import shutil
import sqlite3

import library_support
import numpy as np
import pytest
from harness import attempts
from shapes_example import IMAGES, MODEL
from support import assert_refused, model_of, run, run_json, write_adapter, write_case

SMALL = ["--ops", "Relu", "--nodes", 1, "--jobs", 1, "--cases", 2]


def facts_of(folder):
    with contextlib.closing(sqlite3.connect(folder / "run.db")) as database:
        return {key: json.loads(text) for key, text in database.execute("SELECT * FROM facts")}


def plant(folder, **facts):
    with contextlib.closing(sqlite3.connect(folder / "run.db")) as database, database:
        for key, value in facts.items():
            database.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (key, json.dumps(value)))


def resume(folder, *more, fuzzer="compiler", **options):
    return run("fuzz", fuzzer, "--resume", "--out", folder, "--cases", 4, "--json", *more, **options)


@pytest.fixture
def project(tmp_path):
    """A folder with links to an empty one outside it."""
    (tmp_path / "outside").mkdir()
    folder = tmp_path / "project"
    for link in ("link", "kept/onnxruntime", "tests/findings", "list", "page-plots"):
        (folder / link).parent.mkdir(parents=True, exist_ok=True)
        (folder / link).symlink_to(tmp_path / "outside")
    (folder / "dangling").symlink_to(tmp_path / "absent")
    (folder / "net.py:build").mkdir()
    for name in (".bashrc", "site/report.html", "hub/config.json"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("# Mine.")
    return folder


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("doctor", "python = './tool'"),
        ("doctor", "BINARY = 'lib.so'"),
        ("check a.onnx", "target = ['onnxruntime', 'CMD:./tool']"),
        ("check a.onnx", "target = 'mine.PY'"),
        ("check a.onnx", "set.session.ep.context_enable = 1"),
        ("check a.onnx", "set = ['session.debug_layout_transformation=1']"),
        ("check a.onnx", "set.session.optimization.memory_optimizer_config = 'file'"),
        ("replay run", "no_sandbox = 'yes'"),
        ("replay run", "model = 'net.py:build'"),
        ("replay run", "against = 'net.py:build/.'"),
        ("fuzz model", "trust-code = true"),
        ("fuzz model", "extractor = 'net.pt2'"),
        ("fuzz model --trust-code", "weights = 'best.pth'"),
        ("fuzz model --trust-code", "embedder = 'hf:someone/model'"),
        ("fuzz library", "library = 'mine'"),
        ("fuzz library torch", "llm = 'http://127.0.0.1:1'"),
        ("fuzz library torch --no-sandbox", "corpus = 'programs'"),
        ("fuzz compiler", "cluster = 'scheduler.json'"),
        ("fuzz compiler", "out = '../outside'"),
        ("fuzz compiler", "out = '../new/../project/run'"),
        ("fuzz compiler", "out = 'new/../link/run'"),
        ("fuzz compiler", "keep-corpus = 'kept'"),
        ("report run", "save-mutants = 'link/../mutants'"),
        ("report run", "out = 'dangling'"),
        ("report run", "out = 'tests/test_bugs.py'"),
        ("report run", "out = '.git/hooks/pre-commit'"),
        ("accept run", "known = '../outside/known.toml'"),
        ("accept run", "known = 'list.toml'"),
        ("accept run", "known = '.bashrc'"),
        ("report run", "out = 'page.html'"),
        ("report run", "out = '.bashrc'\nformat = 'markdown'"),
        ("report run", "out = 'site'"),
        ("fuzz library torch", "llm = 'qwen2.5-coder-7b'"),
        ("fuzz model", "model = 'hf:someone/model'"),
        ("fuzz model", "model = 'hub'"),
        ("fuzz model", "against = ['timm:resnet18']"),
        ("fuzz model", "criterion = 'LG'"),
        ("fuzz library torch", "set.memory_mb = 100000"),
        ("fuzz library torch", "set = [' Timeout_Seconds = 3e3']"),
        ("replay run", "set.memory_mb = 2000"),
        ("fuzz compiler", "set.memory_mb = 1000000"),
    ],
)
def test_a_file_that_lies_there_is_refused_and_the_key_is_named(project, words, line, tmp_path_factory):
    (project / "jostle.toml").write_text(line)
    # With nothing downloaded, and nowhere to download from.
    empty = {
        "JOSTLE_CACHE": str(tmp_path_factory.mktemp("cache")),
        "PIP_NO_INDEX": "1",
        "HF_ENDPOINT": "none:",
    }
    key = re.match(r"[\w-]+", line)[0].lower().replace("_", "-")
    assert_refused(
        run(*words.split(), cwd=project, env=os.environ | empty), f"jostle.toml: '{key}'", "--config"
    )
    assert sorted(path.name for path in project.parent.iterdir()) == ["outside", "project"]
    assert list((project.parent / "outside").iterdir()) == []


@pytest.mark.slow
def test_harmless_keys_need_no_trust_and_others_work_once_the_file_is_named(project):
    (project / "jostle.toml").write_text(
        f"target = 'onnxruntime'\nout = '{project}/a/../run'\nkeep-corpus = 'corpus'\nno-sandbox = true\n"
        "[set]\ntimeout_seconds = 20\nsession.optimization.disable_specified_optimizers = 'NchwcTransformer'"
    )
    assert attempts(run_json("fuzz", "compiler", *SMALL, cwd=project)) == 2
    (project / "jostle.toml").write_text("out = '../page.md'")
    assert run("report", "run", "--out", "mine.md", cwd=project).returncode == 0
    assert run("report", "run", "--config", "jostle.toml", cwd=project).returncode == 0
    assert (project.parent / "page.md").exists()
    for out in ("a.md", "a.xml", "a.sarif", "a.json", "a.html", "pages", "test_a.py"):
        (project / "jostle.toml").write_text(f"out = '{out}'")
        assert [run("report", "run", cwd=project).returncode for _ in range(2)] == [0, 0], out


def test_every_option_has_been_judged(tmp_path):
    """One that src/cli/trust.cpp lacks is refused, which is safe, but seldom meant."""
    fuzzers = ["fuzz compiler", "fuzz library", "fuzz model"]
    others = [
        "check a",
        "replay a",
        "compare",
        "report",
        "accept a",
        "export a",
        "doctor",
        "coverage neurons",
    ]
    commands = {
        option: words
        for words in fuzzers + others
        for option in re.findall(r"^ +--([a-z-]+)", run(*words.split(), "--help").stdout, re.M)
    }
    assert len(commands) > 50
    for option in commands.keys() - {"config", "no-config", "help"}:
        (tmp_path / "jostle.toml").write_text(f"{option} = '1'")
        # With no cache, a command that gets past its options ends at once.
        result = run(*commands[option].split(), cwd=tmp_path, env={})
        assert "not known to be harmless" not in result.stderr, option


@pytest.fixture(scope="module")
def own_run(tmp_path_factory):
    """With an adapter that leaves a mark when it is loaded, and a corpus that is kept elsewhere."""
    folder = tmp_path_factory.mktemp("own")
    adapter = write_adapter(folder / "mine.py", top="open(__file__ + '.ran', 'w').close()")
    powers = ["--target", adapter, "--keep-corpus", folder / "kept"]
    run_json("fuzz", "compiler", *powers, *SMALL, "--out", folder / "run")
    return folder


@pytest.fixture
def copy(own_run, tmp_path):
    (own_run / "mine.py.ran").unlink(missing_ok=True)
    return shutil.copytree(own_run / "run", tmp_path / "run")


def test_a_copy_of_ones_own_run_resumes_with_its_jobs(copy):
    result = resume(copy, cwd=copy.parent)
    assert attempts(json.loads(result.stdout)) == 4
    assert "with 1 job," in result.stderr


def test_someone_elses_run_resumes_once_the_user_repeats_what_the_error_says(own_run, copy):
    # The cache remembers what was trusted, so the id must be one that no earlier test has had.
    plant(copy, id=secrets.token_hex(8))
    added = []
    for key in ("'target' names a program", "'keep-corpus' writes outside"):
        refusal = resume(copy, *added, cwd=copy.parent)
        assert_refused(refusal, key)
        added += shlex.split(refusal.stderr.partition(", add ")[2])
    assert not (own_run / "mine.py.ran").exists()
    assert resume(copy, *added, cwd=copy.parent).returncode == 0
    assert resume(copy, cwd=copy.parent).returncode == 0


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ({"seed": 5}, "target"),
        ({"python": "/bin/false"}, "python"),
        ({"set": {"session.ep.context_enable": "1"}}, "set"),
        ({"profile-folder": "/absent"}, "profile-folder"),
    ],
)
def test_an_edited_copy_is_someone_elses(own_run, copy, options, key):
    plant(copy, options=facts_of(copy)["options"] | options)
    assert_refused(resume(copy), f"its '{key}'")
    assert not (own_run / "mine.py.ran").exists()


def test_a_run_does_not_choose_where_it_writes(own_run, copy, project):
    outside = project.parent / "outside"
    images = copy.with_name("images")
    run_json("fuzz", "model", MODEL, "--data", IMAGES, "--cases", 40, "--out", images)
    plant(images, save_mutants=list(bytes(outside)))
    assert_refused(resume(images, fuzzer="model", cwd=project), "'save-mutants' writes outside")
    # A compiler's run has no mutants, so there the same fact means nothing.
    plant(
        copy, save_mutants=list(bytes(outside)), keep_corpus=None, kept={"folder": str(outside), "cases": []}
    )
    (copy / "corpus" / "00000001").mkdir(parents=True, exist_ok=True)
    (copy / "corpus" / "00000001" / "planted").touch()
    with contextlib.closing(sqlite3.connect(copy / "run.db")) as database:
        database.execute(
            "CREATE TRIGGER later AFTER INSERT ON facts WHEN new.key = 'build' BEGIN UPDATE facts "
            f"SET json = '{list(bytes(outside))}' WHERE key = 'keep_corpus'; END"
        )
    assert resume(copy, cwd=project).returncode == 0
    (copy / "inconclusive").symlink_to(outside)
    assert_refused(resume(copy, cwd=project), "inconclusive: a link")
    assert list(outside.iterdir()) == []


def test_a_librarys_run_names_no_server_and_runs_nothing_outside_the_sandbox(tmp_path):
    folder, variables = tmp_path / "run", library_support.environment()
    library_support.summary_of(library_support.fuzz(folder, "--cases", 1))
    options = facts_of(folder)["options"]
    for key, value in (
        ("llm", "http://127.0.0.1:1"),
        ("llm-url", "http://127.0.0.1:1"),
        ("no-sandbox", True),
    ):
        plant(folder, options=options | {key: value})
        assert_refused(resume(folder, fuzzer="library", env=variables), f"its '{key}'")
    (tmp_path / "mine.py").write_text("open(__file__ + '.ran', 'w').close()")
    plant(folder, options=options | {"library": "mine.part"})
    assert_refused(resume(folder, fuzzer="library", env=library_support.environment(tmp_path)), "top-level")
    assert not (tmp_path / "mine.py.ran").exists()
    plant(folder, options=options, known_to_check=[{"id": "a", "folder": str(tmp_path)}])
    assert_refused(resume(folder, "--no-sandbox", fuzzer="library", env=variables), "--known")
    plant(folder, id=secrets.token_hex(8), known_to_check=None)
    assert_refused(resume(folder, "--no-sandbox", fuzzer="library", env=variables), "its 'library'")


def test_someone_elses_comparison_runs_no_program(tmp_path):
    plan = {"options": {"target": f"cmd:touch {tmp_path}/ran", "seed": 1}}
    (tmp_path / "comparison.json").write_text(json.dumps(plan))
    assert_refused(run("compare", "--resume", "--out", tmp_path), "its 'target' names a program")
    assert not (tmp_path / "ran").exists()


def test_a_run_with_no_powers_resumes_anywhere(tmp_path):
    run_json("fuzz", "model", MODEL, "--data", IMAGES, "--cases", 2, "--out", tmp_path / "run")
    elsewhere = os.environ | {"JOSTLE_CACHE": str(tmp_path / "cache")}
    assert resume(tmp_path / "run", fuzzer="model", env=elsewhere).returncode == 0


def test_a_finding_is_not_fixed_by_leaving_out_its_setting(tmp_path):
    graph = model_of("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    write_case(tmp_path / "case", graph, np.ones(2, "f"))
    (tmp_path / "finding.json").write_text(json.dumps({"format": 1, "set": {"session.unheard_of": "1"}}))
    result = run("replay", tmp_path)
    assert (result.returncode, "add --set session.unheard_of=1" in result.stdout) == (4, True)
    assert run("replay", tmp_path, "--set", "session.unheard_of=1").returncode == 0
