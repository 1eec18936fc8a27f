"""Seeds broken per second by each method as a user runs it, with shrinking. The default is chosen by this."""

from pathlib import Path

from classifiers import DATA, RESNET20, fuzz, has_data, resnet, spread, table_row

REPEATS = 3
ENTRANTS = {
    "mutate, adaptive": ("--criterion", "adaptive", "--set", "mutations=nsgen"),
    "mutate, margin": ("--criterion", "margin", "--set", "mutations=nsgen"),
    "mutate, nc": ("--criterion", "nc"),
    "dlfuzz": ("--method", "dlfuzz"),
    "tensorfuzz": ("--method", "tensorfuzz"),
    "pgd": ("--method", "pgd"),
}


def run(scratch: Path) -> None:
    if not has_data():
        return
    # Each budget ends before the seeds run short.
    subjects = {
        "LeNet-5": (DATA / "mnist" / "lenet5.onnx", "--data", DATA / "mnist", "--cases", 3000),
        "ResNet-20": (RESNET20, "--data", DATA / "cifar10", "--cases", 1200),
        "ResNet-18": (resnet(18), "--data", DATA / "imagenet", "--set", "seeds=150", "--cases", 96),
    }
    table_row("", *ENTRANTS)
    for name, options in subjects.items():
        repeats = [
            [fuzz(scratch, *options, *each, "--seed", seed) for each in ENTRANTS.values()]
            for seed in range(REPEATS)
        ]
        table_row(
            name,
            *(
                spread((each["seeds_broken"] / each["seconds"] for each in runs), 1)
                for runs in zip(*repeats, strict=True)
            ),
        )
