"""`--cluster` on real Dask schedulers and workers."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import ssl
import subprocess
import sys

import faults
import library_support
import psutil
import pytest
import reviews_example
from harness import NO_FEEDBACK, PROGRAMS, ROOT, attempts
from jostle.jobs import ask, start_job
from processes import Cluster, command_line, descendants, survivors
from shapes_example import MODEL, NSGEN, SHAPES, assert_real
from support import next_finding, record_of, run, run_json, start, wait_until, write_adapter

pytestmark = pytest.mark.slow

FUZZ = ["fuzz", "compiler", "--seed", 1, "--ops", "Relu,Clip,LRN,Max,Pad,Resize,Cast"]


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "dask") as started:
        yield started


def stations_of(worker):
    return [pid for pid in descendants(worker) if "jostle station" in command_line(pid)]


def test_a_lost_worker_changes_nothing_and_a_new_one_joins(tmp_path, cluster):
    doomed, kept = cluster.add_worker(), cluster.add_worker()
    options = [*FUZZ, *NO_FEEDBACK, "--cases", 1500]
    with start(*options, "--cluster", cluster.address, "--json", "--out", tmp_path / "spread") as process:
        next_finding(process)
        family = descendants(doomed) + descendants(kept)
        os.kill(doomed, signal.SIGKILL)
        cluster.add_worker()
        output, errors = process.communicate()
    assert process.returncode == 0, errors
    assert "Lost a job" in errors
    assert survivors(family) == []
    spread, alone = json.loads(output), run_json(*options, "--out", tmp_path / "alone")
    assert faults.outcome(spread) == faults.outcome(alone)
    assert spread["skipped"] == alone["skipped"]
    assert len(spread["findings"]) > 1


def test_shards_fill_a_round_by_the_stations_own_clock(tmp_path, cluster):
    """The station answers at once, and says that 50 cases fill the two seconds."""
    program = tmp_path / "station"
    program.write_text(
        f"#!{sys.executable}\n"
        f"import sys; sys.path.insert(0, {str(ROOT / 'bench')!r})\n"
        "import idle_station; idle_station.serve(lambda cases: cases / 25)\n"
    )
    program.chmod(0o755)
    cluster.add_worker(wrapper=["env", f"JOSTLE_PROGRAM={program}"])
    summary = run_json(*FUZZ, "--cases", 2000, "--cluster", cluster.address, "--out", tmp_path / "run")
    # The first and the last few are smaller.
    assert 2000 / 50 <= summary["cluster"]["shards"] <= 2000 / 50 + 3


def test_stations_end_with_a_killed_coordinator(tmp_path, cluster):
    worker = cluster.add_worker()
    with start(*FUZZ, "--cluster", cluster.folder / "scheduler.json", "--out", tmp_path / "run") as process:
        next_finding(process)
        assert len(stations_of(worker)) == 1
        family = descendants(worker) + descendants(process.pid)
        process.kill()
    assert survivors(family) == []


def test_a_worker_that_cannot_see_the_files_is_sent_them(tmp_path, cluster):
    if not faults.can_mount():
        pytest.skip("needs a user namespace, to hide a folder from the worker")
    private = shutil.copytree(SHAPES, tmp_path / "private")
    hide = 'mount -t tmpfs none "$0" && exec "$@"'
    cluster.add_worker(wrapper=["unshare", "-rm", "bash", "-c", hide, str(private)])
    options = ["--cases", 600, *NSGEN, "--cluster", cluster.address, "--out", private / "run"]
    summary = run_json("fuzz", "model", private / "model.onnx", "--data", private / "images", *options)
    assert attempts(summary) == 600
    assert summary["seeds_broken"] > 5
    assert_real(summary, MODEL)
    assert record_of(summary["findings"][0])["models"][0]["path"] == str(private / "model.onnx")


def test_a_local_cluster_fuzzes_a_library(tmp_path):
    summary = library_support.summary_of(
        library_support.fuzz(tmp_path / "run", "--cases", 150, "--cluster", "local")
    )
    assert attempts(summary) == 150
    assert summary["cluster"]["jobs"] == 1
    assert summary["apis_covered"] > 0
    assert summary["findings"]


def test_a_local_cluster_listens_only_for_those_who_have_its_key(tmp_path):
    stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
    (tmp_path / "multiprocessing.py").write_text("raise SystemExit('a file in the current folder was run')")
    (tmp_path / "local").write_text("This is no scheduler file.")
    with start(
        "fuzz", "compiler", "--ops", "Abs", "--cluster", "local", "--jobs", 1, cwd=tmp_path
    ) as process:
        try:
            assert any("Fuzzing" in line for line in process.stderr)
            family = psutil.Process(process.pid).children(recursive=True)
            ports = [end.laddr for each in family for end in each.net_connections() if end.status == "LISTEN"]
            # The scheduler, the worker and its nanny.
            assert [port.ip for port in ports] == ["127.0.0.1"] * 3
            for port in ports:
                connection = stranger.wrap_socket(socket.create_connection(port, timeout=60))
                # Dask speaks first to whom it accepts.
                with connection, contextlib.suppress(ssl.SSLError, ConnectionError):
                    assert connection.recv(1) == b""
        finally:
            process.terminate()


def test_jobs_limits_what_a_cluster_runs(tmp_path, cluster):
    cluster.add_worker("--nthreads", "3")
    options = ["--ops", "Abs", "--cases", 50, "--jobs", 2, "--cluster", cluster.address]
    assert run_json("fuzz", "compiler", *options, "--out", tmp_path / "run")["cluster"]["jobs"] == 2


def test_a_run_with_no_worker_ends_on_time_and_does_not_pass(tmp_path, cluster):
    result = run(*FUZZ, "--time", "1s", "--cluster", cluster.address, "--json", "--out", tmp_path / "run")
    summary = json.loads(result.stdout)
    assert (result.returncode, summary["cases"]) == (4, 0)
    assert "no worker" in result.stderr
    assert summary["cluster"]["seconds_without_workers"] > 0.5
    assert attempts(run_json(*FUZZ, "--resume", "--cases", 3, "--jobs", 1, "--out", tmp_path / "run")) == 3


@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGSTOP])
def test_a_run_whose_only_worker_dies_or_freezes_ends_on_time_and_does_not_pass(tmp_path, cluster, sign):
    worker = cluster.add_worker()
    options = ["--ops", "Abs", "--time", "10s", "--cluster", cluster.address]
    with start("fuzz", "compiler", *options, "--out", tmp_path / "run") as process:
        assert any("Fuzzing" in line for line in process.stderr)
        wait_until(lambda: json.loads(run("report", tmp_path / "run", "--format", "json").stdout)["cases"])
        os.kill(worker, sign)
        _, errors = process.communicate(timeout=120)
        os.kill(worker, signal.SIGKILL)
    assert process.returncode == 4
    assert "no worker" in errors
    run_json("fuzz", "compiler", "--ops", "Abs", "--time", "1s", "--jobs", 1, "--out", tmp_path / "good")
    assert "no worker" in run_json("merge", "run", "good", "--out", "both", cwd=tmp_path)["shortfall"]


def test_a_late_worker_that_runs_every_case_is_enough(tmp_path, cluster):
    options = ["--ops", "Abs", "--cases", 20, "--cluster", cluster.address, "--json"]
    with start("fuzz", "compiler", *options, "--out", tmp_path / "run") as process:
        assert any("Waiting" in line for line in process.stderr)
        cluster.add_worker()
        summary = json.loads(process.communicate(timeout=120)[0])
    assert (process.returncode, attempts(summary)) == (0, 20)


def test_workers_with_another_target_or_jostle_are_refused(tmp_path, cluster):
    adapter = write_adapter(tmp_path / "mine.py", top='VERSION = os.environ.get("MINE", "1.0")')
    other = tmp_path / "jostle"
    build = run("--version").stdout.split("build ")[1][:12]
    other.write_bytes((PROGRAMS / "jostle").read_bytes().replace(build.encode(), b"0" * 12))
    other.chmod(0o755)
    cluster.add_worker(wrapper=["env", "MINE=2.0"])
    cluster.add_worker(wrapper=["env", f"JOSTLE_PROGRAM={other}"])
    options = [
        "--target",
        adapter,
        "--ops",
        "Abs",
        "--cases",
        20,
        "--cluster",
        cluster.address,
        "--out",
        tmp_path / "run",
    ]
    result = run("fuzz", "compiler", *options)
    assert result.returncode == 2
    assert re.search(r"it has mine.py 2.0 \(\w+\), and the run tests mine.py 1.0", result.stderr)
    assert "(build 000000000000), and the run has" in result.stderr
    cluster.add_worker()
    assert attempts(run_json("fuzz", "compiler", *options)) == 20


def test_an_adapters_manifest_goes_with_it(tmp_path, cluster):
    """A worker's job reads only the copies that it was sent."""
    adapter = write_adapter(tmp_path / "mine.py", top='assert os.environ["FROM_MANIFEST"]')
    adapter.with_suffix(".toml").write_text('variables = ["FROM_MANIFEST=1"]')
    cluster.add_worker()
    options = ["--target", adapter, "--ops", "Abs", "--cases", 20, "--cluster", cluster.address]
    assert attempts(run_json("fuzz", "compiler", *options, "--out", tmp_path / "run")) == 20


