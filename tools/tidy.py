"""Runs clang-tidy on the units of the build whose sources, headers, flags or checks have not passed before.

Usage: tidy.py BUILD_FOLDER CACHE_FOLDER SOURCE...
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def with_own_headers(unit: Path, build: Path) -> list[Path]:
    """The unit and every file of the project that it reaches. The others are named by the compiler's path."""
    search_path = [ROOT / "src", ROOT / "workers", ROOT / "tests", ROOT, build / "generated"]
    files = [unit]
    for file in files:
        for name in re.findall(r'^#include "(.+)"', file.read_text(), flags=re.MULTILINE):
            candidates = (folder / name for folder in [file.parent, *search_path])
            header = next((path.resolve() for path in candidates if path.exists()), None)
            if header and header not in files:
                files.append(header)
    return files


def is_clean(files: list[Path], command: str, build: Path, cache: Path) -> bool:
    digest = hashlib.sha256(command.replace(str(ROOT), "").encode())
    for file in [ROOT / ".clang-tidy", *files]:
        digest.update(file.read_bytes())
    marker = cache / digest.hexdigest()
    if not marker.exists():
        # Warnings are the build's job.
        tidy = ["clang-tidy", "--quiet", "-p", ".", "--extra-arg=-w", str(files[0])]
        result = subprocess.run(tidy, cwd=build, capture_output=True, text=True)
        if result.returncode == 0:
            marker.touch()
        else:
            print(result.stdout or result.stderr, flush=True)
    return marker.exists()


def main(build: Path, cache: Path, sources: set[Path]) -> int:
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    cache.mkdir(parents=True, exist_ok=True)

    def clean_sources(unit: Path) -> set[Path]:
        files = with_own_headers(unit, build)
        own = sources.intersection(files)
        return own if own and is_clean(files, commands[unit], build, cache) else set()

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = set().union(*pool.map(clean_sources, commands))
    print(f"clang-tidy: {len(clean)} of {len(sources)} sources are in clean units")
    return 0 if clean == sources else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), {Path(name).resolve() for name in sys.argv[3:]}))
