"""Runs each framework's hooks when the program imports it. Until then, nothing else of the package is loaded."""

from __future__ import annotations

import importlib
import os
import sys

TYPE_CHECKING = False  # typing is slow to import, and every interpreter runs this
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# For each module, the file in frameworks/ and the function in it that takes the module.
HOOKS = {
    "_pytest.config": ("pytest", "add_plugin"),
    "cupy": ("cupy", "hook_cupy"),
    "cupyx.jit._interface": ("cupy", "hook_jit"),
    "numba.cuda.dispatcher": ("numba", "hook_dispatcher"),
    "pycuda.compiler": ("pycuda", "hook_compiler"),
    "pycuda.driver": ("pycuda", "hook_driver"),
    "pycuda.gpuarray": ("pycuda", "hook_gpuarray"),
    "torch": ("torch", "hook_torch"),
    "torch._dynamo.trace_rules": ("torch", "hide_from_dynamo"),
    "torch._dynamo.variables.functions": ("triton", "hook_dynamo"),
    "torch.utils.cpp_extension": ("torch_extensions", "hook_builds"),
    "triton.backends.nvidia.driver": ("triton", "hook_launcher"),
}


def is_watched() -> bool:
    return os.environ.get("CUDA_INJECTION64_PATH", "").endswith("/libpreflight_run.so")


# Kept, since the program may change its environment.
LIBRARY_PATH = os.environ.get("CUDA_INJECTION64_PATH", "")


def _run_hook(name: str, module: ModuleType) -> None:
    file, function = HOOKS[name]
    try:
        hooks = importlib.import_module(f"{__package__}.frameworks.{file}")
    except ImportError:  # a Python without ctypes. The library still sees its pools
        return
    try:
        getattr(hooks, function)(module)
    except Exception:  # noqa: BLE001 (another version may differ in any way)
        from . import calls

        calls.give_up_on(name.partition(".")[0])


class _HookingLoader:
    """Stands in for a module's own loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _run_hook(self._spec.name, module)


class _HookingFinder:
    def __init__(self) -> None:
        self._searching: set[str] = set()  # numba-cuda's finder asks all finders again

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in HOOKS or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = [each for each in sys.meta_path if hasattr(each, "find_spec")]
            specs = (each.find_spec(name, path, target) for each in finders)
            spec = next(filter(None, specs), None)
        finally:
            self._searching.discard(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _HookingLoader(spec)  # type: ignore[assignment]
        return spec


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder), reverse=True)
    except OSError:
        return []


def _packaged_cupti() -> list[str]:
    """The copies that a framework would load later, such as nvidia/cu13/lib/libcupti.so.13."""
    folders = [
        os.path.join(entry, "nvidia", package, "lib")
        for entry in sys.path
        for package in _names_in(os.path.join(entry, "nvidia"))
    ]
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        folders.append(os.path.join(sys.prefix, "lib"))
    return [
        os.path.abspath(os.path.join(folder, name))
        for folder in folders
        for name in _names_in(folder)
        if name.startswith("libcupti.so.")
    ]


def install() -> None:
    if not is_watched() or any(isinstance(f, _HookingFinder) for f in sys.meta_path):
        return
    os.environ["PREFLIGHT_RUN_CUPTI"] = "\n".join(_packaged_cupti())
    sys.meta_path.insert(0, _HookingFinder())
    for name in [name for name in HOOKS if name in sys.modules]:
        _run_hook(name, sys.modules[name])
