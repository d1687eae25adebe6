"""PyCUDA's compiler, its allocations, and its direct and prepared calls."""

from __future__ import annotations

import functools
import re
import sys
import threading
from collections.abc import Sequence
from typing import Any

from .. import calls, frames, library, sources, values

# Their kernels are PyCUDA's own.
_OWN_MODULES = ("pycuda.gpuarray", "pycuda.cumath", "pycuda.curandom", "pycuda.sparse")

_latest = (
    threading.local()
)  # what this thread compiled last: its `code` and its `source`


class _Contents:
    """What an allocation holds. Calls often pass the allocation, and not its array."""

    def __init__(self, given: Any, kind: str) -> None:
        self.dtype = given.dtype
        self.layout = values.layout(
            given.dtype, given.dtype.itemsize, given.shape, None
        )
        self.kind = kind


def _notes(allocation: Any) -> dict[str, Any]:
    """PyCUDA's objects take attributes. An address that is a plain number does not."""
    return getattr(allocation, "__dict__", {})


def _allocation_value(allocation: Any) -> str:
    contents = _notes(allocation).get("preflight_contents")
    if not contents:
        return values.POINTER
    described = values.array(int(allocation), contents.layout, kind=contents.kind)
    if contents.kind == values.UPLOADED:  # this launch may write another type over it
        contents.kind = values.UNTYPED
    return described


def _value_of(driver: Any, given: Any) -> str:
    numpy = sys.modules["numpy"]
    if isinstance(given, numpy.number):
        return values.number(given.dtype, given)
    if isinstance(given, driver.ArgumentHandler):
        host = given.array
        layout = values.layout(host.dtype, host.itemsize, host.shape, None)
        return values.array(int(given.get_device_alloc()), layout)
    if isinstance(given, (numpy.ndarray, numpy.void)):
        if not isinstance(given.base, driver.ManagedAllocationOrStub):
            return values.raw_bytes(given.nbytes)
        return values.array(int(given.ctypes.data), values.numpy_like_layout(given))
    interface = getattr(given, "__cuda_array_interface__", None)
    if not interface:
        return _allocation_value(given)
    dtype, strides = numpy.dtype(interface["typestr"]), interface.get("strides")
    layout = values.layout(
        dtype, dtype.itemsize, tuple(interface["shape"]), strides and tuple(strides)
    )
    return values.array(int(interface["data"][0] or 0), layout)


@functools.lru_cache(maxsize=256)
def _format_items(struct_format: str) -> list[tuple[str, int]]:
    """Each letter of a format of the struct module, with its length if it is a string or padding."""
    items = []
    for count, letter in re.findall(r"(\d*)([A-Za-z?])", struct_format):
        items += (
            [(letter, int(count or 1))]
            if letter in "spx"
            else [(letter, 1)] * int(count or 1)
        )
    return items


def _prepared_values(struct_format: str, arguments: Sequence[Any]) -> list[str]:
    numpy = sys.modules["numpy"]
    found = []
    rest = iter(arguments)
    for letter, length in _format_items(struct_format):
        given = None if letter == "x" else next(rest)
        if letter in "spxc":
            found.append(values.raw_bytes(length))
        elif letter == "P" and not isinstance(given, (int, numpy.integer)):
            found.append(_allocation_value(given))
        else:
            found.append(
                values.number(
                    numpy.dtype(letter.replace("n", "p").replace("N", "P")), given
                )
            )
    return found


def _call(function: Any, its_values: list[str]) -> calls.Call:
    is_own = any(
        frames.module_of(f).startswith(_OWN_MODULES) for f in frames.framework_frames()
    )
    return calls.Call(
        calls.PACKED, its_values, _notes(function).get("preflight_record", b""), is_own
    )


def _hook_calls(driver: Any) -> None:
    def direct(function: Any, *arguments: Any, **_: Any) -> calls.Call:
        return _call(function, [_value_of(driver, each) for each in arguments])

    def prepared(function: Any, *arguments: Any, **_: Any) -> calls.Call:
        # The kernel's own come last, after the grid, the block and any stream.
        count = sum(letter != "x" for letter, _ in _format_items(function.arg_format))
        return _call(
            function,
            _prepared_values(function.arg_format, arguments[len(arguments) - count :]),
        )

    calls.describe_calls("pycuda", driver.Function, "__call__", direct)
    for name in ("prepared_call", "prepared_timed_call", "prepared_async_call"):
        calls.describe_calls("pycuda", driver.Function, name, prepared)


def _remember_size(allocation: Any, size: int, *_: Any) -> None:
    _notes(allocation)["preflight_bytes"] = size


def _remember_block(allocation: Any, _: Any, size: int) -> None:
    _remember_size(allocation, size)
    library.add_block(int(allocation), size)


def _remember_upload(_: None, dest: Any, src: Any, *__: Any, **___: Any) -> None:
    notes = _notes(dest)
    known = notes.get("preflight_contents")
    is_whole = hasattr(src, "dtype") and src.nbytes == notes.get("preflight_bytes")
    if is_whole and not (
        known and known.kind == values.TYPED and known.dtype == src.dtype
    ):
        notes["preflight_contents"] = _Contents(src, values.UPLOADED)
    elif known and known.kind == values.UPLOADED:
        known.kind = values.UNTYPED


def _remember_latest_source(module: Any, *_: Any) -> None:
    source = getattr(_latest, "source", "")
    wrapped = re.fullmatch(r'extern "C" \{\n(.*)\n\}\n', source, re.DOTALL)
    if source:
        record = (
            sources.record_of_source(wrapped[1], 1)
            if wrapped
            else sources.record_of_source(source)
        )
        _notes(module)["preflight_record"] = record


def _remember_source(module: Any, code: Any, *_: Any, **__: Any) -> None:
    if getattr(_latest, "code", None) is code:
        _remember_latest_source(module)


def _pass_source_on(function: Any, module: Any, *_: Any, **__: Any) -> None:
    _notes(function)["preflight_record"] = _notes(module).get("preflight_record", b"")


def hook_driver(driver: Any) -> None:
    _hook_calls(driver)
    for owner, name, observe in (
        (driver, "mem_alloc", _remember_size),
        (sys.modules["pycuda._driver"].DeviceMemoryPool, "allocate", _remember_block),
        (driver, "memcpy_htod", _remember_upload),
        (driver, "memcpy_htod_async", _remember_upload),
        (driver, "module_from_buffer", _remember_source),
        (driver.Linker, "link_module", _remember_latest_source),
        (driver.Module, "get_function", _pass_source_on),
    ):
        calls.after_calls("pycuda", owner, name, observe)


def hook_gpuarray(gpuarray: Any) -> None:
    def remember_contents(_: None, array: Any, *__: Any, **___: Any) -> None:
        notes = _notes(array.gpudata)
        known = notes.get("preflight_contents")
        if known and known.dtype != array.dtype:
            known.kind = values.UNTYPED
        elif not known and array.nbytes == notes.get("preflight_bytes"):
            notes["preflight_contents"] = _Contents(array, values.TYPED)

    calls.after_calls("pycuda", gpuarray.GPUArray, "__init__", remember_contents)


def hook_compiler(compiler: Any) -> None:
    def add_lines(arguments: dict[str, Any]) -> None:
        arguments["options"] = [
            *arguments["options"],
            *sources.line_option(arguments["options"]),
        ]

    def remember_code(code: bytes, source: Any, *_: Any, **__: Any) -> None:
        _latest.code, _latest.source = code, str(source)

    calls.change_arguments("pycuda", compiler, "compile_plain", add_lines)
    calls.after_calls("pycuda", compiler, "compile_plain", remember_code)
