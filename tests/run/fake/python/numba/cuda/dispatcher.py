"""A kernel's docstring is its code, in CUDA C++. It takes arrays of float32 with one axis."""

import inspect
from types import SimpleNamespace

import fake_cuda


class _Kernel:
    def __init__(self, function, debug=False, lineinfo=False):
        ptx, _ = fake_cuda.compiled(function.__doc__, ())
        self._codelibrary = SimpleNamespace(get_asm_str=lambda: ptx)
        self.loaded = fake_cuda.Kernel((ptx, False), function.__name__)
        array = SimpleNamespace(ndim=1, layout="C", dtype="float32")
        self.argument_types = [array for _ in inspect.signature(function).parameters]

    def _prepare_args(self, kind, host, stream, retr, kernelargs):
        kernelargs += [
            host.itemsize,
            fake_cuda.next_block(),
            *host.shape,
            *host.strides,
        ]

    def launch(self, arguments, threads):
        kernelargs = []
        for kind, each in zip(self.argument_types, arguments):
            self._prepare_args(kind, each, None, [], kernelargs)
        self.loaded.launch(threads, kernelargs)


class CUDADispatcher:
    def __init__(self, function):
        self.py_func = function
        self.add_overload(_Kernel(function), ())

    def add_overload(self, kernel, argtypes):
        self.kernel = kernel

    def __call__(self, threads, *arguments):
        self.kernel.launch(arguments, threads)


class CUDACache:
    def _index_key(self, signature):
        return signature
