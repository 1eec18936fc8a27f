"""Creates the environment with py-rattler, for machines that have no conda."""

import asyncio
import re
import sys
from pathlib import Path

import rattler


def read_specs(environment_file: Path) -> list[str]:
    """The dependencies of a flat environment.yml, as match specs."""
    specs = []
    for entry in re.findall(r"^\s+-\s+([^\s#]+)", environment_file.read_text(), flags=re.MULTILINE):
        name, version, *build = entry.split("=")
        specs.append(" ".join([name, f"{version}.*", *build]))
    return specs


async def create(environment_file: Path, prefix: Path, cache: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        read_specs(environment_file),
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3])))