def test_a_lost_scheduler_leaves_a_run_to_resume(tmp_path, cluster):
    cluster.add_worker()
    with start(*FUZZ, "--time", "5m", "--cluster", cluster.address, "--out", tmp_path / "run") as process:
        finding = next_finding(process)
        cluster.scheduler.kill()
        _, errors = process.communicate(timeout=120)
    assert process.returncode == 3
    assert "--resume" in errors
    summary = run_json(*FUZZ, "--resume", "--cases", 50, "--out", tmp_path / "run")
    assert finding in [each["id"] for each in summary["findings"]]


def trust_a_new_authority(folder, monkeypatch):
    """With the settings that docs/ci.md gives."""
    folder.mkdir()
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    request = ["openssl", "req", "-x509", *key, "-subj", f"/CN={folder.name}", "-out", "cert.pem"]
    subprocess.run(request, cwd=folder, check=True, capture_output=True)
    shutil.copy(folder / "cert.pem", folder / "ca.pem")
    settings = re.search(r"```yaml(.*?)```", (ROOT / "docs" / "ci.md").read_text(), re.S)[1]
    (folder / "tls.yaml").write_text(settings.replace("/etc/dask", str(folder)))
    monkeypatch.setenv("DASK_CONFIG", str(folder))


def test_the_documented_tls_settings_work_and_need_the_right_certificate(tmp_path, monkeypatch):
    trust_a_new_authority(tmp_path / "ours", monkeypatch)
    with Cluster(tmp_path / "dask", "--protocol", "tls") as cluster:
        cluster.add_worker("--protocol", "tls")
        assert cluster.address.startswith("tls://")
        options = [*FUZZ, "--cases", 20, "--cluster", cluster.address, "--out"]
        assert attempts(run_json(*options, tmp_path / "run")) == 20
        trust_a_new_authority(tmp_path / "other", monkeypatch)
        refused = run(*options, tmp_path / "refused")
        assert refused.returncode == 2
        assert "TLS" in refused.stderr


