"""Watches the code of a library that this process has loaded. workers/breakpoints does the work."""

from __future__ import annotations

import ctypes
import os
from typing import Any


class Breakpoints:
    def __init__(self, native: Any) -> None:
        self.native = native
        self.forget = native.jostle_forget_hits
        self.remove_taken = native.jostle_remove_taken_breakpoints
        native.jostle_take_hits.restype = ctypes.POINTER(ctypes.c_uint32)

    def plant(self, library: str, offsets: bytes) -> None:
        # A handle of glibc's loader points at the address that the library was loaded to.
        image = ctypes.c_void_p.from_address(ctypes.CDLL(library, os.RTLD_NOLOAD)._handle)
        if error := self.native.jostle_plant_breakpoints(image, offsets, len(offsets) // 4):
            raise SystemExit(f"its code cannot be made writable: {os.strerror(error)}")

    def take(self) -> list[int]:
        count = ctypes.c_uint32()
        return list(self.native.jostle_take_hits(ctypes.byref(count))[: count.value])
