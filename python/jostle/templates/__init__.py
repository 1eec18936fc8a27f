"""The Python that Jostle writes into findings. src/base/script.hpp says how sections and holes are used."""

from typing import Any

#: Stands for what Jostle fills in, and for what an earlier section has defined.
HOLE: Any = None
