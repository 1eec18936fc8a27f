"""Writes tables of labels, and measures a model on them."""

import csv
import json

from reviews_example import CLASSES as SENTIMENTS
from reviews_example import ROWS
from shapes_example import (
    shapes,
    write_flat,
)
from support import run

UNIT = ["--preprocess", "unit"]


def measure(model, data, *options):
    """The accuracy, and what was said."""
    result = run("coverage", "neurons", model, "--data", data, "--json", *options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout).get("accuracy"), result.stderr


def image_table(folder, head, row):
    names = write_flat(folder)
    rows = [
        row.format(name=name, y=y, fold=i % 5)
        for i, (name, y) in enumerate(zip(names, shapes()[1], strict=True))
    ]
    (folder / "labels.csv").write_text("\n".join([*head, *rows]))
    return folder


def text_table(path, head, row):
    with path.open("w", newline="") as file:
        rows = [row(text, SENTIMENTS.index(label), i) for i, (text, label) in enumerate(ROWS)]
        csv.writer(file).writerows([*(line.split(",") for line in head), *rows])
    return path


def configured(model, **config):
    model.with_name("config.json").write_text(json.dumps(config))
    return model
