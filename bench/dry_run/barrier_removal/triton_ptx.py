"""Compiles Triton's usual kernels for an H100, and gives each a launch."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import triton
from triton.backends.compiler import GPUTarget

sys.path.append(str(Path(__file__).resolve().parents[3] / "tests/run/gpu/python"))
import triton_kernels


def compiled(
    kernel: Any,
    grid: str,
    arguments: list[str | int],
    stages: int = 3,
    **constants: int,
) -> tuple[str, str, str]:
    """A string among the arguments is a pointer's type, such as *fp16."""
    given = dict(zip((n for n in kernel.arg_names if n not in constants), arguments))
    signature = {n: a if isinstance(a, str) else "i32" for n, a in given.items()}
    signature.update(dict.fromkeys(constants, "constexpr"))
    aligned = {
        (kernel.arg_names.index(name),): [["tt.divisibility", 16]]
        for name, value in given.items()
        if isinstance(value, str) or value % 16 == 0
    }
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    made = triton.compile(source, GPUTarget("cuda", 90, 32), {"num_stages": stages})
    words = ["[1000000]" if isinstance(a, str) else str(a) for a in arguments]
    words += ["null"] * (made.asm["ptx"].count("\t.param ") - len(words))
    shape = f"grid={grid} block={32 * made.metadata.num_warps} shared={made.metadata.shared}"
    return made.asm["ptx"], made.metadata.name, " ".join([shape, *words])


def kernels() -> Iterator[tuple[str, str, str]]:
    """Each kernel's PTX, its name and its launch."""
    singles: list[str | int] = ["*fp32"] * 2
    halves: list[str | int] = ["*fp16"] * 3
    product = triton_kernels.matmul.fn
    yield compiled(triton_kernels.softmax, "37", [*singles, 1000, 781], block=1024)
    yield compiled(triton_kernels.layer_norm, "37", [*halves, 1001], block=256)
    yield compiled(product, "4,3", [*halves, 100, 77, 90, 77], 2, b_column=1, tile=32)
    for tile in (32, 64):
        sizes = [256, 128, 512, 128]
        yield compiled(
            product,
            f"{256 // tile},{128 // tile}",
            [*halves, *sizes],
            4,
            b_column=1,
            tile=tile,
        )
    yield compiled(
        triton_kernels.attention, "4,8", [*halves, "*fp16", 200], width=64, tile=64
    )
