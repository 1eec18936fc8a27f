"""Fails if the code that serves every fuzzer and target names one of them, even in a comment.

Usage: seams.py [CHECKOUT]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

GENERIC_FOLDERS = ["campaign", "cli", "cluster", "report"]


def words_of(text: str) -> str:
    """In lower case, with a space around each word of the prose and of the identifiers."""
    return " ".join(["", *re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text), ""]).lower()


def complaints(root: Path) -> Iterator[str]:
    fuzzers = [front.parent.name for front in root.glob("src/*/front")]
    targets = [manifest.stem for manifest in root.glob("python/jostle/adapters/*.toml")]
    if not fuzzers or not targets:
        yield f"{root}: no fuzzer or no target was found"
    # A name may be written apart or together, and in the plural.
    patterns = {
        name: re.compile(" " + " ?".join(re.sub(r"[^a-z]", "", name)).replace("y", "(y|ies)") + "s? ")
        for name in fuzzers + targets
    }
    for folder in GENERIC_FOLDERS:
        for file in sorted((root / "src" / folder).rglob("*.*")):
            for number, line in enumerate(file.read_text().splitlines(), 1):
                words = words_of(line)
                for name in (name for name, pattern in patterns.items() if pattern.search(words)):
                    yield f"{file.relative_to(root)}:{number}: '{name}' belongs in its front or its manifest"


if __name__ == "__main__":
    found = list(complaints(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent))
    sys.exit("\n".join(found) or 0)
