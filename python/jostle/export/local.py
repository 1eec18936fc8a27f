"""The user's own PyTorch models: a function in a Python file, a .pt2 file, or TorchScript."""

import importlib.util
import inspect
import sys
import zipfile
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer

from .network import (
    Inputs,
    Network,
    RefusalError,
    Request,
    image_examples,
    size_or,
    task_files,
    text_examples,
)
from .weights import apply_weights, guarded_pickles, read_weights

TEXT_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
USUAL_IMAGES = [
    (3, 224, 224),
    (3, 32, 32),
    (1, 28, 28),
    (1, 32, 32),
    (3, 64, 64),
    (3, 299, 299),
    (1, 224, 224),
]


def call_function(request: Request, path: Path, name: str) -> tuple[Any, tuple[Any, ...]]:
    """The module, and the example inputs that came with it."""
    sys.path.insert(0, str(path.parent))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec
    assert spec.loader
    script = sys.modules.setdefault(path.stem, importlib.util.module_from_spec(spec))
    script = script if script.__spec__ is spec else importlib.util.module_from_spec(spec)
    sys.argv = [str(path)]
    spec.loader.exec_module(script)
    if not callable(getattr(script, name, None)):
        raise RefusalError(f"{path}: it has no function or class {name}")
    try:
        result = getattr(script, name)()
    except TypeError as error:
        if "required positional argument" not in str(error):
            raise
        raise RefusalError(
            f"{request.source}: {error}; if it takes a batch, it must name that parameter"
        ) from error
    module, example = result if isinstance(result, tuple) and len(result) == 2 else (result, ())
    if not isinstance(module, torch.nn.Module):
        raise RefusalError(f"{request.source}: it returned a {type(module).__name__}, and no torch.nn.Module")
    return module, (example,) if torch.is_tensor(example) else tuple(example)


def read_archive(request: Request, path: Path) -> tuple[Any, tuple[Any, ...]]:
    members = zipfile.ZipFile(path).namelist() if zipfile.is_zipfile(path) else []
    is_script = any(member.endswith("/constants.pkl") for member in members)
    is_program = any(member.endswith("archive_format") for member in members)
    # Both are programs: they may call operators that write files, and a .pt2 file may bring a library.
    if (is_script or is_program) and not request.trust:
        raise RefusalError(
            f"{path}: {'TorchScript' if is_script else 'a .pt2 file'} can run any code; "
            "add --trust-code if you trust the file"
        )
    if is_script:
        return torch.jit.load(path, map_location="cpu"), ()
    if is_program:
        with path.open("rb") as file:
            program = torch.export.load(file)
        return program, declared_inputs(program)
    with guarded_pickles(str(path), request.trust):
        loaded = torch.load(path, map_location="cpu", weights_only=not request.trust)
    if not isinstance(loaded, torch.nn.Module):
        raise RefusalError(
            f"{path}: it holds only weights; name the network, such as torchvision:resnet50 or net.py:build, "
            "and give this file to --weights"
        )
    return loaded, ()


def declared_inputs(program: Any) -> tuple[Any, ...]:
    if program.example_inputs is not None:
        return (*program.example_inputs[0], *program.example_inputs[1].values())
    names = program.graph_signature.user_inputs
    values = [node.meta["val"] for node in program.graph.nodes if node.name in names]
    return tuple(torch.ones([int(size) for size in value.shape], dtype=value.dtype) for value in values)


def runs_on(module: Any, inputs: Inputs) -> bool:
    try:
        with torch.no_grad():
            module(*inputs.values())
    except Exception:  # Whatever the user's code raises means no.
        return False
    return True


def text_network(request: Request, module: Any, given: tuple[Any, ...]) -> Network:
    if not request.tokenizer:
        raise RefusalError(f"{request.source}: it takes token ids; name its tokenizer.json with --tokenizer")
    text = Path(request.tokenizer).read_text(encoding="utf-8-sig")
    tokenizer = Tokenizer.from_str(text)
    tokenizer.no_padding()
    if isinstance(module, torch.export.ExportedProgram):
        return Network(module, [dict(zip(TEXT_INPUTS, given, strict=False))], {}, {"tokenizer.json": text})
    is_script = isinstance(module, torch.jit.ScriptModule)
    takes = module.forward.schema.arguments[1:] if is_script else inspect.signature(module.forward).parameters
    examples = text_examples(tokenizer, TEXT_INPUTS[: len(given) or min(len(takes), 2)])
    if given and not runs_on(module, examples[0]):
        return Network(module, [dict(zip(TEXT_INPUTS, given, strict=False))], {}, {"tokenizer.json": text})
    return Network(module, examples, {0: "batch", 1: "tokens"}, {"tokenizer.json": text})


def image_network(request: Request, module: Any, given: tuple[Any, ...]) -> Network:
    if given:
        example = {"pixels": torch.randn_like(given[0])}
        others = [each for each in image_examples(*given[0].shape[1:]) if runs_on(module, each)]
        return Network(module, [example, *others], {0: "batch"} if len(others) > 1 else {})
    shapes = dict.fromkeys((channels, *size_or(request, size)) for channels, *size in USUAL_IMAGES)
    fitting = [shape for shape in shapes if runs_on(module, image_examples(*shape)[0])]
    if not fitting:
        raise RefusalError(
            f"{request.source}: it runs on no grey or RGB image of "
            + ("that size" if request.size else "a usual size; give --size, or --tokenizer if it reads text")
        )
    examples = image_examples(*fitting[0])
    if len(fitting) == 1:
        return Network(module, examples, {0: "batch"})
    # The data decides the size of a model that takes any.
    examples.append(image_examples(*fitting[1])[1])
    return Network(module, examples, {0: "batch", 2: "height", 3: "width"})


def load_local(request: Request) -> Network:
    file, _, function = request.source.rpartition(":")
    if file.endswith(".py") and "/" not in function:
        module, given = call_function(request, Path(file), function)
    else:
        module, given = read_archive(request, Path(request.source))
    if not isinstance(module, torch.export.ExportedProgram):
        apply_weights(module.eval(), read_weights(request), request.weights)
    elif request.weights:
        raise RefusalError(f"{request.source}: a .pt2 file has its own weights, so it takes no --weights")
    takes_ids = not given[0].is_floating_point() if given else bool(request.tokenizer)
    network = (text_network if takes_ids else image_network)(request, module, given)
    network.files |= task_files(Path(request.source).parent)
    return network
