"""Runs clang-tidy on the sources whose contents, headers, flags or checks have not passed before.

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


def main(build: Path, cache: Path, sources: list[Path]) -> int:
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    cache.mkdir(parents=True, exist_ok=True)

    def passes(source: Path) -> bool:
        marker = cache / cache_key(source, commands[source], build)
        if marker.exists():
            return True
        result = subprocess.run(
            ["clang-tidy", "--quiet", "-p", ".", source], cwd=build, capture_output=True, text=True
        )
        if result.returncode == 0:
            marker.touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), [Path(name).resolve() for name in sys.argv[3:]]))
