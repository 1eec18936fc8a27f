"""Which elements of an operator's results PyTorch leaves open, so that a compiler may give any value.

They come from random draws, fresh memory, ties, repeated indices, casts out of range and writes that overlap,
and they spread to whatever is computed from them. A mask is a tensor of flags, or one flag for all.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch

from ..nested import each, leaves
from .observing import is_dense

# They only move elements, as their SELECTORS say.
MOVES = {
    *("_to_copy", "_unsafe_index", "_unsafe_view", "cat", "clone", "constant_pad_nd", "copy", "diag_embed"),
    *("diagonal_scatter", "flip", "gather", "index", "index_copy", "index_fill", "index_put", "index_select"),
    *("lift_fresh_copy", "masked_fill", "masked_scatter", "masked_select", "put", "repeat", "roll", "rot90"),
    *("scatter", "select_scatter", "slice_scatter", "stack", "take", "tril", "triu", "where", "embedding"),
    *("as_strided_scatter", "select_backward", "slice_backward", "diagonal_backward", "pixel_shuffle"),
}
SELECTORS = {"condition", "index", "indices", "mask"}
FRESH = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}
# They do not read the elements of their first operand.
OVERWRITES = {
    "copy",
    "fill",
    "full_like",
    "new_full",
    "new_ones",
    "new_zeros",
    "ones_like",
    "zero",
    "zeros_like",
}
# Their second result says where their first one lies.
CHOOSES = {
    *(
        "adaptive_max_pool2d",
        "adaptive_max_pool3d",
        "cummax",
        "cummin",
        "kthvalue",
        "max_pool2d_with_indices",
    ),
    *("max_pool3d_with_indices", "median", "mode", "nanmedian", "sort", "topk"),
}

# Their one result is NaN wherever it depends on a NaN.
SPREADS = {
    *("_log_softmax", "_softmax", "addmm", "amax", "amin", "avg_pool2d", "baddbmm", "bmm", "convolution"),
    *("cumsum", "index_add", "linalg_vector_norm", "mean", "mm", "mv", "prod", "scatter_add", "std", "sum"),
    "var",
}

Named = dict[str, Any]


def name_of(op: Any) -> str:
    """The same for an operator and its form that works in place."""
    return (
        str(op.overloadpacket.__name__).strip("_")
        if "__" in op.__name__
        else str(op.overloadpacket.__name__).removesuffix("_")
    )


def places_of(x: Any) -> Any:
    """Where each element lies in its storage, in bytes."""
    places = torch.arange(0, x.untyped_storage().nbytes(), x.element_size(), device="cpu")
    return places.as_strided(x.shape, x.stride(), x.storage_offset())


def overlaps(written: Any, operands: list[Any], is_pointwise: bool) -> bool:
    """Whether the outcome of a write depends on the order of its elements."""
    if not is_dense(written) or not written.numel():
        return False
    if not written.is_contiguous() and places_of(written).unique().numel() < written.numel():
        return True
    for other in operands:
        if is_dense(other) and other.numel() and other.untyped_storage() is written.untyped_storage():
            mine, theirs = places_of(written), places_of(other)
            if not (is_pointwise and torch.equal(mine, theirs)) and (
                other.dtype != written.dtype or torch.isin(mine, theirs).any()
            ):
                return True
    return False


def works_only_empty(op: Any, args: Any, kwargs: Any) -> bool:
    """Whether the operator has no kernel for these types, and returns only because it has nothing to do."""
    if all(x.numel() for x in leaves((args, kwargs), torch.Tensor)) or op.is_view:
        return False
    try:
        args, kwargs = each(lambda x: x.new_zeros([max(n, 1) for n in x.shape]), (args, kwargs), torch.Tensor)
        op(*args, **kwargs)
    except Exception as error:
        return "not implemented for" in str(error)
    return False


def is_repeated(name: str, given: Named) -> Any:
    """The elements that an indexed write sets more than once."""
    counts = torch.zeros(given["self"].shape, device=given["self"].device)
    if name == "index_put" and not given.get("accumulate") and given["values"].numel() > 1:
        return torch.ops.aten.index_put(counts, given["indices"], counts.new_ones(()), accumulate=True) > 1
    if name == "put" and not given.get("accumulate"):
        return counts.put(given["index"], counts.new_ones(given["index"].shape), accumulate=True) > 1
    if name == "scatter" and "src" in given and "reduce" not in given:
        return counts.scatter_add(given["dim"], given["index"], counts.new_ones(given["index"].shape)) > 1
    if name == "index_copy":
        return counts.index_add(given["dim"], given["index"], counts.new_ones(given["source"].shape)) > 1
    return False


def is_out_of_range(x: Any, dtype: Any) -> Any:
    if (
        not (x.is_floating_point() or x.is_complex())
        or dtype.is_floating_point
        or dtype.is_complex
        or dtype == torch.bool
    ):
        return False
    whole, limits = x.real.double().trunc(), torch.iinfo(dtype)
    return ~((whole >= limits.min) & (whole < float(limits.max + 1)))


def has_ties(x: Any) -> bool:
    return bool(x.unique().numel() < x.numel() or x.isnan().any())


def tied_choices(op: Any, given: Named) -> Any:
    """Of the indices that one of CHOOSES gives, those that could have been those of an equal element."""
    x = given["self"]
    if not has_ties(x):
        return False
    if x.isnan().any() or x.dim() == 0 or "indices" in given or len(op._schema.returns) != 2:
        return True
    if "pool" in name_of(op):
        ranks = x.unique(return_inverse=True)[1].double()
        tilt = torch.arange(x.numel(), dtype=torch.float64, device=x.device).view(x.shape) / x.numel()
        return op(**given | {"self": ranks + tilt})[1] != op(**given | {"self": ranks - tilt})[1]
    dim, indices = given.get("dim", -1), op(**given)[1]
    rows = x.movedim(dim, -1).double().contiguous()
    ordered = rows.sort().values
    equals = torch.searchsorted(ordered, rows, right=True) - torch.searchsorted(ordered, rows)
    places = indices if indices.dim() == x.dim() else indices.unsqueeze(dim)
    return (equals.movedim(-1, dim).gather(dim, places) > 1).view(indices.shape)


def own_masks(op: Any, given: Named) -> list[Any]:
    """For each result, what the operator itself leaves open. The last mask stands for the rest."""
    name, x = name_of(op), given.get("self")
    if name in FRESH:
        return [True]
    if name in CHOOSES and not given.get("stable"):
        is_unsorted = given.get("sorted") is False
        return [is_unsorted, is_unsorted or tied_choices(op, given)]
    if name == "_to_copy":
        return [is_out_of_range(x, given.get("dtype") or x.dtype)]  # type: ignore[union-attr]
    if name == "copy":
        return [is_out_of_range(given["src"], x.dtype)]  # type: ignore[union-attr]
    if isinstance(dtype := given.get("dtype"), torch.dtype) and is_dense(x) and name not in OVERWRITES:
        return [bool(torch.as_tensor(is_out_of_range(x, dtype)).any())]
    if name.endswith("shift") and "other" in given:
        count = torch.as_tensor(given["other"])
        return [(count < 0) | (count >= 8 * torch.as_tensor(x).element_size())]
    if name in ("signbit", "copysign"):
        return [torch.as_tensor(given.get("other", x)).isnan()]
    if "upsample_bi" in name:  # Bytes are interpolated in fixed point, with a rounding that is not promised.
        return [torch.is_tensor(x) and not x.is_floating_point()]  # type: ignore[union-attr]
    if name.startswith("max_unpool"):
        return [has_ties(given["indices"])]
    if name in ("searchsorted", "bucketize") and given.get("sorter") is None:
        edges = given.get("sorted_sequence", given.get("boundaries"))
        return [not (edges[..., 1:] >= edges[..., :-1]).all() or bool(edges.isnan().any())]  # type: ignore[index,union-attr]
    return [is_repeated(name, given) if name in MOVES and x is not None else False]


def inherited_mask(op: Any, given: Named, mask_of: Callable[[Any], Any]) -> Any:
    """What is open because an operand is. `mask_of` gives None for a tensor that has no open element."""
    name = name_of(op)
    read = {
        key: value
        for key, value in given.items()
        if key != "out" and (key != "self" or name not in OVERWRITES)
    }
    masked = [(x, mask) for x in leaves(read, torch.Tensor) if (mask := mask_of(x)) is not None]
    if not masked:
        return False
    is_chosen_openly = any(
        mask_of(x) is not None for key in SELECTORS for x in leaves(read.get(key), torch.Tensor)
    )
    if name in MOVES - {"_to_copy", "copy"} and not is_chosen_openly and not given.get("reduce"):

        def marks(x: Any) -> Any:
            return torch.zeros(x.shape, device=x.device) if (mask := mask_of(x)) is None else mask.float()

        moved = {
            key: value
            if key in SELECTORS
            else 0
            if key == "value" and not torch.is_tensor(value)
            else each(marks, value, torch.Tensor)
            for key, value in given.items()
        }
        with contextlib.suppress(RuntimeError):
            return op(**moved) != 0
    if torch.Tag.pointwise in op.tags or name in ("_to_copy", "copy"):
        return functools.reduce(torch.logical_or, (mask for _, mask in masked))
    if name in SPREADS and "out" not in given and all(x.is_floating_point() for x, _ in masked):

        def poisoned(x: Any) -> Any:
            return x.clone() if (mask := mask_of(x)) is None else x.masked_fill(mask, torch.nan)

        if (probe := op(**each(poisoned, given, torch.Tensor))).is_floating_point():
            return probe.isnan()
    return True
