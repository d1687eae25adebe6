"""The fake driver, for the stand-ins in this folder. Each has only the members that preflight's hooks use.

A kernel is launched as one block and does not run. The memory has eight blocks of 512 B.
"""

import ctypes
import functools
import itertools
import os
import re
import subprocess
import tempfile
from pathlib import Path

__name__ = "cuda.fake"  # so that its frames are not taken for the user's
os.environ["PREFLIGHT_RUN_CUPTI"] = (
    ""  # the fake is to serve, and no copy that pip has installed
)
library = ctypes.CDLL(os.environ["FAKE_BINDING"])
library.fake_start.restype = library.fake_load.restype = ctypes.c_uint64
_blocks = itertools.cycle(range(0, 4096, 512))


@functools.cache
def memory():
    return library.fake_start()


def next_block():
    return memory() + next(_blocks)


@functools.cache
def compiled(source, options):
    """As with a cubin, there is PTX only with -lineinfo."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cu").write_text(source)
        command = [
            os.environ["NVCC"],
            "-ptx",
            "-arch=compute_90",
            "-lineinfo",
            "kernel.cu",
        ]
        subprocess.run(command, cwd=folder, check=True)
        return Path(folder, "kernel.ptx").read_text(), "-lineinfo" in options


class Kernel:
    def __init__(self, code, name):
        ptx, keeps_ptx = code
        symbol, parameters = re.search(
            rf"\.entry ((?:_Z\d+)?{name}\w*)\(([^)]*)", ptx
        ).groups()
        declared = re.findall(r"\.[a-z](\d+) \w+(?:\[(\d+)\])?", parameters)
        self.sizes = [int(bits) // 8 * int(count or 1) for bits, count in declared]
        memory()
        sizes = (ctypes.c_size_t * len(self.sizes))(*self.sizes)
        self.handle = library.fake_load(
            ptx.encode() if keeps_ptx else b" ", symbol.encode(), sizes, len(sizes)
        )

    def launch(self, threads, arguments, shared=0):
        """Each argument is bytes, or an integer."""
        as_bytes = [
            a.to_bytes(8, "little") if isinstance(a, int) else a for a in arguments
        ]
        buffers = [ctypes.create_string_buffer(each, 32) for each in as_bytes]
        addresses = (ctypes.c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
        library.fake_launch(
            ctypes.c_uint64(self.handle), threads, shared, addresses, len(buffers)
        )
