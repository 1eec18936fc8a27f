"""Takes a `Request` as JSON, and fills its folder. export.json there has the outcome, or the `error`."""

import json
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

import onnxruntime
import torch

from .convert import convert
from .network import Network, RefusalError, Request
from .probes import write_probes


def load(request: Request) -> Network:
    # Each of these imports takes seconds.
    scheme, _, name = request.source.partition(":")
    if scheme == "hf":
        # Or else a folder of that name where the user stands would be taken for the hub's model.
        os.chdir(request.folder)
    if request.adain:
        from .adain import load_adain

        return load_adain(request)
    if scheme in ("timm", "torchvision"):
        from .zoos import load_timm, load_torchvision

        return (load_timm if scheme == "timm" else load_torchvision)(request, name)
    if scheme == "hf" or Path(request.source).is_dir():
        from .hugging_face import load_hugging_face

        return load_hugging_face(request, name if scheme == "hf" else request.source)
    from .local import load_local

    return load_local(request)


@contextmanager
def files_read() -> Iterator[set[Path]]:
    """Gathers the user's files that Python reads, such as weights that a function loads itself."""
    paths: set[Path] = set()
    watching = True

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if (
            watching
            and event == "open"
            and isinstance(arguments[0], str | Path)
            and arguments[1] in ("r", "rb")
        ):
            path = Path(arguments[0]).absolute()
            if not str(path).startswith((sys.prefix, sys.base_prefix, "/proc", "/sys", "/dev")):
                paths.add(Path(source_from_cache(str(path))) if path.parent.name == "__pycache__" else path)

    sys.addaudithook(watch)
    yield paths
    watching = False


def export(request: Request) -> dict[str, Any]:
    torch.manual_seed(0)
    with files_read() as paths:
        network = load(request)
    read = {str(path): [path.stat().st_size, path.stat().st_mtime_ns] for path in paths if path.is_file()}
    folder = Path(request.folder)
    apart = convert(network, folder / "model.onnx", request.source)
    if network.processor:
        write_probes(network.processor, list(network.examples[0]["pixels"].shape[1:]), folder / "probes.npz")
    for name, contents in network.files.items():
        text = contents if isinstance(contents, str) else json.dumps(contents, indent=1)
        (folder / name).write_text(text, encoding="utf-8")
    return {
        "source": request.source,
        "weights": request.weights,
        "difference": apart,
        "torch": torch.__version__,
        "read": read if ".py:" in request.source else {},
    }


def main(request: Request) -> None:
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    onnxruntime.disable_telemetry_events()
    try:
        outcome = export(request)
    except RefusalError as error:
        outcome = {"error": str(error)}
    except (Exception, SystemExit) as error:  # From the user's code or files.
        outcome = {"error": f"{request.source}: {type(error).__name__}: {error}"}
    (Path(request.folder) / "export.json").write_text(json.dumps(outcome, indent=1))


if __name__ == "__main__":
    main(Request(**json.loads(sys.argv[1])))
