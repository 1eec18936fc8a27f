"""Runs clang-tidy on the sources whose contents, headers, flags or checks have not passed before.

Usage: tidy.py BUILD_FOLDER CACHE_FOLDER SOURCE...
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Reading the precompiled header takes most of clang-tidy's time, so this many sources are checked as one.
BATCH = 8


def with_own_headers(source: Path, search_path: list[Path]) -> list[Path]:
    """The source and every project header that it reaches. The others are named by the compiler's path."""
    files = [source]
    for file in files:
        for name in re.findall(r'^#include "(.+)"', file.read_text(), flags=re.MULTILINE):
            candidates = (folder / name for folder in [file.parent, *search_path])
            header = next((path.resolve() for path in candidates if path.exists()), None)
            if header and header not in files:
                files.append(header)
    return files


def cache_key(source: Path, command: str, build: Path) -> str:
    digest = hashlib.sha256(command.replace(str(ROOT), "").encode())
    search_path = [ROOT / "src", ROOT / "workers", ROOT / "tests", build / "generated"]
    for file in [ROOT / ".clang-tidy", *with_own_headers(source, search_path)]:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def batches(sources: list[Path], commands: dict[Path, str]) -> list[list[Path]]:
    """Sources with the same flags, a few at a time."""
    by_flags = defaultdict(list)
    for source in sorted(sources):
        by_flags[commands[source].partition(" -o ")[0]].append(source)
    return [
        alike[start : start + BATCH] for alike in by_flags.values() for start in range(0, len(alike), BATCH)
    ]


def main(build: Path, cache: Path, sources: list[Path]) -> int:
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    cache.mkdir(parents=True, exist_ok=True)
    markers = {source: cache / cache_key(source, commands[source], build) for source in sources}

    def check(batch: list[Path]) -> None:
        """Private names may clash within a batch, so only a source that fails alone has failed."""
        # Warnings are the build's job, and those about shadowing would cross from one source to another.
        others = [f"--extra-arg=--include={source}" for source in batch[1:]]
        command = ["clang-tidy", "--quiet", "-p", ".", "--extra-arg=-w", *others, str(batch[0])]
        result = subprocess.run(command, cwd=build, capture_output=True, text=True)
        if result.returncode == 0:
            for source in batch:
                markers[source].touch()
        elif len(batch) == 1:
            print(result.stdout or result.stderr, flush=True)
        else:
            check(batch[::2])
            check(batch[1::2])

    unchecked = [source for source in sources if not markers[source].exists()]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(check, batches(unchecked, commands)))
    clean = sum(marker.exists() for marker in markers.values())
    print(f"clang-tidy: {clean} of {len(markers)} files are clean")
    return 0 if clean == len(markers) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), [Path(name).resolve() for name in sys.argv[3:]]))
