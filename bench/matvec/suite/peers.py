"""Runs the matrix-vector suite with Triton and torch.compile as further peers.

usage: peers.py <libmatvec_suite_cases.so> [the suite's flags]

The suite calls back for each launch, so it checks and times them as it does its own.
"""

import ctypes
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

Product = Callable[[int, Any, Any, Any], None]  # variant, a, x, y

LAUNCH = ctypes.CFUNCTYPE(
    ctypes.c_bool,
    ctypes.c_int,
    ctypes.c_void_p,
    ctypes.c_int,
    ctypes.c_int64,
    ctypes.c_int64,
    ctypes.c_void_p,
    ctypes.c_void_p,
    ctypes.c_void_p,
)


class DensePeer(ctypes.Structure):
    """dense_peer of suite.hpp."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("variants", ctypes.c_int),
        ("launch", LAUNCH),
    )


def as_peer(name: str, variants: int, product: Product) -> DensePeer:
    import torch

    def view(address: int, size: int, *shape: int) -> Any:
        # The array interface has no bf16, so the memory is first taken as integers.
        array = {"data": (address, False), "shape": shape, "typestr": f"<i{size}"}
        memory = SimpleNamespace(__cuda_array_interface__={**array, "version": 2})
        return torch.as_tensor(memory).view(
            torch.bfloat16 if size == 2 else torch.float32
        )

    def launch(
        variant: int,
        stream: int,
        size: int,
        rows: int,
        cols: int,
        a: int,
        x: int,
        y: int,
    ) -> bool:
        try:
            with torch.cuda.stream(torch.cuda.ExternalStream(stream)):
                matrix = view(a, size, rows, cols)
                product(variant, matrix, view(x, size, cols), view(y, size, rows))
        except Exception:  # noqa: BLE001 (no exception can pass through the suite's C++)
            traceback.print_exc()
            return False
        return True

    return DensePeer(name.encode(), variants, LAUNCH(launch))


def compiled_product() -> Product:
    """One fused kernel for each shape, which Inductor tunes."""
    import torch

    def multiply(a: Any, x: Any, y: Any) -> None:
        y.copy_((a.float() * x.float()).sum(1))

    torch._dynamo.config.recompile_limit = 64  # past it, a shape would run uncompiled
    options = {"coordinate_descent_tuning": True}
    compiled = torch.compile(multiply, dynamic=False, fullgraph=True, options=options)
    return lambda _, a, x, y: compiled(a, x, y)


def find_peers() -> list[DensePeer]:
    for module in ("torch", "triton"):
        if importlib.util.find_spec(module) is None:
            print(f"The peers are skipped: {module} is not installed.", flush=True)
            return []
    import triton_matvec

    return [
        as_peer("Triton", len(triton_matvec.SETTINGS), triton_matvec.launch),
        as_peer("torch", 1, compiled_product()),
    ]


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.dont_write_bytecode = True
    peers = find_peers()
    words = [os.fsencode(word) for word in sys.argv[1:]]
    suite = ctypes.CDLL(os.path.abspath(sys.argv[1]))
    status: int = suite.run_matvec_suite(
        len(words),
        (ctypes.c_char_p * (len(words) + 1))(*words),
        (DensePeer * len(peers))(*peers),
        len(peers),
    )
    return status


if __name__ == "__main__":
    sys.exit(main())
