"""The caps on a fork that stays. A forker takes over its process, so each case has one of its own."""

import json
import subprocess
import sys
from pathlib import Path

import jostle

PACKAGES = Path(jostle.__file__).parent.parent
SERVER = """import json, sys, time
from pathlib import Path
from jostle.library import forking

held = []

def work(request, progress, tell):
    time.sleep(request["seconds"] / 3)
    held.append(b"x" * (request["mb"] << 20))
    time.sleep(request["seconds"] * 2 / 3)
    tell({"requests": len(held)})

def slow_walk(folder):
    time.sleep(float(sys.argv[2]))
    return 0

forking.written_mb = slow_walk
forker = forking.Forker(Path(sys.argv[1]), work)
caps = forking.Caps(60, 60, memory_mb=100, refuses_memory=False, tasks=8, file_mb=8, filter=b"")
for mb, seconds in json.loads(sys.argv[3]):
    report, _ = forker.run({"mb": mb, "seconds": seconds}, caps, stays=True)
    print(json.dumps([report["ending"], report.get("requests")]), flush=True)
"""
WRITER = """import sys, tempfile, time
from pathlib import Path
from jostle.library import forking

def work(request, progress, tell):
    for _ in range(request["mb"]):
        Path(tempfile.mkstemp()[1]).write_bytes(b"x" * 2**20)
    time.sleep(2)

forker = forking.Forker(Path(sys.argv[1]), work)
caps = forking.Caps(60, 60, memory_mb=100, refuses_memory=False, tasks=8, file_mb=8, filter=b"")
for mb in (5, 5, 10):
    print(forker.run({"mb": mb}, caps, stays=True)[0]["ending"], flush=True)
"""


def endings(folder, requests, walk_seconds=0):
    command = [sys.executable, "-c", SERVER, folder, str(walk_seconds), json.dumps(requests)]
    output = subprocess.check_output(command, cwd=PACKAGES)
    return [tuple(json.loads(line)) for line in output.splitlines()]


def test_a_request_is_not_blamed_for_the_memory_of_earlier_ones(tmp_path):
    requests = [(70, 0), (0, 0), (70, 2), (200, 3), (0, 0)]
    assert endings(tmp_path, requests) == [
        ("exit", 1),
        ("exit", 2),
        ("exit", 1),
        ("memory", None),
        ("exit", 1),
    ]


def test_a_request_is_not_blamed_for_the_files_of_earlier_ones(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", WRITER, tmp_path], cwd=PACKAGES, text=True)
    assert output.split() == ["exit", "exit", "files"]


def test_memory_is_watched_however_slow_the_files_are_to_measure(tmp_path):
    assert endings(tmp_path, [(200, 6)], walk_seconds=0.5) == [("memory", None)]
