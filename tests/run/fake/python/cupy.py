"""Stands in for CuPy."""

from types import SimpleNamespace

import fake_cuda
import numpy


class PooledMemory:
    pass


class MemoryPointer:
    def __init__(self, size):
        self.ptr, self.mem = fake_cuda.next_block(), PooledMemory()


class ndarray:
    def __init__(self, length, dtype, step=1):
        self.dtype, self.shape = numpy.dtype(dtype), (length,)
        self.strides = (step * self.dtype.itemsize,)
        self.data = _allocators[-1](length * self.strides[0])


class Function:
    __slots__ = ("module", "ptr")

    def __call__(self, grid, block, args):
        as_given = [
            a.data.ptr if isinstance(a, ndarray) else numpy.asarray(a).tobytes()
            for a in args
        ]
        self.ptr.launch(block, as_given)


class RawKernel:
    code = None

    def __init__(self, code, name):
        self.code, self.function = code, Function()
        self.function.module = cuda.compiler._compile_module_with_cache(code)
        self.function.ptr = fake_cuda.Kernel(self.function.module, name)

    @property
    def kernel(self):
        return self.function

    def __call__(self, threads, *args):
        self.kernel(1, threads, args)


ElementwiseKernel = type("ElementwiseKernel", (), {"__call__": lambda self: None})
_allocators = [MemoryPointer]
cuda = SimpleNamespace(
    Function=Function,
    MemoryPointer=MemoryPointer,
    compiler=SimpleNamespace(
        _compile_module_with_cache=lambda source, options=(): fake_cuda.compiled(
            source, options
        )
    ),
    memory=SimpleNamespace(
        set_allocator=_allocators.append,
        get_allocator=lambda: _allocators[-1],
        _set_thread_local_allocator=None,
    ),
)
