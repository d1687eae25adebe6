"""CuPy's compiler, the blocks of its pools, and the calls of its raw kernels."""

from __future__ import annotations

import ctypes
import functools
import gc
import inspect
import os
import sys
from collections.abc import Iterable
from typing import Any

from .. import calls, frames, library, sources, values


class _Block:
    """Lives as long as its memory."""

    __slots__ = ("_address",)
    _remove = staticmethod(library.remove_block)  # globals are gone at exit

    def __init__(self, address: int) -> None:
        self._address = address

    def __del__(self) -> None:
        self._remove(self._address)


class _RecordingAllocator:
    """A pool rounds each size up. Unlike a MemoryHook, this sees the size in every thread and in every pool."""

    def __init__(self, allocator: Any) -> None:
        self.allocator = allocator

    def __call__(self, size: int) -> Any:
        pointer = self.allocator(size)
        memory = getattr(pointer, "mem", None)
        kind = type(memory).__name__
        # The library sees CUDA free all but the first. Of another library's memory, it would see no end.
        if size and kind in ("PooledMemory", "Memory", "ManagedMemory", "MemoryAsync"):
            library.add_block(pointer.ptr, size)
            if hasattr(memory, "__dict__"):
                vars(memory)["preflight_block"] = _Block(pointer.ptr)
        return pointer


def _hook_allocators(cuda: Any) -> None:
    memory = cuda.memory
    set_global, set_local = memory.set_allocator, memory._set_thread_local_allocator
    get_current = memory.get_allocator

    def recording(allocator: Any) -> Any:
        is_done = allocator is None or isinstance(allocator, _RecordingAllocator)
        return allocator if is_done else _RecordingAllocator(allocator)

    @functools.wraps(set_global)
    def set_allocator(allocator: Any = None) -> None:
        set_global(recording(allocator or memory._malloc))

    @functools.wraps(get_current)
    def get_allocator() -> Any:
        current = get_current()
        return (
            current.allocator if isinstance(current, _RecordingAllocator) else current
        )

    set_allocator(get_current())
    memory._set_thread_local_allocator = lambda allocator: set_local(
        recording(allocator)
    )
    for module in (cuda, memory):
        module.set_allocator, module.get_allocator = set_allocator, get_allocator


def _value_of(cupy: Any, given: Any) -> str:
    numpy = sys.modules["numpy"]
    if isinstance(given, cupy.ndarray):
        return values.array(given.data.ptr, values.numpy_like_layout(given))
    if given is None or isinstance(given, cupy.cuda.MemoryPointer):
        return values.POINTER
    if not isinstance(given, (int, float, complex, numpy.generic, numpy.ndarray)):
        return values.raw_bytes(0)
    scalar = numpy.asarray(given)
    if scalar.dtype.kind not in "biufc":
        return values.raw_bytes(scalar.nbytes)
    return values.number(scalar.dtype, scalar.item())


def _is_called_by_cupy() -> bool:
    """If so, the kernel is CuPy's own. Its profiler and its JIT launch the user's."""
    modules = map(frames.module_of, frames.framework_frames())
    return any(
        each.startswith(("cupy.", "cupyx."))
        and not each.startswith(("cupyx.profiler", "cupyx.jit"))
        for each in modules
    )


def _named_arrays(names: Iterable[str], arguments: Iterable[Any]) -> calls.Call:
    """For kernels that take each array in a struct, with its shape and strides."""
    if _is_called_by_cupy():
        return calls.Call(calls.ORDERED, [], is_frameworks_own=True)
    arrays = [
        values.array(each.data.ptr, values.numpy_like_layout(each), name)
        for name, each in zip(names, arguments)
        if isinstance(each, sys.modules["cupy"].ndarray)
    ]
    return calls.Call(calls.ORDERED, arrays)


def _hook_elementwise_kernels(cupy: Any) -> None:
    def describe(kernel: Any, *arguments: Any, **_: Any) -> calls.Call | None:
        # CuPy itself indexes all but raw parameters.
        is_raw = any(each.raw for each in kernel.params[:-1])
        return (
            _named_arrays((each.name for each in kernel.params), arguments)
            if is_raw
            else None
        )

    plain = cupy.ElementwiseKernel
    members = {
        "__call__": calls.described("cupy", plain.__call__, describe),
        "__module__": plain.__module__,
    }
    cupy.ElementwiseKernel = type(plain.__name__, (plain,), members)


def _hook_raw_kernels(cupy: Any) -> None:
    def describe(
        function: Any, grid: Any, block: Any, args: Any, *_: Any, **__: Any
    ) -> calls.Call:
        is_own = _is_called_by_cupy()
        return calls.Call(
            calls.LISTED,
            [_value_of(cupy, each) for each in args],
            sources.record_of_source(function.source)
            if function.source and not is_own
            else b"",
            is_own,
        )

    plain = cupy.cuda.Function
    described: Any = type(
        plain.__name__,
        (plain,),
        {
            "__slots__": ("source",),
            "__call__": calls.described("cupy", plain.__call__, describe),
        },
    )
    descriptor = vars(cupy.RawKernel)["kernel"]
    if not all(
        hasattr(*each)
        for each in ((plain, "ptr"), (plain, "module"), (cupy.RawKernel, "code"))
    ):
        raise AttributeError("these classes have other members")

    def function_of(kernel: Any) -> Any:
        loaded = descriptor.__get__(kernel)
        function = described.__new__(described)
        function.module, function.ptr, function.source = (
            loaded.module,
            loaded.ptr,
            kernel.code,
        )
        return function

    # RawKernel calls whatever its property `kernel` gives. The class is immutable, and a subclass would miss the
    # kernels that CuPy makes itself, as for a RawModule. So the property is replaced in the class's own dictionary.
    (members,) = gc.get_referents(vars(cupy.RawKernel))
    members["kernel"] = property(function_of)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(cupy.RawKernel))


def _add_lines(arguments: dict[str, Any]) -> None:
    has_debug_lines = os.environ.get("CUPY_CUDA_COMPILE_WITH_DEBUG", "") not in (
        "",
        "0",
    )
    if not has_debug_lines and not arguments.get("to_ltoir"):
        arguments["options"] += tuple(sources.line_option(arguments["options"]))


def hook_cupy(cupy: Any) -> None:
    calls.change_arguments(
        "cupy", cupy.cuda.compiler, "_compile_module_with_cache", _add_lines
    )
    _hook_allocators(cupy.cuda)
    _hook_raw_kernels(cupy)
    _hook_elementwise_kernels(cupy)


def hook_jit(interface: Any) -> None:
    def describe(
        kernel: Any, grid: Any, block: Any, args: Any, *_: Any, **__: Any
    ) -> calls.Call:
        return _named_arrays(inspect.getargs(kernel._func.__code__).args, args)

    calls.describe_calls("cupy", interface._JitRawKernel, "__call__", describe)