def test_an_address_that_is_none_is_refused(tmp_path):
    result = run(*FUZZ, "--cluster", "nonsense://127.0.0.1:1", "--out", tmp_path / "run")
    assert result.returncode == 2
    assert "--cluster nonsense://" in result.stderr
    assert not (tmp_path / "run").exists()


def test_random_kills_lose_and_double_nothing(tmp_path):
    killed, summary, problems = faults.kill_at_random(tmp_path, 5, [])
    assert (killed.total(), problems) == (5, [])
    assert summary["findings"]


def test_a_worker_whose_jobs_always_die_ends_the_run(tmp_path, cluster):
    # The job is the adapter's nearest ancestor by that name.
    murder = """import psutil
def kill_job():
    if os.environ.get("DOOMED"):
        next(each for each in psutil.Process().parents() if each.name() == "jostle-job").send_signal(4)"""
    adapter = write_adapter(tmp_path / "mine.py", "if 'Abs' in operators: kill_job()", top=murder)
    cluster.add_worker(wrapper=["env", "DOOMED=1"])
    options = ["--target", adapter, "--ops", "Abs", "--cases", 100, "--cluster", cluster.address]
    result = run("fuzz", "compiler", *options, "--out", tmp_path / "run")
    assert result.returncode == 3
    assert "its jobs keep failing" in result.stderr


