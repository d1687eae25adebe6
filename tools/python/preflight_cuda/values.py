"""Describes arguments as tools/run/inject/python/call.cpp reads them, with a NUL after each field."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

# The kinds of array.
TYPED = "a"
UPLOADED = "c"  # its dtype is only that of what was copied into it
UNTYPED = "u"  # it may by now hold another type

POINTER = "p\0"


@functools.lru_cache(maxsize=4096)
def layout(
    dtype: object, item_bytes: int, shape: Sequence[int], strides: Sequence[int] | None
) -> str:
    """`strides` are in bytes, or None for C order."""
    steps = [item_bytes]
    for length in reversed(shape):
        steps.insert(0, steps[0] * length)
    total, *in_c_order = steps
    axes = list(zip(shape, strides or in_c_order, in_c_order)) if total else []
    first = sum((length - 1) * min(stride, 0) for length, stride, _ in axes)
    last = sum((length - 1) * max(stride, 0) for length, stride, _ in axes)
    end = last + item_bytes if total else 0
    is_contiguous = all(length == 1 or a == b for length, a, b in axes)
    name = getattr(dtype, "name", str(dtype)).rpartition(".")[2]
    lengths = tuple(int(length) for length in shape)
    return f"{first}\0{end}\0{item_bytes}\0{is_contiguous:d}\0{name}\0{lengths}\0"


def array(
    address: int,
    its_layout: str,
    name: str = "",
    compiled_for: str = "",
    storage: tuple[int, int] = (0, 0),
    kind: str = TYPED,
) -> str:
    """`storage` is an address and a length. Without it, the library looks the storage up."""
    return f"{kind}\0{address}\0{storage[0]}\0{storage[1]}\0{its_layout}{name}\0{compiled_for}\0"


def numpy_like_layout(given: Any) -> str:
    return layout(given.dtype, given.dtype.itemsize, given.shape, given.strides)


@functools.lru_cache(maxsize=256)
def _number_type(dtype: Any) -> tuple[str, str]:
    return f"n\0{dtype.itemsize}\0{dtype.alignment}\0", dtype.name


def number(dtype: Any, value: Any) -> str:
    """`dtype` is NumPy's."""
    if dtype.kind in "biu":
        whole = int(value)
        bits = whole.bit_length() if whole >= 0 else -(~whole).bit_length() - 1
    else:
        bits = 8 * dtype.itemsize if value else 0
    front, name = _number_type(dtype)
    return f"{front}{bits}\0{name}\0"


def raw_bytes(count: int) -> str:
    """A struct, or with a count of 0 a value that is not known."""
    return "".join(f"{field}\0" for field in ("b", count, 1, 0, ""))
