"""Numba's kernels: their PTX, their lines and their arrays."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from .. import calls, sources, values

_launch = (
    threading.local()
)  # this thread's `call`, and the `names` of the arrays that are still to come


def _is_array(kind: Any) -> bool:
    return hasattr(kind, "ndim") and hasattr(kind, "layout")


def _array_names(named: Iterable[tuple[str, Any]]) -> Iterator[str]:
    for name, kind in named:
        if _is_array(kind):
            yield name
        elif hasattr(kind, "types"):  # a tuple
            yield from _array_names(
                (f"{name}[{i}]", each) for i, each in enumerate(kind.types)
            )


def _remember_kernel(_: None, dispatcher: Any, kernel: Any, *__: Any) -> None:
    kernel.preflight_function = dispatcher.py_func


def _describe(kernel: Any, *_: Any, **__: Any) -> calls.Call:
    _launch.call = None
    if "preflight_facts" not in vars(kernel):
        function = vars(kernel).get("preflight_function") or kernel.py_func
        named = zip(inspect.signature(function).parameters, kernel.argument_types)
        # A cubin from the linker keeps no PTX.
        record = sources.kernel_record(ptx=kernel._codelibrary.get_asm_str())
        is_own = str(function.__module__).partition(".")[0] in ("numba", "numba_cuda")
        kernel.preflight_facts = list(_array_names(named)), record, is_own
    names, record, is_own = kernel.preflight_facts
    call = calls.Call(calls.ORDERED, [], record, is_own)
    _launch.names, _launch.call = iter(names), call
    return call


def _add_array(_: None, __: Any, kind: Any, given: Any, *others: Any) -> None:
    """By now a host array has been copied, and the array's parameters are the last of the kernel's list."""
    call = getattr(_launch, "call", None)
    if not call or not _is_array(kind):
        return
    own = others[-1][-2 - 2 * kind.ndim :]
    item_bytes, address, *axes = (
        int(getattr(each, "value", each) or 0) for each in own
    )
    dtype = getattr(given, "dtype", kind.dtype)
    layout = values.layout(
        dtype, item_bytes, tuple(axes[: kind.ndim]), tuple(axes[kind.ndim :])
    )
    described = values.array(address, layout, next(_launch.names, ""), str(kind.dtype))
    _launch.call = call._replace(values=[*call.values, described])
    calls.announce(_launch.call)


def _add_lines(arguments: dict[str, Any]) -> None:
    arguments["lineinfo"] = arguments["lineinfo"] or not arguments["debug"]


def _keep_cache_apart(cache: Any) -> None:
    """A kernel with cache=True is stored by its signature, and not by its options."""
    index_key = cache._index_key

    @functools.wraps(index_key)
    def marked(*arguments: Any) -> Any:
        return (index_key(*arguments), "lineinfo")

    cache._index_key = marked


def hook_dispatcher(dispatcher: Any) -> None:
    kernel = dispatcher._Kernel
    calls.after_calls(
        "numba", dispatcher.CUDADispatcher, "add_overload", _remember_kernel
    )
    calls.after_calls("numba", kernel, "_prepare_args", _add_array)
    calls.describe_calls("numba", kernel, "launch", _describe)
    _keep_cache_apart(dispatcher.CUDACache)
    calls.change_arguments("numba", kernel, "__init__", _add_lines)
