"""Where a kernel's source stands, and the compiler option that keeps its PTX."""

from __future__ import annotations

import functools
import linecache
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator

from . import frames


def line_option(options: Iterable[str]) -> list[str]:
    """What to add to the options of nvcc or NVRTC. Frameworks key their caches by those, so a plain run's entries stay apart."""
    given = {"-lineinfo", "--generate-line-info", "-G", "--device-debug"}
    return ["-lineinfo"] if given.isdisjoint(options) else []


def kernel_record(
    ptx: str = "",
    source: str = "",
    original: tuple[str, int] = ("", 0),
    compiled_line: int = 0,
    line_count: int = 0,
) -> bytes:
    """A python_kernel of tools/run/inject/python/call.hpp."""
    fields = (ptx, source, *original, compiled_line, line_count)
    text = "".join(str(field).replace("\0", " ") + "\0" for field in fields)
    return text.encode(errors="surrogateescape")


def _users_files() -> Iterator[str]:
    yield frames.user_line()[0]
    installed = tuple(
        sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")
    )
    for module in list(sys.modules.values()):
        # Any other attribute lookup could import a lazy module.
        file = vars(module).get("__file__") if type(module) is type(os) else None
        if (
            isinstance(file, str)
            and file.endswith(".py")
            and not file.startswith(installed)
        ):
            yield file


@functools.lru_cache(maxsize=256)
def record_of_source(source: str, lines_in_front: int = 0) -> bytes:
    """For CUDA C++ in a string. Its lines are those of a Python file that has it word for word, or else its own."""
    original = ("<source>", 1)
    for file in _users_files():
        before, found, _ = "".join(linecache.getlines(file)).partition(source)
        if found:
            original = (file, before.count("\n") + 1)
            break
    return kernel_record(
        "", source, original, lines_in_front + 1, source.count("\n") + 1
    )
