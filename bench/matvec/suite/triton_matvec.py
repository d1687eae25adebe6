"""A row-major matrix-vector product in Triton, and the settings that it is tuned over."""

import itertools
from typing import Any

import triton
import triton.language as tl

# Rows for each program, columns read at a time, and warps.
SETTINGS = list(itertools.product((1, 2, 4, 8), (512, 1024, 2048, 4096), (4, 8)))


def multiply_rows(
    a: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    cols: tl.constexpr,
    rows_at_once: tl.constexpr,
    step: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * rows_at_once + tl.arange(0, rows_at_once)
    starts = a + rows.to(tl.int64)[:, None] * cols
    sums = tl.zeros((rows_at_once, step), tl.float32)
    for first in range(0, cols, step):
        columns = first + tl.arange(0, step)
        if cols % step == 0:
            entries = tl.load(starts + columns[None, :], eviction_policy="evict_first")
            factors = tl.load(x + columns)
        else:
            inside = columns < cols
            entries = tl.load(
                starts + columns[None, :],
                mask=inside[None, :],
                other=0.0,
                eviction_policy="evict_first",
            )
            factors = tl.load(x + columns, mask=inside, other=0.0)
        sums += entries.to(tl.float32) * factors.to(tl.float32)[None, :]
    tl.store(y + rows, tl.sum(sums, 1))


kernel = triton.jit(multiply_rows)


def launch(variant: int, a: Any, x: Any, y: Any) -> None:
    rows_at_once, step, warps = SETTINGS[variant]
    rows, cols = a.shape
    if rows % rows_at_once != 0:
        raise ValueError(f"{rows} rows are no multiple of {rows_at_once}")
    kernel[(rows // rows_at_once,)](a, x, y, cols, rows_at_once, step, num_warps=warps)
