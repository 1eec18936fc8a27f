"""A hang is measured in the target's own time, so the machine's load does not make one."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from library_support import environment, fuzz, settings, summary_of, write_programs
from support import lines_of, model_of, run, write_adapter, write_case

pytestmark = pytest.mark.slow

HELPERS = '''
import os, signal, subprocess, sys, threading, time

def pause():
    subprocess.Popen(["sh", "-c", f"sleep 1.5; kill -CONT {os.getpid()}"])
    os.kill(os.getpid(), signal.SIGSTOP)

def in_child(code):
    """From a thread, while the others sleep."""
    thread = threading.Thread(target=subprocess.run, args=([sys.executable, "-S", "-c", code],))
    thread.start()
    thread.join()

STARVE = """import os, time
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
os.nice(10)
while time.process_time() < 0.15: pass"""
'''


def verdict_if(folder, change):
    adapter = write_adapter(folder / "slow.py", f'if "Sin" in operators and optimize: {change}', HELPERS)
    case = write_case(
        folder / "case", model_of("g (float[1] x) => (float[1] y) { y = Sin(x) }"), np.ones(1, "f")
    )
    (line,) = lines_of(run("check", "--json", case, "--target", adapter, *settings(timeout_seconds=0.6)))
    return line["verdict"]


def test_a_target_that_was_stopped_does_not_hang(tmp_path):
    assert verdict_if(tmp_path, "pause()") == "pass"


def test_a_target_whose_compiler_is_starved_does_not_hang(tmp_path):
    with subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"]) as rival:
        try:
            os.sched_setaffinity(rival.pid, [min(os.sched_getaffinity(0))])
            assert verdict_if(tmp_path, "in_child(STARVE)") == "pass"
        finally:
            rival.kill()


@pytest.mark.parametrize(
    "change",
    [
        "threading.Event().wait()",
        "any(iter(int, 1))",
        'in_child("while True: pass")',
        "any(time.sleep(0.001) for _ in iter(int, 1))",
    ],
)
def test_a_target_that_spins_or_waits_for_good_hangs(tmp_path, change):
    assert verdict_if(tmp_path, change) == "timeout"


def descendants_of(pid):
    with contextlib.suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, children.read_text().split()):
                yield child
                yield from descendants_of(child)


@contextlib.contextmanager
def continuing():
    """Lets each process that this test has started go on, a second or two after it has stopped."""
    done = threading.Event()

    def watch():
        stopped = set()
        while not done.wait(1):
            for pid in descendants_of(os.getpid()):
                with contextlib.suppress(OSError):
                    if pid in stopped:
                        os.kill(pid, signal.SIGCONT)
                    elif ") T " in Path(f"/proc/{pid}/stat").read_text():
                        stopped.add(pid)

    threading.Thread(target=watch).start()
    try:
        yield
    finally:
        done.set()


def test_a_librarys_call_that_was_stopped_does_not_hang(tmp_path):
    source = "import os, signal, time\nimport numpy as np\ndef wait(x):\n    {}\n    return x\n"
    for name, body in {"asleep": "time.sleep(99)", "stopped": "os.kill(os.getpid(), signal.SIGSTOP)"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "waiting.py").write_text(source.format(body))
    seeds = write_programs(tmp_path / "seeds", "waiting.wait(np.ones(2))")
    options = ["--corpus", seeds, "--cases", 1, *settings(timeout_seconds=0.6, reduce_attempts=0)]

    def findings_in(name):
        result = fuzz(tmp_path / name / "run", *options, name="waiting", folder=tmp_path / name)
        return [finding["kind"] for finding in summary_of(result)["findings"]]

    assert findings_in("asleep") == ["timeout"]
    with continuing():
        assert findings_in("stopped") == []
        replay = run("replay", "--json", tmp_path / "asleep/run", env=environment(tmp_path / "stopped"))
    assert [line["verdict"] for line in lines_of(replay)] == ["pass"]
