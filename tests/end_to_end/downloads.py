"""What tests download. It is kept in Jostle's cache, and a download that fails is a failure of the test."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from support import run


def set_up(name: str) -> Path:
    """The Python of `jostle setup NAME`."""
    result = run("setup", name)
    assert result.returncode == 0, result.stderr
    return Path(result.stdout.strip())


def cached(key: tuple[str, ...], fill: Callable[[Path], None]) -> Path:
    """A folder that is filled once for each key."""
    folder = Path(os.environ["JOSTLE_CACHE"], "tests", hashlib.sha256(repr(key).encode()).hexdigest()[:12])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            (folder / ".complete").touch()
    return folder


def pip(python: str | Path, *arguments: str | Path) -> None:
    subprocess.run([python, "-m", "pip", "--quiet", *arguments], check=True)


def python_with(*requirements: str) -> Path:
    """A Python that has these packages and no others."""

    def fill(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip(folder / "bin" / "python", "install", *requirements)

    return cached((sys.executable, *requirements), fill) / "bin" / "python"


def packages(*requirements: str) -> Path:
    """A folder for PYTHONPATH."""
    return cached(
        requirements, lambda folder: pip(sys.executable, "install", "--target", folder, *requirements)
    )


def wheel(requirement: str) -> Path:
    """Nothing of it is installed or run."""

    def fill(folder: Path) -> None:
        pip(sys.executable, "download", "--no-deps", "--only-binary", ":all:", "--dest", folder, requirement)

    return next(cached(("wheel", requirement), fill).glob("*.whl"))
