"""Creates or adds to the environment with py-rattler, for machines that have no conda.

Usage: install_packages.py PREFIX CACHE NAME[=VERSION[=BUILD]]...
"""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path

import rattler


def match_spec(entry: str) -> str:
    name, *pins = entry.split("=")
    return " ".join([name, f"{pins[0]}.*", *pins[1:]]) if pins else name


async def install(prefix: Path, cache: Path, entries: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [match_spec(entry) for entry in entries],
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        locked_packages=[rattler.PrefixRecord.from_path(path) for path in prefix.glob("conda-meta/*.json")],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
