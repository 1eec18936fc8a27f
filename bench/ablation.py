"""What motifs and feedback add to the default strategy, and what binning and value search add to NNSmith."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from harness import jostle_json, row

SEEDS = (1, 2)
VARIANTS = [
    ("jostle", 90, "code_feedback=true"),
    ("jostle", 90, "code_feedback=false"),
    ("jostle", 90, "avoid_known=false"),
    ("jostle", 90, "motif_chance=0"),
    ("nnsmith", 30, "binning=true"),
    ("nnsmith", 30, "binning=false"),
    ("nnsmith", 30, "value_search=false"),
]


def measure(folder: Path, strategy: str, seconds: int, setting: str, seed: int) -> dict[str, float]:
    options = ["--strategy", strategy, "--time", seconds, "--set", setting, "--seed", seed, "--jobs", 1]
    summary = jostle_json("fuzz", "compiler", *options, "--out", folder)
    with closing(sqlite3.connect(folder / "run.db")) as database:
        (optimizer,) = database.execute("SELECT count(*) FROM coverage WHERE signal = 'optimizer'").fetchone()
    return {
        "cases": summary["cases"],
        "inconclusive": summary["skipped"].get("inconclusive", 0),
        "blocks": summary["blocks"],
        "optimiser": optimizer,
        "findings": len(summary["findings"]),
    }


def run(scratch: Path) -> None:
    with ThreadPoolExecutor(len(SEEDS)) as pool:
        for variant in VARIANTS:
            futures = [
                pool.submit(measure, scratch / f"{variant[2]}-{seed}", *variant, seed) for seed in SEEDS
            ]
            runs = [future.result() for future in futures]
            row(
                "{} for {} s, {}".format(*variant),
                ", ".join(f"{key} {'/'.join(str(each[key]) for each in runs)}" for key in runs[0]),
            )