def test_a_station_lasts_as_long_as_its_lease_is_renewed(tmp_path, cluster):
    worker = cluster.add_worker()
    options = ["--ops", "Abs", "--time", "5m", "--cluster", cluster.address, "--out", tmp_path / "run"]
    with start("fuzz", "compiler", *options, env=os.environ | {"JOSTLE_LEASE_SECONDS": "5"}) as process:
        try:
            assert any("Fuzzing" in line for line in process.stderr)
            stations = stations_of(worker)
            assert len(survivors(stations, seconds=7)) == 1
            # As if the coordinator's machine had gone.
            for pid in descendants(process.pid):
                os.kill(pid, signal.SIGSTOP)
            assert survivors(stations) == []
        finally:
            process.kill()


def test_with_feedback_a_fault_is_one_finding_however_many_jobs_reduce_it(tmp_path):
    options = ["--cases", 400, "--jobs", 3, "--cluster", "local", "--ops", "Relu,Clip,LRN,Max"]
    summary = run_json("fuzz", "compiler", "--seed", 1, *options, "--out", tmp_path / "run")
    assert len(summary["findings"]) > 1
    with contextlib.closing(sqlite3.connect(tmp_path / "run" / "run.db")) as database:
        rows = database.execute("SELECT finding, json FROM patterns ORDER BY rowid").fetchall()
    matcher, earlier = start_job("compiler", {}, {"target": "recorded"}), []
    for name, pattern in rows:
        latest = {"id": name, "pattern": json.loads(pattern)}
        if name not in (each["id"] for each in earlier):
            assert (
                ask(matcher, {"message": "Match", "known": earlier, "others": [latest]})[0]["aliases"] == {}
            )
        earlier.append(latest)


def test_a_worker_with_its_own_cache_fuzzes_embeddings_of_a_hub_layout(tmp_path, cluster):
    if not faults.can_mount():
        pytest.skip("needs a user namespace, to hide a folder from the worker")
    model = reviews_example.write_classifier(tmp_path / "private", "attention")
    (model.parent / "onnx").mkdir()
    model = model.rename(model.parent / "onnx" / model.name)
    hide = [
        "unshare",
        "-rm",
        "bash",
        "-c",
        'mount -t tmpfs none "$0" && exec "$@"',
        str(tmp_path / "private"),
    ]
    cluster.add_worker(wrapper=[*hide, "env", f"JOSTLE_CACHE={tmp_path / 'cache'}"])
    options = ["--method", "embedding", "--cases", 300, "--seed", 1, "--cluster", cluster.address]
    summary = run_json(
        "fuzz", "model", model, "--data", reviews_example.REVIEWS, *options, "--out", tmp_path / "run"
    )
    assert attempts(summary) == 300
    assert summary["findings"]
    assert str(tmp_path / "cache") not in str(record_of(summary["findings"][0]))
