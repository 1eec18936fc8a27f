"""DLFuzz beside DeepXplore and PGD. As in DLFuzz's paper, each takes the same few seeds once."""

from functools import partial
from pathlib import Path
from statistics import mean

from classifiers import DATA, SQUEEZENET, for_each_seed, fuzz, has_data, resnet, table_row

CONSTRAINTS = ("light", "occlusion", "blackout")


def compare(scratch: Path, models: list[Path], repeats: int, *common: object) -> None:
    table_row(
        "Model", "Method", "Inputs found", "Seeds broken", "Relative L2", "Coverage, %", "ms for each input"
    )
    for model in models:
        others = [word for other in models if other != model for word in ("--against", other)]
        methods: dict[str, list[object]] = {"dlfuzz": ["dlfuzz"], "pgd": ["pgd"]}
        methods |= {
            f"deepxplore, {each}": ["deepxplore", *others, "--set", f"constraint={each}"]
            for each in CONSTRAINTS
        }
        for name, method in methods.items():
            settings = ["--set", "laps=1", "--set", "shrink=false", "--time", "1h"]
            runs = for_each_seed(
                repeats, partial(fuzz, scratch, model, "--method", *method, *settings, *common)
            )
            faults = sum(each["faults"] for each in runs)
            table_row(
                model.parent.name if model.stem == "model" else model.stem,
                name,
                f"{faults / repeats:.1f}",
                f"{mean(each['seeds_broken'] for each in runs):.1f} of {runs[0]['seeds']}",
                f"{sum(each['mean_relative_l2'] * each['faults'] for each in runs) / faults:.4f}"
                if faults
                else "",
                f"{100 * mean(each['coverage'] for each in runs):.1f}",
                f"{1000 * sum(each['seconds'] for each in runs) / faults:.1f}" if faults else "",
            )


def run(scratch: Path) -> None:
    if not has_data():
        return
    # One threshold for all, so that their coverage can be compared.
    lenets = [DATA / "mnist" / f"lenet{number}.onnx" for number in (1, 4, 5)]
    compare(scratch, lenets, 2, "--data", DATA / "mnist", "--set", "seeds=60", "--set", "threshold=0.5")
    large = [resnet(18), SQUEEZENET]
    compare(scratch, large, 1, "--data", DATA / "imagenet", "--set", "seeds=16", "--set", "threshold=0.25")
