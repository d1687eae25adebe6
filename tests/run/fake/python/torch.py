"""Stands in for PyTorch."""

import contextlib
import ctypes
import functools
import math
from types import SimpleNamespace

import fake_cuda


@functools.cache
def _start():
    fake_cuda.library.fake_allocate_segment(ctypes.c_uint64(fake_cuda.memory()))


class Tensor:
    __torch_dispatch__ = None
    dtype = "torch.float32"

    def __init__(self, *shape, within=None, offset=0):
        self.shape, self.base = shape, within or self
        self.bytes = 4 * math.prod(shape)
        self.address = within.address + offset if within else fake_cuda.next_block()
        if not within:
            _start()
            fake_cuda.library.fake_trace(
                0, ctypes.c_uint64(self.address), ctypes.c_size_t(self.bytes)
            )

    def __getitem__(self, row):
        return Tensor(self.shape[1], within=self, offset=4 * row * self.shape[1])

    def free(self):
        fake_cuda.library.fake_trace(
            1, ctypes.c_uint64(self.address), ctypes.c_size_t(self.bytes)
        )

    def data_ptr(self):
        return self.address

    def element_size(self):
        return 4

    def stride(self):
        return (*self.shape[1:], 1)

    def untyped_storage(self):
        return SimpleNamespace(
            data_ptr=self.base.data_ptr, nbytes=lambda: self.base.bytes
        )


class _Operator:
    def __init__(self, name, function):
        self._name, self.function = name, function

    def __call__(self, *arguments):
        return self.function(*arguments)


class _Profile:
    kineto_activities = ("cuda",)

    def _prepare_trace(self):
        pass


_C = SimpleNamespace(
    _is_tracing=lambda: False,
    DisableTorchFunction=contextlib.nullcontext,
    _jit_get_schemas_for_operator=lambda name: [],
)
_ops = SimpleNamespace(
    OpOverload=_Operator, OpOverloadPacket=type("Packet", (_Operator,), {})
)
autograd = SimpleNamespace(profiler=SimpleNamespace(profile=_Profile))
profiler = SimpleNamespace(ProfilerActivity=SimpleNamespace(CUDA="cuda"))
