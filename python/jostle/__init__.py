"""Jostle from Python: check and reduce ONNX graphs, score and fuzz models, read runs, and measure coverage.

Long calls release the GIL and end on Ctrl-C. Bad arguments or files raise `InputError`, a `ValueError`. When
Jostle or its environment fails, it raises `JostleError`.
"""

from jostle._core import InputError, JostleError
from jostle._core import version as __version__
from jostle.cases import Case
from jostle.compilers import Reduction, Target, Verdict, check, generate, reduce
from jostle.criteria import Criterion
from jostle.models import Estimate, Score, fuzz_model, score
from jostle.runs import Finding, Run, open_run

__all__ = [
    "Case",
    "Criterion",
    "Estimate",
    "Finding",
    "InputError",
    "JostleError",
    "Reduction",
    "Run",
    "Score",
    "Target",
    "Verdict",
    "__version__",
    "check",
    "fuzz_model",
    "generate",
    "open_run",
    "reduce",
    "score",
]
