import struct

import fake_cuda
import numpy

from ._driver import DeviceAllocation

ArgumentHandler = ManagedAllocationOrStub = type("Unused", (), {})
Linker = type("Linker", (), {"link_module": None})
mem_alloc = lambda size: DeviceAllocation(size)
memcpy_htod = memcpy_htod_async = lambda dest, src: None
module_from_buffer = lambda code: Module(code)


class Module:
    def __init__(self, code):
        self.code = code

    def get_function(self, name):
        return Function(self.code, name)


class Function(fake_cuda.Kernel):
    def launch_packed(self, threads, struct_format, arguments, shared):
        packed = struct.pack(
            struct_format,
            *(int(a) if isinstance(a, DeviceAllocation) else a for a in arguments),
        )
        parts, at = [], 0
        for size in self.sizes:
            at += -at % size
            parts.append(packed[at : at + size])
            at += size
        self.launch(threads, parts, shared)

    def __call__(self, *arguments, block):
        letters = [
            a.dtype.char if isinstance(a, numpy.number) else "P" for a in arguments
        ]
        self.launch_packed(block, "".join(letters), arguments, 0)

    def prepared_call(self, grid, block, *arguments, shared_size=0):
        self.launch_packed(block, self.arg_format, arguments, shared_size)

    prepared_timed_call = prepared_async_call = prepared_call
