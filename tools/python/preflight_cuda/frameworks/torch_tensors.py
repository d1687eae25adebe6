"""Describes PyTorch's tensors."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .. import values


@functools.lru_cache(maxsize=4096)
def _layout(
    dtype: Any, item_bytes: int, shape: Sequence[int], strides: Sequence[int]
) -> str:
    in_bytes = tuple(stride * item_bytes for stride in strides)
    return values.layout(dtype, item_bytes, tuple(shape), in_bytes)


def _named_tensors(
    torch: Any, named: Iterable[tuple[str, Any]]
) -> Iterator[tuple[str, Any]]:
    for name, value in named:
        if isinstance(value, torch.Tensor):
            # A subclass that takes over dispatch, such as a fake tensor, has no memory of its own.
            if type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__:
                yield name, value
        elif isinstance(value, (list, tuple)):
            yield from _named_tensors(
                torch, ((name and f"{name}[{i}]", v) for i, v in enumerate(value))
            )


def tensor_values(
    named: Iterable[tuple[str, Any]], compiled_for: dict[str, str] | None = None
) -> list[str]:
    """Describes the tensors among the arguments, and in their lists."""
    torch: Any = sys.modules.get("torch")
    if not torch or torch._C._is_tracing():
        return []
    found = []
    with torch._C.DisableTorchFunction():  # no mode or subclass is to see these calls
        for name, tensor in _named_tensors(torch, named):
            try:
                storage = tensor.untyped_storage()
                found.append(
                    values.array(
                        tensor.data_ptr(),
                        _layout(
                            tensor.dtype,
                            tensor.element_size(),
                            tensor.shape,
                            tensor.stride(),
                        ),
                        name,
                        compiled_for.get(name, "") if compiled_for else "",
                        (storage.data_ptr(), storage.nbytes()),
                    )
                )
            except RuntimeError:  # it is sparse, nested or batched
                continue
    return found
