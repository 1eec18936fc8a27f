"""DistilBERT on SST-2, beside TextAttack's DeepWordBug and beside unguided mutation; and on long reviews."""

import csv
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from classifiers import CORES, DATA, exported, fuzz, has_data, table_row
from tokenizers import Tokenizer

DISTILBERT = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SEEDS = 200
CPU_SECONDS = 300
# Without the other pins, pip searches for many minutes.
TEXTATTACK = ["textattack==0.3.10", "flair==0.15.1", "transformers==4.57.1", "datasets>=3"]


def write_seeds(model: Path, file: Path) -> None:
    """The first sentences that the model gets right."""
    session = onnxruntime.InferenceSession(model)
    tokenizer = Tokenizer.from_file(str(model.with_name("tokenizer.json")))
    seeds: list[str] = []
    with (DATA / "reviews" / "sst2-dev.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE):
            ids = np.array([tokenizer.encode(row["sentence"]).ids])
            scores = session.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})[0]
            if scores.argmax() == int(row["label"]):
                seeds.append(json.dumps({"text": row["sentence"].strip(), "label": int(row["label"])}))
            if len(seeds) == SEEDS:
                break
    file.write_text("\n".join(seeds))


def deep_word_bug(model: Path, seeds: Path) -> Any:
    folder = Path(os.environ["JOSTLE_CACHE"]) / "python" / "textattack"
    python = folder / "bin" / "python"
    # TextAttack downloads corpora when it is first imported, unless it finds this file.
    if not (installed := folder / "post_install_check_3").exists():
        subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *TEXTATTACK], check=True)
        installed.touch()
    # Its import also opens this one. The driver gives it other stop words.
    (stop_words := folder / "nltk_data" / "corpora" / "stopwords").mkdir(parents=True, exist_ok=True)
    (stop_words / "english").touch()
    variables = os.environ | {
        "TA_CACHE_DIR": str(folder),
        "OMP_NUM_THREADS": "1",
        "TOKENIZERS_PARALLELISM": "false",
    }
    command = [python, Path(__file__).with_name("deepwordbug_driver.py"), model, seeds]
    return json.loads(
        subprocess.run(command, check=True, stdout=subprocess.PIPE, env=variables).stdout.splitlines()[-1]
    )


def report(name: str, summary: Any) -> None:
    broken, seconds = summary["seeds_broken"], summary["cpu_seconds"]
    records = [
        json.loads(Path(each["path"], "finding.json").read_text()) for each in summary.get("findings", [])
    ]
    table_row(
        name,
        f"{broken} of {summary.get('seeds', SEEDS)}",
        f"{seconds:.0f}",
        f"{broken / seconds:.2f}",
        f"{summary['cases'] / max(broken, 1):.0f}",
        statistics.median(len(record["edits"]) for record in records) if records else "",
    )


def run(scratch: Path) -> None:
    if not has_data():
        return
    model, seeds = exported(DISTILBERT), scratch / "seeds.jsonl"
    write_seeds(model, seeds)

    def jostle(data: Path, cpu_seconds: float, *options: object) -> Any:
        return fuzz(
            scratch, model, "--data", data, "--time", f"{cpu_seconds / CORES:.0f}", "--seed", 1, *options
        )

    # Fills the cache of clean passes, which would otherwise count against the first run alone.
    jostle(seeds, CORES)
    table_row(
        "Run",
        "Seeds broken",
        "CPU-seconds",
        "Broken per CPU-second",
        "Queries per broken seed",
        "Median edits",
    )
    report("DeepWordBug", peer := deep_word_bug(model, seeds))
    report("Jostle, for as long", jostle(seeds, peer["cpu_seconds"]))
    alike = ["--set", "mutations=typo,swap", "--set", "unsure_weight=1"]
    report("Jostle, with only typos and on any seed", jostle(seeds, peer["cpu_seconds"], *alike))
    report("Unguided, for as long", jostle(seeds, peer["cpu_seconds"], "--criterion", "none"))
    report("Jostle, five CPU-minutes", jostle(seeds, CPU_SECONDS))
    report("IMDB", jostle(DATA / "reviews" / "imdb.csv", CPU_SECONDS))
