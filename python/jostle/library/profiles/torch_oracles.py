"""The other ways to make a PyTorch call. Reproducers get copies of these functions."""

from collections.abc import Callable
from typing import Any

import torch

from ..gradients import finite_differences, first_slopes, generic_points, weights_for
from ..nested import each, leaves


def with_gaps(x: Any) -> Any:
    """The same values, with the axes reversed in memory and a gap after each element."""
    order = list(reversed(range(x.dim())))
    return torch.full((*x.shape[::-1], 2), 3).to(x.dtype)[..., 0].permute(order).copy_(x)


def contiguous(call: Any, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = each(
        lambda x: x.clone(memory_format=torch.contiguous_format), (args, kwargs), torch.Tensor
    )
    return call(*args, **kwargs)


def strided(call: Any, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = each(with_gaps, (args, kwargs), torch.Tensor)
    return call(*args, **kwargs)


def channels_last(call: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Axis 1 is innermost in memory. For a matrix, axis 0 is."""

    def moved(x: Any) -> Any:
        axis = int(x.dim() > 2)
        return x.movedim(axis, -1).contiguous().movedim(-1, axis) if x.dim() > 1 else x

    args, kwargs = each(moved, (args, kwargs), torch.Tensor)
    return call(*args, **kwargs)


def into_out(call: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`out=` is strided, and already holds other values."""
    result = call(*args, **kwargs)
    out = [with_gaps(torch.full(y.shape, 7).to(y.dtype)) for y in leaves(result, torch.Tensor)]
    call(*args, **kwargs, out=out[0] if isinstance(result, torch.Tensor) else tuple(out))
    return out


def in_place(call: Any, x: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = call(x, *args, **kwargs)
    if result.dtype != x.dtype or result.shape != x.shape:
        raise NotImplementedError("the result does not fit in the input")
    if "nn" in (getattr(call, "__module__", None) or ""):
        return call(x.clone(), *args, **kwargs, inplace=True)
    return getattr(x.clone(), call.__name__ + "_")(*args, **kwargs)


def without_onednn(call: Any, /, *args: Any, **kwargs: Any) -> Any:
    with torch.backends.mkldnn.flags(enabled=False):
        return call(*args, **kwargs)


def on_gpu(call: Any, /, *args: Any, **kwargs: Any) -> Any:
    torch.backends.cudnn.allow_tf32 = False
    call, args, kwargs = each(lambda x: x.cuda(), (call, args, kwargs), (torch.Tensor, torch.nn.Module))
    return call(*args, **kwargs)


def as_loss(call: Any, args: Any, kwargs: Any) -> tuple[Callable[[list[Any]], Any], list[Any]]:
    """The call as a function from its float tensors to one number, and the point to look at."""
    call = call.double() if isinstance(call, torch.nn.Module) else call

    def loss(tensors: list[Any]) -> Any:
        feed = iter(tensors)
        given, named = each(
            lambda x: next(feed).clone() if x.is_floating_point() else x, (args, kwargs), torch.Tensor
        )
        results = [y for y in leaves(call(*given, **named), torch.Tensor) if y.requires_grad]
        if any(y.dtype not in (torch.float64, torch.complex128) for y in results):
            raise NotImplementedError("the result is rounded")
        parts = [torch.view_as_real(y.resolve_conj()) if y.is_complex() else y for y in results]
        return sum((y * torch.from_numpy(weights_for(y.shape))).sum() for y in parts)

    floats = [x for x in leaves((args, kwargs), torch.Tensor) if x.is_floating_point()]
    return loss, generic_points([x.detach().double().numpy() for x in floats])


def autograd(call: Any, /, *args: Any, **kwargs: Any) -> Any:
    loss, points = as_loss(call, args, kwargs)
    tensors = [torch.tensor(point, requires_grad=True) for point in points]
    return first_slopes([gradient.numpy() for gradient in torch.autograd.grad(loss(tensors), tensors)])


def numeric_gradient(call: Any, /, *args: Any, **kwargs: Any) -> Any:
    loss, points = as_loss(call, args, kwargs)
    return finite_differences(
        lambda arrays: loss([torch.tensor(x, requires_grad=True) for x in arrays]).item(), points
    )
