"""Stands in for Triton. A kernel's docstring is its code, in CUDA C++."""

import inspect
from types import SimpleNamespace

import fake_cuda

from .backends.nvidia import driver

__version__ = "99.0"


def jit(function):
    kernel = fake_cuda.Kernel(
        fake_cuda.compiled(function.__doc__, ("-lineinfo",)), function.__name__
    )
    signature = dict.fromkeys(inspect.signature(function).parameters, "*fp32")
    launcher = driver.launcher_class(
        SimpleNamespace(fn=function, signature=signature), None
    )
    return lambda threads, *arguments: launcher(threads, kernel, *arguments)
