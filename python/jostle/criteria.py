"""The coverage criteria of docs/algorithms.md, on NumPy activations or on a `torch.nn.Module`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jostle import _core
from jostle.jobs import Conversation, Files, JobOwner, start_job
from jostle.rows import Rows, rows_of_arrays

if TYPE_CHECKING:
    import torch

    from jostle.modules import Observer


class Criterion(JobOwner):
    """One criterion and what it has covered so far.

    Without a `model`, data are activations: a list with an array of rows by neurons for each layer, one such
    array, or a mapping of `layer0`, `layer1`, ... and perhaps `class`, as in an .npz file. With a `model`,
    data are its inputs: one batch, or an iterable of batches such as a DataLoader. `layers` then names the
    submodules to observe, in place of every convolution and linear layer.

    `profile` is training data, for the criteria that compare with it. `settings` are the criterion's keys.
    """

    def __init__(
        self,
        name: str,
        model: torch.nn.Module | None = None,
        *,
        profile: Any = None,
        profile_classes: ArrayLike | None = None,
        layers: Sequence[str] | None = None,
        **settings: object,
    ) -> None:
        self.name = name.lower()
        #: The neurons of each layer, once data have been seen.
        self.sizes: list[int] = []
        #: The covered cells, or NLC's score.
        self.count = 0.0
        #: `count` as a share of all cells, where those are finite in number.
        self.value = 0.0
        #: Whether the state has reached `criterion_mb`, and has stopped growing.
        self.is_full = False
        self._observer: Observer | None = None
        self._damping: list[NDArray[np.float32]] = []
        self._job = start_job("model", settings, {})
        self._conversation = Conversation(self._job)
        names = _core.criteria()
        if self.name not in names:
            raise _core.InputError(f"there is no criterion '{name}'; the criteria are {', '.join(names)}")
        if model is not None:
            from jostle import modules

            self._observer = modules.Observer(model, layers, intervenes=self.name == "cac")
        elif self.name == "cac" or layers is not None:
            raise _core.InputError("cac and `layers` need a `model`")
        if profile is not None:
            rows = self._rows(profile, profile_classes)
            self._begin(rows.sizes, rows)

    def add(self, data: Any, classes: ArrayLike | None = None) -> float:
        """Takes the data as one batch, and returns the new `value`. lsc, dsc and mdsc need `classes`."""
        self._feed("commit", data, classes)
        return self.value

    def probe(self, data: Any, classes: ArrayLike | None = None) -> float:
        """How much `count` would rise if the data were added."""
        return float(self._feed("probe", data, classes) or 0)

    def offer(self, data: Any, classes: ArrayLike | None = None) -> NDArray[np.bool_]:
        """Adds each row that covers something new, in turn, as a fuzzer would. Returns which did."""
        return np.array(self._feed("offer", data, classes) or [], bool)

    def _rows(self, data: Any, classes: ArrayLike | None) -> Rows:
        rows = self._observer.observe(data, self._damping) if self._observer else rows_of_arrays(data)
        return rows if classes is None else rows.with_classes(classes)

    def _ask(self, request: Mapping[str, Any], rows: Rows | None) -> tuple[dict[str, Any], Files]:
        files = {}
        if rows is not None and len(rows.neurons) > 0:
            request = {**request, "rows": len(rows.neurons), "classes": rows.classes}
            parts = {"neurons": rows.neurons, "causal": rows.causal}
            files = {name: part.tobytes() for name, part in parts.items() if part is not None}
        return self._conversation.ask(request, files, changes_state=request.get("operation") != "probe")

    def _begin(self, sizes: list[int], profile: Rows | None) -> None:
        _, files = self._ask({"message": "MakeCriterion", "name": self.name, "sizes": sizes}, profile)
        self._damping = [
            np.frombuffer(files[str(link)], np.float32).reshape(size, size)
            for link, size in enumerate(sizes[: len(files)])
        ]
        self.sizes = sizes

    def _feed(self, operation: str, data: Any, classes: ArrayLike | None) -> Any:
        rows = self._rows(data, classes)
        if not self.sizes:
            self._begin(rows.sizes, None)
        if rows.sizes != self.sizes:
            raise _core.InputError(f"the layers have {rows.sizes} neurons, and had {self.sizes} before")
        if len(rows.neurons) == 0:
            return None
        reply, _ = self._ask({"message": "FeedCriterion", "operation": operation}, rows)
        self.count, self.value, self.is_full = reply["count"], reply["value"], reply["is_full"]
        return reply["result"]
