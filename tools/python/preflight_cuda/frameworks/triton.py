"""Triton's launches, also those of the user's kernels inside torch.compile."""

from __future__ import annotations

import inspect
import os
import sys
import weakref
from typing import Any, NamedTuple

from .. import calls, frames, sources
from .torch_tensors import tensor_values

# The modules that Inductor writes: copies of kernels, and the code that calls them.
_GENERATED = "torch._inductor.runtime.compile_tasks"

_DTYPES = {
    "*fp16": "float16",
    "*bf16": "bfloat16",
    "*fp32": "float32",
    "*fp64": "float64",
}
_DTYPES |= {
    f"*{kind[0]}{bits}": f"{kind}{bits}"
    for kind in ("int", "uint")
    for bits in (16, 32, 64)
}

Line = tuple[str, int]


class _Kernel(NamedTuple):
    name: str
    parameters: list[str]
    dtypes: dict[str, str]
    record: bytes
    is_copy: bool  # Inductor's, of a kernel of the user's
    is_frameworks_own: bool


class _TracedCalls:
    """The user's lines that call kernels in a compiled function. Those lines do not run, so no stack shows them."""

    def __init__(self) -> None:
        self._graph: Any = lambda: None
        self._traced: dict[str, list[Line]] = {}
        # For a generated file and a kernel: the user's lines, and the file's own in the order that they ran.
        self._paired: dict[tuple[str, str], tuple[list[Line], list[int]]] = {}

    def add(self, graph: Any, kernel: str, line: Line) -> None:
        if self._graph() is not graph:
            self._graph, self._traced = weakref.ref(graph), {}
        self._traced.setdefault(kernel, []).append(line)

    def line_of(self, kernel: str) -> Line | None:
        generated = (
            f
            for f in frames.framework_frames()
            if frames.module_of(f).startswith(_GENERATED)
        )
        caller = next(generated, None)
        if not caller:
            return None
        key = (caller.f_code.co_filename, kernel)
        if key not in self._paired:
            self._paired[key] = (self._traced.pop(kernel, []), [])
        users, own = self._paired[key]
        if caller.f_lineno not in own:
            own.append(caller.f_lineno)
        index = own.index(caller.f_lineno)
        return users[index] if index < len(users) else None


_traced_calls = _TracedCalls()


def _python_function(kernel: Any) -> Any:
    """Autotuners, heuristics and @jit each keep what they wrap in `fn`."""
    while hasattr(kernel, "fn"):
        kernel = kernel.fn
    return kernel


def _original_of(copy: Any) -> Any:
    """None for a kernel that Inductor has written itself."""
    tracing: Any = sys.modules.get("torch._higher_order_ops.triton_kernel_wrap")
    kernels = list(tracing.kernel_side_table.id_to_kernel.values()) if tracing else []
    functions = map(_python_function, reversed(kernels))
    return next((each for each in functions if each.__name__ == copy.__name__), None)


def _record_of(function: Any) -> bytes:
    """The PTX has the lines of a copy, if Inductor made one, or if the cache has this kernel from another file."""
    try:
        lines, first = inspect.getsourcelines(function)
    except OSError:
        return b""
    head = next(i for i, line in enumerate(lines) if line.lstrip().startswith("def "))
    return sources.kernel_record(
        original=(function.__code__.co_filename, first + head),
        line_count=len(lines) - head,
    )


def _remember_kernel(_: None, launcher: Any, source: Any, *__: Any) -> None:
    function = _python_function(source)
    if not inspect.isfunction(function):  # it was compiled from a file of Triton's IR
        launcher.preflight_kernel = None
        return
    declared = list(inspect.signature(function).parameters)
    types = {
        declared[key] if isinstance(key, int) else key: kind
        for key, kind in source.signature.items()
    }
    original = (
        _original_of(function) if function.__module__.startswith(_GENERATED) else None
    )
    written = original or function
    is_own = (
        written.__name__.startswith("triton_")
        if written.__module__.startswith(_GENERATED)
        else written.__module__.partition(".")[0] in ("torch", "triton")
    )
    launcher.preflight_kernel = _Kernel(
        function.__name__,
        sorted(types, key=declared.index),
        {name: _DTYPES.get(str(kind), "") for name, kind in types.items()},
        _record_of(written),
        original is not None,
        is_own,
    )


def _describe(launcher: Any, *arguments: Any) -> calls.Call | None:
    kernel = vars(launcher).get("preflight_kernel")
    if not kernel:
        return None
    # The kernel's own come last, after the grid, the stream and others that change between releases.
    own = arguments[len(arguments) - len(kernel.parameters) :]
    return calls.Call(
        calls.ORDERED,
        []
        if kernel.is_frameworks_own
        else tensor_values(zip(kernel.parameters, own), kernel.dtypes),
        kernel.record,
        kernel.is_frameworks_own,
        _traced_calls.line_of(kernel.name) if kernel.is_copy else None,
    )


def hook_launcher(driver: Any) -> None:
    # With it, a cubin keeps no PTX. It is a part of the key of Triton's cache.
    os.environ.pop("TRITON_DISABLE_LINE_INFO", None)
    calls.after_calls("triton", driver.CudaLauncher, "__init__", _remember_kernel)
    calls.describe_calls("triton", driver.CudaLauncher, "__call__", _describe)


def hook_dynamo(functions: Any) -> None:
    def remember_line(_: Any, __: Any, variable: Any, *arguments: Any) -> None:
        tracer = arguments[-1]
        line = (tracer.f_code.co_filename, tracer.lineno)
        _traced_calls.add(
            tracer.output, _python_function(variable.kernel).__name__, line
        )

    calls.after_calls(
        "torch", functions.DynamoTritonHOPifier, "call_HOP", remember_line
    )
