"""The calls and the builds of PyTorch's extensions."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib.machinery
import inspect
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import calls, sources
from .torch_tensors import tensor_values

# Inside an extension's own. In that one, each plain run would have to build it again.
_BUILD_FOLDER = "for-preflight-run"

# Their kernels are PyTorch's own.
_OWN_OPERATORS = (
    "aten::",
    "prim::",
    "prims::",
    "c10d",
    "_c10d",
    "inductor",
    "profiler::",
)


def _extension_call(
    names: Sequence[str], arguments: Sequence[Any], keywords: dict[str, Any]
) -> calls.Call:
    padded = [*names, *[""] * len(arguments)]
    return calls.Call(
        calls.UNORDERED, tensor_values([*zip(padded, arguments), *keywords.items()])
    )


class _ExtensionFunction:
    """Like the built-in function that it wraps, and unlike a Python function, it binds to no instance."""

    def __init__(self, function: Any) -> None:
        functools.update_wrapper(self, function)
        self.__qualname__ = self._name = function.__name__
        # pybind11 starts the text with the signature.
        signature = (function.__doc__ or "").partition("\n")[0]
        names = [
            re.sub(r"^arg\d+$", "", name)
            for name in re.findall(r"[( ](\w+): ", signature)
        ]
        self._call = calls.described(
            "torch", function, lambda *a, **k: _extension_call(names, a, k)
        )

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._call(*arguments, **keywords)

    def __reduce__(self) -> str:
        return str(self._name)


def _wrap_functions(module: ModuleType) -> None:
    for name, value in list(vars(module).items()):
        if type(value).__name__ in ("builtin_function_or_method", "nb_func"):
            if not name.startswith("__"):
                setattr(module, name, _ExtensionFunction(value))
        elif type(value) is ModuleType and value.__name__.startswith(
            f"{module.__name__}."
        ):
            _wrap_functions(value)


def _wrap_if_extension(module: ModuleType) -> None:
    file = vars(module).get("__file__")
    if not file or module.__name__.partition(".")[0] in ("torch", "functorch"):
        return
    try:
        linked = ctypes.CDLL(file, os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        return
    if hasattr(
        linked, "_ZN3c1022memoryProfilingEnabledEv"
    ):  # any symbol of libc10's would do
        _wrap_functions(module)


@functools.lru_cache(maxsize=1024)
def _parameter_names(operator: str) -> list[str]:
    schemas = sys.modules["torch"]._C._jit_get_schemas_for_operator(
        operator.partition(".")[0]
    )
    return [each.name for each in schemas[0].arguments] if len(schemas) == 1 else []


def _describe_operators(kind: Any, name_attribute: str) -> None:
    plain = kind.__call__

    def describe(operator: Any, /, *arguments: Any, **keywords: Any) -> calls.Call:
        return _extension_call(
            _parameter_names(vars(operator)[name_attribute]), arguments, keywords
        )

    described = calls.described("torch", plain, describe)

    @functools.wraps(plain)
    def call(operator: Any, /, *arguments: Any, **keywords: Any) -> Any:
        is_own = vars(operator).get(name_attribute, "aten::").startswith(_OWN_OPERATORS)
        return (plain if is_own else described)(operator, *arguments, **keywords)

    kind.__call__ = call


def hook_calls(torch: Any) -> None:
    loader = importlib.machinery.ExtensionFileLoader
    calls.after_calls(
        "torch", loader, "exec_module", lambda _, __, module: _wrap_if_extension(module)
    )
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and isinstance(
            vars(module).get("__loader__"), loader
        ):
            _wrap_if_extension(module)
    _describe_operators(torch._ops.OpOverload, "_name")
    _describe_operators(torch._ops.OpOverloadPacket, "_qualified_op_name")


def hook_builds(cpp_extension: Any) -> None:
    def add_lines(arguments: dict[str, Any]) -> None:
        flags = list(arguments["extra_cuda_cflags"] or [])
        files = arguments["sources"]
        files = [files] if isinstance(files, str) else files
        added = sources.line_option(flags)
        if not added or not any(str(each).endswith(".cu") for each in files):
            return
        folder = os.path.join(arguments["build_directory"], _BUILD_FOLDER)
        os.makedirs(folder, exist_ok=True)
        arguments.update(extra_cuda_cflags=flags + added, build_directory=folder)

    def link_into_plain_folder(_: Any, *arguments: Any, **keywords: Any) -> None:
        """The program may go on to load the library by its path. A plain run's build replaces the link."""
        folder = Path(
            signature.bind(*arguments, **keywords).arguments["build_directory"]
        )
        for built in folder.glob("*.so") if folder.name == _BUILD_FOLDER else ():
            with contextlib.suppress(OSError):  # most often it is there already
                os.link(built, folder.parent / built.name)

    signature = inspect.signature(cpp_extension._jit_compile)
    calls.after_calls("torch", cpp_extension, "_jit_compile", link_into_plain_folder)
    calls.change_arguments("torch", cpp_extension, "_jit_compile", add_lines)
