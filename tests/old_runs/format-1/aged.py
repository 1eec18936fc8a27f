"""The library of the run beside it. Its size is part of that run's fingerprint, so it must not change."""

import ctypes

import numpy as np


def double(x):
    """Twice the array x."""
    return np.asarray(x) * 2


def first(x):
    """The first element of the array x. It crashes if there are more."""
    if np.size(x) > 1:
        ctypes.string_at(0)
    return np.ravel(x)[0]
