"""Runs a reproducer's program under `torch.compile`."""

from . import HOLE

DYNAMIC = DEVICE = program = runs = HOLE

# section: run
import torch

compiled = torch.compile(program, dynamic=DYNAMIC, options={"emulate_precision_casts": True})
tensors = [torch.tensor(value, device=DEVICE) for value in runs[0].values()]
results = [output.numpy(force=True) for output in compiled(*tensors)]
version = torch.__version__
