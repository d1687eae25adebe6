"""Finds the user's line among the frames of frameworks."""

from __future__ import annotations

import atexit
import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from types import FrameType

from . import library

_FRAMEWORKS = frozenset(
    {
        "preflight_cuda",
        "torch",
        "functorch",
        "triton",
        "cupy",
        "cupyx",
        "pycuda",
        "pytools",
    }
    | {"numba", "numba_cuda", "cuda", "jax", "jaxlib"}
    | {"contextlib", "functools", "threading", "concurrent"}
)


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


@functools.lru_cache(maxsize=4096)
def _is_users(module: str, file: str) -> bool:
    is_generated = not module and file.startswith("<")
    return not is_generated and module.partition(".")[0] not in _FRAMEWORKS


def user_frame(frame: FrameType | None) -> FrameType | None:
    while frame and not _is_users(module_of(frame), frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def framework_frames() -> Iterator[FrameType]:
    """Those between the user's line and this call, the innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame and not _is_users(module_of(frame), frame.f_code.co_filename):
        yield frame
        frame = frame.f_back


def user_line(innermost: FrameType | None = None) -> tuple[str, int]:
    """The file is empty if no frame is the user's, as in a thread of autograd's."""
    frame = user_frame(innermost or sys._getframe())
    return (frame.f_code.co_filename, frame.f_lineno or 0) if frame else ("", 0)


def _find_line(thread: int, buffer: int, capacity: int) -> int:
    frame = sys._current_frames().get(thread)
    file, line = user_line(frame) if frame else ("", 0)
    name = os.fsencode(file)[:capacity]
    ctypes.memmove(buffer, name, len(name))
    return line


# The library asks this for a finding at a launch that no hook has described.
_line_finder = library.LineFinder(_find_line)
library.set_line_finder(_line_finder)
atexit.register(library.set_line_finder, None)
